"""The metrics of one Sparkplug B edge node. It sends the node nothing but a request for rebirth, and that if allowed.

A node sends all names and values in its births, and then only changes. So once a message may have been missed,
nothing that came before it is trusted: no value, and no alias.
"""

from collections.abc import Iterable, Iterator, Mapping
from secrets import token_hex
from time import monotonic, time
from typing import Any, NamedTuple

from paho.mqtt.client import MQTTMessage

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.common.text import counted, listed, printable
from mm2nn.live.arrivals import Arrival, Arrivals, Position, wait_to_retry
from mm2nn.live.broker import SPARKPLUG, Link, topic_of
from mm2nn.live.changes import Change, HeldValues, columns_of, namesakes
from mm2nn.live.records import MessageReader
from mm2nn.live.sparkplug_payload import decode, is_good, rebirth_request, seconds_of, value_of
from mm2nn.scoring.sampler import Sampler, Tally

KINDS = ("NBIRTH", "DBIRTH", "NDATA", "DDATA", "NDEATH", "DDEATH")
TURN = 256  # of the sequence number
REORDER_SECONDS, MOST_WAITING = 2.0, 100  # a cluster of brokers may swap messages on different topics
BIRTH_SECONDS = 2.0  # for those of a node's devices to follow its own
REBIRTH_SECONDS = 30.0  # between two requests
MOST_METRICS, MOST_LEVELS = 200_000, 16


class _Message(NamedTuple):
    kind: str
    device: str
    payload: Any


def subscribe(address: str, given: Mapping[str, str], rebirth: bool, sampler: Sampler, _: Position) -> Arrivals:
    """A sample for each change of the metrics, for ever. `given` has their names by column."""
    group, name, device = _parts(address)
    link, asked = Link(address, f"mm2nn{token_hex(8)}"), -REBIRTH_SECONDS
    while True:
        order, node = _Order(name, sampler.tally), _Node(name, device, given, sampler)
        try:
            for messages in link.messages(f"{SPARKPLUG}/{group}/+/{name}/#"):  # all its devices share one sequence
                yield from node.take(order.of(messages))
                if rebirth and link.ready and node.owes_birth and monotonic() > asked + REBIRTH_SECONDS:
                    link.client.publish(f"{SPARKPLUG}/{group}/NCMD/{name}", rebirth_request(time()))
                    asked, node.owes_birth = monotonic(), False
                    node.expect_births()
                yield node.arrival(node.trouble(rebirth) if link.ready and not order.is_waiting else "connecting")
        except OSError as error:
            yield from wait_to_retry(link.trouble(error))


def _parts(address: str) -> tuple[str, str, str]:
    """The group, the edge node, and the device if one is named."""
    levels = topic_of(address).removesuffix("/#").split("/")
    names = [*levels[1:2], *levels[3:]]
    if len(levels) not in (4, 5) or levels[2] not in ("+", *KINDS) or any(not one or {*one} & {*"+#"} for one in names):
        raise InputError(
            f"name one edge node or device, as in {SPARKPLUG}/GROUP/+/NODE or {SPARKPLUG}/GROUP/+/NODE/DEVICE"
        )
    return levels[1], levels[3], "".join(levels[4:])


class _Order:
    """Puts a node's messages in the order of their sequence numbers."""

    def __init__(self, name: str, tally: Tally) -> None:
        self._name, self._tally = name, tally
        self._due: int | None = None
        self._waiting: dict[int, tuple[float, _Message]] = {}
        self._last: MQTTMessage | None = None

    @property
    def is_waiting(self) -> bool:
        """Such a silence is not the machine's."""
        return bool(self._waiting)

    def of(self, messages: Iterable[MQTTMessage]) -> Iterator[_Message | None]:
        """None marks where some are missing."""
        for message in filter(None, map(self._read, messages)):
            number = message.payload.seq % TURN
            if message.kind in ("NBIRTH", "NDEATH") or number in self._waiting:
                yield from self._release(patience=0)
            if message.kind == "NDEATH":  # the broker sends it, so it has no place in the sequence
                yield message
                continue
            if self._due is None or message.kind == "NBIRTH":
                self._due = number
            self._waiting[number] = monotonic(), message
            yield from self._release(REORDER_SECONDS if len(self._waiting) < MOST_WAITING else 0)
        yield from self._release(REORDER_SECONDS)

    def _read(self, message: MQTTMessage) -> _Message | None:
        """The standard retains none of these, and one that was retained may be of any age."""
        _, _, kind, _, *device = message.topic.split("/")
        if kind not in KINDS or message.retain:
            return None
        last, self._last = self._last, message
        if last and (last.topic, last.payload) == (message.topic, message.payload):
            self._tally.flaw("duplicate", f"a message on {message.topic} came again")
            return None
        try:
            return _Message(kind, "/".join(device), decode(bytes(message.payload)))
        except ValueError as error:
            self._tally.flaw("malformed", f"a message on {message.topic} {error}")
            return None

    def _release(self, patience: float) -> Iterator[_Message | None]:
        while self._waiting and self._due is not None:
            if self._due not in self._waiting:
                if monotonic() < min(since for since, _ in self._waiting.values()) + patience:
                    return
                missing = min((number - self._due) % TURN for number in self._waiting)
                self._tally.loss(f"{counted(missing, 'message')} or more of {self._name} never came")
                self._due = (self._due + missing) % TURN
                yield None
            yield self._waiting.pop(self._due)[1]
            self._due = (self._due + 1) % TURN


