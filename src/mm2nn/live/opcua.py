"""The variables of an OPC UA server. It browses, reads and subscribes, and never writes."""

import asyncio
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from time import time
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.ua.uaerrors import UaError

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.data.headers import name_key
from mm2nn.data.stated_units import stem
from mm2nn.live.arrivals import POLL_SECONDS, Arrival, Arrivals, Position, wait_to_retry
from mm2nn.live.records import MessageReader, Record, stamp
from mm2nn.scoring.sampler import Sampler
from mm2nn.scoring.watcher import Samples

PUBLISH_MILLISECONDS = 100
QUEUED_CHANGES = 1_000  # of each node, between two publications
MOST_NODES = 50_000
TOGETHER_SECONDS = 0.005
SKEW_SECONDS = 2.0
DENIALS = ("BadUserAccessDenied", "BadIdentityToken", "BadSecurity", "BadCertificate", "BadNotReadable", "BadNodeId")

logging.getLogger("asyncua").addHandler(logging.NullHandler())


class _Change(NamedTuple):
    seconds: float
    column: str
    value: object


def subscribe(address: str, given: Mapping[str, str], sampler: Sampler, position: Position) -> Arrivals:
    """A sample for each change of the variables, for ever. `given` has node ids by column."""
    records, was_ready = MessageReader(sampler, address.rpartition("//")[2]), False
    with asyncio.Runner() as runner:
        while True:
            link = _Link(address)
            try:
                held = runner.run(link.open(given, sampler))
                was_ready = True
                # The server keeps no changes for an absent client, so what came before does not lead to these values.
                reports = [held.pop(column) for column in sampler.recipe.reported if column in held and len(held) > 1]
                missed = position.get("latest") != max(change.seconds for change in held.values())
                yield Arrival(ends=missed)
                records.forget()
                first = _sample(held, records, position)
                if missed:
                    yield Arrival(records.samples(first), prompt=True)
                while True:
                    changes = runner.run(link.changes())
                    reports += [change for change in changes if change.column not in held]
                    yield Arrival(list(_samples(changes, reports, held, records, position)), prompt=True)
                    reports = []
            except (OSError, UaError) as error:
                if type(error).__name__.startswith(DENIALS) and not was_ready:
                    raise InputError(f"{address}: {error}; check the nodes and the MM2NN_OPCUA_ variables") from None
                trouble = f"{address}: {str(error) or 'no answer'}"
            finally:
                with suppress(Exception):
                    runner.run(link.client.disconnect())
            yield from wait_to_retry(trouble)


def _samples(
    changes: list[_Change], reports: list[_Change], held: dict[str, _Change], records: MessageReader, position: Position
) -> Iterator[Samples]:
    """A lab's value is a sample of its own, at its source time. Where a node tells the time, that is its clock."""
    for report in reports:
        clock = {column: held[column].value for column in records.clock_columns if column in held}
        record, now = {report.column: report.value} | clock, max(change.seconds for change in held.values())
        for samples in records.samples([record if records.is_dated(record) else record | stamp(now)]):
            yield replace(samples, seconds=samples.seconds + report.seconds - now)
    signals = [change for change in changes if change.column in held]
    yield from records.samples([one for _ in _events(signals, held) for one in _sample(held, records, position)])


def _events(changes: list[_Change], held: dict[str, _Change]) -> Iterator[None]:
    """Puts the changes into `held`, and pauses after each group that was made together."""
    group: dict[str, float] = {}
    for change in sorted(changes, key=lambda change: change.seconds):
        if change == held[change.column] or 0 < held[change.column].seconds - change.seconds < SKEW_SECONDS:
            continue
        if group and (change.column in group or change.seconds - min(group.values()) > TOGETHER_SECONDS):
            yield
            group = {}
        held[change.column], group[change.column] = change, change.seconds
    if group:
        yield


def _sample(held: Mapping[str, _Change], records: MessageReader, position: Position) -> list[Record]:
    record = {column: change.value for column, change in held.items()}
    position["latest"] = max(change.seconds for change in held.values())
    return [record] if records.is_dated(record) else records.hold_until(record, position["latest"])


class _Link:
    def __init__(self, address: str) -> None:
        self.client, self._address = Client(address), address
        self._columns: dict[ua.NodeId, list[str]] = {}
        self._changes: list[_Change] = []

    async def open(self, given: Mapping[str, str], sampler: Sampler) -> dict[str, _Change]:
        """The present values."""
        if user := os.environ.get("MM2NN_OPCUA_USER"):
            self.client.set_user(user)
            self.client.set_password(os.environ.get("MM2NN_OPCUA_PASSWORD", ""))
        try:
            await self.client.set_security_string(os.environ.get("MM2NN_OPCUA_SECURITY", ""))
        except (ValueError, AttributeError, FileNotFoundError):
            raise InputError("MM2NN_OPCUA_SECURITY is POLICY,MODE,CERTIFICATE,KEY,SERVER_CERTIFICATE") from None
        await self.client.connect()
        nodes = await self._nodes(given, sampler)
        for column, node in nodes.items():
            self._columns.setdefault(node.nodeid, []).append(column)
        held = {column: _change(column, await node.read_data_value(False)) for column, node in nodes.items()}
        subscription = await self.client.create_subscription(PUBLISH_MILLISECONDS, self)
        for node in set(nodes.values()):
            await subscription.subscribe_data_change(node, queuesize=QUEUED_CHANGES, sampling_interval=ua.Double(0))
        return held

    async def changes(self) -> list[_Change]:
        await asyncio.sleep(POLL_SECONDS)
        if not self._changes:  # silence must not be taken for a machine that stands still
            await self.client.nodes.server_state.read_value()
        changes, self._changes = self._changes, []
        return changes

    def datachange_notification(self, node: Node, _: Any, data: Any) -> None:
        self._changes += [_change(column, data.monitored_item.Value) for column in self._columns[node.nodeid]]

    async def _nodes(self, given: Mapping[str, str], sampler: Sampler) -> dict[str, Node]:
        """A node for the time is welcome, but not needed."""
        columns, nodes = list(dict.fromkeys(one.column for one in sampler.fields)), {}
        for column, text in given.items():
            if column not in columns:
                raise InputError(f'the model reads no column "{column}"{did_you_mean(column, columns)}')
            try:
                nodes[column] = self.client.get_node(text)
            except (UaError, ValueError):
                raise InputError(f'"{text}" is no node id; one looks like "ns=2;s=Engraver.Power"') from None
        needed = {one.column for one in sampler.value_fields if not one.optional}
        variables = await self._variables() if needed - nodes.keys() else {}
        for column in (column for column in columns if column not in nodes):
            found = [node for node, name in variables.items() if name_key(name) == name_key(column)] or [
                node for node, name in variables.items() if name_key(name) == name_key(stem(column))
            ]
            if len(found) == 1:
                nodes[column] = self.client.get_node(found[0])
            elif column in needed:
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


def _change(column: str, reading: ua.DataValue) -> _Change:
    """A value of bad quality is a gap."""
    moment = reading.SourceTimestamp or reading.ServerTimestamp
    value = None if not reading.Value or (reading.StatusCode and reading.StatusCode.is_bad()) else reading.Value.Value
    if isinstance(value, datetime):
        value = value.isoformat()
    return _Change(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else time(), column, value)
