"""An MQTT topic. A message is acknowledged only once it is in the journal, so the broker keeps the others."""

import json
from codecs import BOM_UTF8
from collections.abc import Collection
from hashlib import blake2b
from secrets import token_hex
from time import monotonic, time

from paho.mqtt.client import MQTTMessage

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted
from mm2nn.live.arrivals import Arrival, Arrivals, Position, wait_to_retry
from mm2nn.live.broker import MOST_AT_ONCE, Link, topic_of
from mm2nn.live.records import MessageReader, Record, stamp
from mm2nn.live.timeline import TRANSIT_SECONDS
from mm2nn.scoring.sampler import Sampler, Tally

REMEMBERED = 1_000  # messages, to know them when they come again
LONGEST_VALUE = 1_000
PACKET_IDS = 65_535
IN_TURN = 20  # so many packet ids in a row show that a broker counts them up


def subscribe(address: str, own_topics: Collection[str], sampler: Sampler, position: Position) -> Arrivals:
    """The samples on a topic, for ever; it connects again when it must. `own_topics` are those that we publish to."""
    levels = (topic := topic_of(address)).split("/")
    if not topic or "#" in levels[:-1] or any(len(one) > 1 and {"#", "+"} & set(one) for one in levels):
        raise InputError(f"{address} needs a topic, as in mqtt://broker/plant/engraver or mqtt://broker/plant/#")
    link = Link(address, position.setdefault("client", f"mm2nn{token_hex(8)}"), keeps_session=True)
    inbox = _Inbox(sampler, position)
    yield Arrival(trouble="connecting")  # the journal must have the session's name before the broker does
    while True:
        losses, since = None, monotonic()
        try:
            for messages in link.messages(topic):
                since = since if link.ready and not messages else monotonic()
                if link.ready or messages:
                    losses = losses or _Losses(sampler.tally, position, link.resumed)
                    losses.note(messages, own_topics)
                records = inbox.unpack([one for one in messages if one.topic not in own_topics], link.resumed)
                records += inbox.repeats(monotonic() - since) if link.ready and not messages else []
                trouble = "" if link.ready else "connecting"
                yield Arrival(inbox.records.samples(records), trouble=trouble, prompt="by topic" in position)
        except OSError as error:
            inbox.records.forget()
            yield from wait_to_retry(link.trouble(error))


class _Losses:
    """Tells of the messages that one connection will never bring.

    MQTT has no notice of a full queue. But mosquitto gives a message its packet id before it queues or drops it.
    """

    def __init__(self, tally: Tally, position: Position, resumed: bool) -> None:
        self._tally, self._position, self._was_away, self._is_first = tally, position, resumed, True
        if not resumed and "packet ids" in position:
            tally.loss("the broker has lost this monitor's session, and whatever it had kept for it")
        if not resumed or "packet ids" not in position:
            position["packet ids"] = [0, 0]  # the last, and how many came in turn; -1 if the broker uses them again

    def note(self, messages: list[MQTTMessage], own_topics: Collection[str]) -> None:
        for message in messages:
            if message.qos:
                self._count(message.mid)
            elif self._was_away and not message.retain and message.topic not in own_topics:
                self._tally.loss(
                    f"{message.topic} is sent with QoS 0, which a broker need not keep for an absent client"
                )
                self._was_away = False

    def _count(self, number: int) -> None:
        last, run = self._position["packet ids"]
        skipped = (number - last - 1) % PACKET_IDS
        if run < 0 or not skipped:
            run += run >= 0
        elif number == 1:
            run = 0 if self._is_first else -1
        elif not self._is_first or PACKET_IDS - skipped > 2 * MOST_AT_ONCE:  # else it repeats the unacknowledged
            if run >= IN_TURN:
                advice = "raise the limit of its queue, which is max_queued_messages in mosquitto"
                self._tally.loss(f"the broker dropped {counted(skipped, 'message')} or more; {advice}")
            run = 0
        self._position["packet ids"], self._is_first = [number, min(run, IN_TURN)], False


class _Inbox:
    def __init__(self, sampler: Sampler, position: Position) -> None:
        self.records, self._sampler, self._position = MessageReader(sampler, "a message"), sampler, position
        self._columns = {one.column for one in sampler.value_fields} - set(sampler.recipe.reported)
        known = {one.column for one in sampler.fields}
        self._held = position["held"] = {key: pair for key, pair in position.get("held", {}).items() if key in known}

    def unpack(self, messages: list[MQTTMessage], resumed: bool) -> list[Record]:
        if not messages:
            return []
        seen, records = dict.fromkeys(self._position.get("seen", ())), list[Record]()
        for message in messages:
            digest = blake2b(message.topic.encode() + b"\0" + message.payload, digest_size=6)
            key, is_json = digest.hexdigest(), message.payload.lstrip(BOM_UTF8 + b" \t\r\n")[:1] in (b"{", b"[")
            # A retained message comes again with each subscription, but may be all that is left of a change.
            if message.retain and resumed:
                records += [] if is_json else self._of_one_value(message, if_changed=True)
                continue
            found = self.records.parse(bytes(message.payload)) if is_json else []
            # Without a time, equal messages are two samples, unless the broker says that it sent this one before.
            dated = bool(found) and self.records.is_dated(found[0])
            key += "" if dated else f"{message.mid:x}"
            if key in seen and (dated or message.dup):
                self._sampler.tally.flaw("duplicate", f"a message on {message.topic} came again")
                continue
            seen.pop(key, None)
            seen[key] = None
            records += map(self._add_time, found) if is_json else self._of_one_value(message)
        self._position["seen"] = list(seen)[-(REMEMBERED + len(messages)) :]
        return records

    def repeats(self, silent_seconds: float) -> list[Record]:
        """Single values hold while none comes, also those from before this connection if nothing replaces them."""
        if self._position.get("by topic") and self._sampler.recipe.is_log and not self.records.timeline:
            return self._sample() if silent_seconds > TRANSIT_SECONDS else []
        return self.records.repeats()

    def _sample(self) -> list[Record]:
        is_whole = self._columns <= self._held.keys()
        return self.records.hold_until(self.records.complete({}, self._held), time()) if is_whole else []

    def _add_time(self, record: Record) -> Record:
        if self._sampler.recipe.is_continuous:
            record = self.records.complete(record, self._held)
        return record if self._sampler.recipe.rate or self.records.is_dated(record) else record | stamp(time())

    def _of_one_value(self, message: MQTTMessage, if_changed: bool = False) -> list[Record]:
        """The last level of the topic names the column."""
        name, text = message.topic.rpartition("/")[2], message.payload[:LONGEST_VALUE].decode(errors="replace")
        if not self.records.keys((name,)):
            return [] if if_changed or self._position.get("by topic") else self.records.parse(bytes(message.payload))
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        if if_changed and ([name, value] in self._held.values() or self.records.is_report({name: value})):
            return []
        self._position["by topic"] = True
        if self.records.is_report({name: value}):  # it brings no time, so it is taken to be due
            return [{name: value} | stamp(time() - self._sampler.recipe.reported_after)]
        self.records.complete({name: value}, self._held)
        return self._sample() if self._columns & self.records.keys((name,)).keys() else []