class _Node:
    """What is known of an edge node. A metric's path is its name, after its device's if all are watched."""

    def __init__(self, name: str, device: str, given: Mapping[str, str], sampler: Sampler) -> None:
        self._title, self._device, self._given, self._sampler = f"{name}/{device}".rstrip("/"), device, given, sampler
        self._records, self._columns = MessageReader(sampler, self._title), columns_of(sampler, given)
        self._held: HeldValues | None = None  # while each column that is needed has a value
        self._changes: list[Change] = []
        self._patient_until = 0.0
        self._forget()

    def _forget(self) -> None:
        self.owes_birth = self._is_broken = True
        self._session: int | None = None
        self._aliases: dict[str, dict[int, str]] = {}  # of the node and of each device that has had its birth
        self._types: dict[str, int] = {}
        self._candidates: dict[str, list[str]] = {}
        self._paths: dict[str, str] = {}  # by column
        self._present: dict[str, Change] = {}
        self._devices: dict[str, str] = {}  # by column
        self._dead = ""

    def expect_births(self) -> None:
        self._patient_until = monotonic() + BIRTH_SECONDS

    def take(self, messages: Iterable[_Message | None]) -> Iterator[Arrival]:
        """Gives an arrival only where a recording ends or begins."""
        for message in messages:
            if message is None:
                self._forget()
            elif message.kind[0] == "N" or self._device in ("", message.device):
                self._apply(message)
            if self._held and (self._is_broken or self._lacking()):
                yield self.arrival("connecting", ends=True)
                self._held = None
            if not self._held and self._present and not self._lacking():
                yield Arrival(ends=True, trouble="connecting")  # what came before does not lead to these values
                self._held = HeldValues(self._records, self._sampler.recipe.reported, self._present)
                yield Arrival(self._held.first(), prompt=True)
                self._changes, self._is_broken = [], False

    def arrival(self, trouble: str, ends: bool = False) -> Arrival:
        changes, self._changes = self._changes, []
        samples = self._held.after(changes) if self._held else []
        samples += self._held.repeats() if self._held and not (trouble or changes) else []
        return Arrival(samples, ends, trouble, prompt=True)

    def trouble(self, rebirth: bool) -> str:
        if self._held:
            return f"{self._title} has no value of good quality" if self._held.is_blank else ""
        if self._dead:
            return f"{self._dead} is offline"
        if monotonic() < self._patient_until:
            return "connecting"
        column = next(iter(self._lacking() or self._columns))
        if self._device in self._aliases and column not in self._paths:
            hint = did_you_mean(self._given.get(column, column), self._types).removesuffix("?")
            return printable(f'{self._title} has no metric "{column}"{hint}. Name it with --node "{column}=…"')
        advice = "" if rebirth else " (--rebirth would ask for one)"
        return f'{self._title} has sent no birth, and no value of "{column}"{advice}'

    def _lacking(self) -> list[str]:
        return [column for column, needed in self._columns.items() if needed and column not in self._present]

    def _apply(self, message: _Message) -> None:
        kind, device, payload = message
        if kind in ("NBIRTH", "NDEATH"):
            session = next((one.long_value or one.int_value for one in payload.metrics if one.name == "bdSeq"), None)
            is_other = None not in (session, self._session) and session != self._session
            if kind == "NDEATH" and is_other:  # the will of an earlier connection
                return
            if kind == "NDEATH" or is_other:
                self._forget()
            self._aliases, self._session, self.owes_birth = {}, session, False
        if kind.endswith("DEATH"):
            self._bury(device)
            return
        if is_birth := kind.endswith("BIRTH"):
            self._dead = ""
            self._aliases[device] = {one.alias: one.name for one in payload.metrics if one.HasField("alias")}
            self.expect_births()
        elif device not in self._aliases:
            self._dead, self.owes_birth = "", True
        if self._device in ("", device):
            self._read(message, is_birth)

    def _bury(self, device: str) -> None:
        lost = [column for column in self._present if self._devices[column] == device]
        self._present = {column: change for column, change in self._present.items() if column not in lost}
        self._aliases.pop(device, None)
        if lost or device in ("", self._device):
            self._dead = printable(device) or self._title

    def _read(self, message: _Message, is_birth: bool) -> None:
        prefix = f"{message.device}/" if message.device and not self._device else ""
        metrics = list(self._flat(message.payload.metrics, prefix, self._aliases.get(message.device)))
        self._learn(metrics, is_birth)
        sent = seconds_of(message.payload) or time()
        for path, metric in (pair for pair in metrics if pair[0] in self._candidates):
            for column in (column for column, own in self._paths.items() if own == path):
                if change := self._change(column, metric, sent, is_birth):
                    self._present[column], self._devices[column] = change, message.device
                    self._changes.append(change)

    def _flat(self, metrics: Any, prefix: str, aliases: Mapping[int, str] | None) -> Iterator[tuple[str, Any]]:
        """The members of a template's instance stand under its name."""
        for metric in metrics:
            name = metric.name or (aliases or {}).get(metric.alias)
            if not isinstance(name, str) or not name:  # protobuf gives bytes for what is not UTF-8
                if aliases is not None:
                    self._sampler.tally.flaw("malformed", f"the birth of {self._title} has no alias {metric.alias}")
            elif not metric.HasField("template_value"):
                yield prefix + name, metric
            elif not metric.template_value.is_definition:
                yield from self._flat(metric.template_value.metrics, f"{prefix}{name}/", aliases)

    def _learn(self, metrics: list[tuple[str, Any]], is_birth: bool) -> None:
        """A column takes the metric whose path is its name, or ends in it."""
        new = {path: _endings(path) for path, _ in metrics if path not in self._types}
        self._types.update({path: one.datatype for path, one in metrics if is_birth or one.datatype or path in new})
        if len(self._types) > MOST_METRICS:
            raise InputError(f"{self._title} has over {MOST_METRICS:,} metrics; name one of its devices")
        for column in self._columns if new else ():
            name = self._given.get(column, column)
            self._candidates.update({path: new[path] for path in namesakes(name, new)})
            found = [name] if column in self._given and name in self._types else namesakes(name, self._candidates)
            if len(found) == 1:
                self._paths[column] = found[0]
            elif found and (self._columns[column] or column in self._paths):
                paths, advice = printable(listed(found[:5])), f'Name one with --node "{column}={printable(found[0])}"'
                raise InputError(f'{self._title} has {len(found)} metrics named "{name}" ({paths}). {advice}')

    def _change(self, column: str, metric: Any, sent: float, is_birth: bool) -> Change | None:
        """A birth says what holds as it is sent. So does a metric whose own timestamp stands still."""
        is_report, before = column in self._sampler.recipe.reported, self._present.get(column)
        if metric.is_historical and not is_report:
            self._sampler.tally.flaw("late", f'{self._title} sent a past value of "{column}"')
            return None
        if not is_birth and is_good(metric) and not metric.WhichOneof("value"):  # only a property has changed
            return None
        try:
            value = value_of(metric, self._types[self._paths[column]]) if is_good(metric) else None
        except ValueError as error:
            self._sampler.tally.flaw("malformed", f"{self._paths[column]} of {self._title} {error}")
            value = None
        seconds = seconds_of(metric) or sent
        if not is_report and (is_birth or (before and seconds <= before.seconds)):
            seconds = sent
        return change if (change := Change(seconds, column, value)) != before else None


def _endings(path: str) -> list[str]:
    levels = path.rsplit("/", MOST_LEVELS)
    return ["/".join(levels[start:]) for start in range(len(levels))]
