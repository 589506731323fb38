"""The variables of an OPC UA server. It browses, reads and subscribes, and never writes."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from time import time
from typing import Any

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.ua.uaerrors import UaError

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.live.arrivals import POLL_SECONDS, Arrival, Arrivals, Position, wait_to_retry
from mm2nn.live.changes import TOGETHER_SECONDS, Change, HeldValues, columns_of, namesakes, widened
from mm2nn.live.opcua_security import Security, misfit, secure
from mm2nn.live.records import MessageReader
from mm2nn.scoring.sampler import Sampler, Tally

PUBLISH_MILLISECONDS = 100
PATIENT_POLLS = 3
ANSWER_SECONDS = 4
SESSION_SECONDS = 60  # a PLC has room for few sessions, and keeps that of a killed client for this long
QUEUED_CHANGES = 1_000  # of each node, between two publications
MOST_NODES = 50_000
SEVERITY, OVERFLOW = 0xC000_0000, 0x0480  # bits of a status code
ADVICE = {  # for the refusals that waiting does not end
    ("BadUser", "BadIdentity", "BadNotReadable"): "check MM2NN_OPCUA_USER and MM2NN_OPCUA_PASSWORD, and their rights",
    ("BadSecurity", "BadCertificate", "BadApplicationSignature"): "the server must trust the certificate in "
    "MM2NN_OPCUA_SECURITY",
    ("BadNodeId", "BadAttributeId"): "each --node must be a variable of this server",
}

logging.getLogger("asyncua").addHandler(logging.NullHandler())


def subscribe(address: str, given: Mapping[str, str], sampler: Sampler, position: Position) -> Arrivals:
    """A sample for each change of the variables, for ever. `given` has node ids by column."""
    records, was_ready = MessageReader(sampler, address.rpartition("//")[2]), False
    security, columns = Security.of_environment(), columns_of(sampler, given)
    with asyncio.Runner() as runner:
        while True:
            link = _Link(address, sampler.tally)
            try:
                held = HeldValues(records, sampler.recipe.reported, runner.run(link.open(security, given, columns)))
                was_ready = True
                # The server keeps no changes for an absent client, so what came before does not lead to these values.
                missed = position.get("latest") != held.latest
                yield Arrival(ends=missed)
                first = held.first(is_now=False)
                samples = first if missed else []
                if records.timeline and not missed:
                    records.timeline.resume(position.get("sampled", 0))
                while True:
                    position.update(latest=held.latest, sampled=records.timeline.latest if records.timeline else 0)
                    yield Arrival(
                        samples, trouble=f"{address} has no value of good quality" * held.is_blank, prompt=True
                    )
                    samples = held.after(changes := runner.run(link.changes()))
                    samples += held.repeats() if link.is_quiet and not changes else []
            except (OSError, UaError) as error:
                trouble = f"{address}: {str(error) or 'no answer'}"
                if cause := runner.run(_lasting_cause(address, security, error, link.has_session)):
                    trouble = f"{address}: {cause}"
                    if not was_ready:
                        raise InputError(trouble) from None
            finally:
                with suppress(Exception):
                    runner.run(link.client.disconnect())
            yield from wait_to_retry(trouble)


async def _lasting_cause(address: str, security: Security | None, error: Exception, had_session: bool) -> str:
    """A server may just hang up on a client whose security it does not take. But it tells anyone what it offers."""
    with suppress(OSError, UaError):
        if not had_session and (cause := misfit(security, await Client(address).connect_and_get_server_endpoints())):
            return cause
    return next(
        (f"{error}; {advice}" for names, advice in ADVICE.items() if type(error).__name__.startswith(names)), ""
    )


class _Link:
    def __init__(self, address: str, tally: Tally) -> None:
        # The client runs only between two arrivals, so a quick watchdog would take a slow commit for a lost server.
        self.client, self._address = Client(address, ANSWER_SECONDS, watchdog_intervall=SESSION_SECONDS), address
        self.client.name = self.client.description = "mm2nn"
        self.client.session_timeout = SESSION_SECONDS * 1000
        self.has_session, self._tally = False, tally
        self._columns: dict[ua.NodeId, list[str]] = {}
        self._polls = [list[Change]() for _ in range(1 + PATIENT_POLLS)]  # what each brought, the oldest first
        self._overflowed = set[str]()

    async def open(
        self, security: Security | None, given: Mapping[str, str], columns: Mapping[str, bool]
    ) -> dict[str, Change]:
        """The present values."""
        await secure(self.client, security)
        await self.client.connect()
        self.has_session = True
        nodes = await self._nodes(given, columns)
        for column, node in nodes.items():
            self._columns.setdefault(node.nodeid, []).append(column)
        held = {column: _change(column, await node.read_data_value(False)) for column, node in nodes.items()}
        subscription = await self.client.create_subscription(PUBLISH_MILLISECONDS, self)
        for node in set(nodes.values()):
            await subscription.subscribe_data_change(node, queuesize=QUEUED_CHANGES, sampling_interval=ua.Double(0))
        return held

    @property
    def is_quiet(self) -> bool:
        return not any(self._polls)

    async def changes(self) -> list[Change]:
        """They wait a few polls, since a publication may come between two that were made together."""
        await asyncio.sleep(POLL_SECONDS)
        if self.is_quiet:  # silence must not be taken for a machine that stands still
            await self.client.nodes.server_state.read_value()
        ripe, *younger = self._polls
        lasts = {*{change.column: change.seconds for change in ripe}.values()}
        self._polls = [[] for _ in self._polls]
        for kept, changes in zip(self._polls, younger, strict=False):
            for change in changes:
                (ripe if any(abs(change.seconds - last) <= TOGETHER_SECONDS for last in lasts) else kept).append(change)
        return ripe

    def datachange_notification(self, node: Node, _: Any, data: Any) -> None:
        reading, columns = data.monitored_item.Value, self._columns[node.nodeid]
        self._polls[-1] += [_change(column, reading) for column in columns]
        if _code(reading) & OVERFLOW == OVERFLOW and columns[0] not in self._overflowed:
            self._overflowed.add(columns[0])
            self._tally.loss(f'"{columns[0]}" changes faster than {self._address} can queue its values')

    async def _nodes(self, given: Mapping[str, str], columns: Mapping[str, bool]) -> dict[str, Node]:
        nodes = {}
        for column, text in given.items():
            try:
                nodes[column] = self.client.get_node(text)
            except (UaError, ValueError):
                raise InputError(f'"{text}" is no node id; one looks like "ns=2;s=Engraver.Power"') from None
        variables = await self._variables() if any(columns[column] for column in columns.keys() - nodes) else {}
        names = {node: [name] for node, name in variables.items()}
        for column in (column for column in columns if column not in nodes):
            found = namesakes(column, names)
            if len(found) == 1:
                nodes[column] = self.client.get_node(found[0])
            elif columns[column]:
                listed = ", ".join(node.to_string() for node in found[:5])
                hint = f" ({listed})" if found else did_you_mean(column, variables.values()).removesuffix("?")
                count = len(found) or "no"
                advice = f'Name its node with --node "{column}=ns=…"'
                raise InputError(f'{self._address} has {count} variables named "{column}"{hint}. {advice}')
        return nodes

    async def _variables(self) -> dict[ua.NodeId, str]:
        """Their names. The server's own part, which is namespace 0, is left out."""
        variables, seen, ahead = {}, set(), [self.client.nodes.objects]
        while ahead:
            for child in await ahead.pop().get_children_descriptions():
                if child.NodeId.NamespaceIndex and child.NodeId not in seen:
                    seen.add(child.NodeId)
                    ahead.append(self.client.get_node(child.NodeId))
                    if child.NodeClass == ua.NodeClass.Variable:
                        variables[child.NodeId] = child.BrowseName.Name
            if len(seen) > MOST_NODES:
                raise InputError(f"{self._address} has over {MOST_NODES:,} nodes; name each column's with --node")
        return variables


def _code(reading: ua.DataValue) -> int:
    return reading.StatusCode.value if reading.StatusCode else 0


def _change(column: str, reading: ua.DataValue) -> Change:
    """A value whose quality is bad or uncertain is a gap, as it is in a historian's export."""
    moment = reading.SourceTimestamp or reading.ServerTimestamp
    value = _plain(reading.Value) if reading.Value and not _code(reading) & SEVERITY else None
    return Change(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else time(), column, value)


def _plain(variant: ua.Variant) -> object:
    match value := variant.Value:
        case float() if variant.VariantType == ua.VariantType.Float:
            return widened(value)
        case datetime():
            return value.isoformat()
        case ua.LocalizedText():
            return value.Text
        case ua.QualifiedName():
            return value.Name
    return value
