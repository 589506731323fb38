"""An MQTT topic. A message is acknowledged only once it is in the journal, so the broker keeps the others."""

import json
import os
import ssl
from codecs import BOM_UTF8
from collections.abc import Iterator
from hashlib import blake2b
from secrets import token_hex
from time import monotonic, time
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from mm2nn.common.errors import InputError
from mm2nn.live.arrivals import POLL_SECONDS, Arrival, Arrivals, Position, wait_to_retry
from mm2nn.live.records import MessageReader, Record, stamp
from mm2nn.scoring.sampler import Sampler

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS = 15
SESSION_SECONDS = 7 * 86_400
MOST_AT_ONCE = 5_000
MOST_UNACKNOWLEDGED = 65_000
REMEMBERED = 1_000  # messages, to know them when they come again
LONGEST_VALUE = 1_000
DENIALS = ("Bad user name or password", "Not authorized")


def subscribe(address: str, sampler: Sampler, position: Position) -> Arrivals:
    """The samples on a topic, for ever; it connects again when it must."""
    link = _Link(address, position.setdefault("client", f"mm2nn{token_hex(8)}"))
    inbox = _Inbox(sampler, position)
    yield Arrival(trouble="connecting")  # the journal must have the session's name before the broker does
    while True:
        try:
            for messages in link.messages():
                samples = inbox.records.samples(inbox.unpack(messages))
                yield Arrival(samples, trouble="" if link.ready else "connecting", prompt="by topic" in position)
        except OSError as error:
            inbox.records.forget()
            if isinstance(error, ssl.SSLCertVerificationError) and not link.was_ready:
                raise InputError(f"{address}: {error.verify_message}; MM2NN_MQTT_CA names whom to trust") from None
            yield from wait_to_retry(f"{address}: {error.strerror or error}")


class _Link:
    def __init__(self, address: str, name: str) -> None:
        self._address, self._name, self._protocol = address, name, MQTTv5
        self._topic, self.ready, self.was_ready = "".join(address.split("/", 3)[3:]), False, False
        parts = urlsplit(address)
        self._secure, self._host, self._port = (
            parts.scheme == "mqtts",
            parts.hostname,
            parts.port or PORTS[parts.scheme],
        )
        levels = self._topic.split("/")
        if not self._topic or "#" in levels[:-1] or any(len(one) > 1 and {"#", "+"} & set(one) for one in levels):
            raise InputError(f"{address} needs a topic, as in mqtt://broker/plant/engraver or mqtt://broker/plant/#")

    def messages(self) -> Iterator[list[MQTTMessage]]:
        """Of one connection. Each list is acknowledged when the next is asked for."""
        client, come = self._client(), list[MQTTMessage]()
        self.ready, self._resumed, self._refusal = False, False, ""

        def receive(_: Client, __: Any, message: MQTTMessage) -> None:
            if not (message.retain and self._resumed):  # a retained message comes again with each subscription
                come.append(message)

        client.on_message, client.on_connect, client.on_subscribe = receive, self._on_connect, self._on_subscribe
        self._connect(client)
        try:
            while True:
                failed, count, until = client.loop(POLL_SECONDS), 0, monotonic() + 2 * POLL_SECONDS
                while not failed and count < len(come) < MOST_AT_ONCE and monotonic() < until:
                    count, failed = len(come), client.loop(0.002)
                if self._refusal in DENIALS and not self.was_ready:
                    advice = "check MM2NN_MQTT_USER and MM2NN_MQTT_PASSWORD, and their right to this topic"
                    raise InputError(f"{self._address}: {self._refusal}; {advice}")
                batch, come = come, []
                yield batch
                if failed or self._refusal:
                    raise ConnectionError(self._refusal or "the connection was lost")
                for message in batch:
                    client.ack(message.mid, message.qos)
        finally:
            client.disconnect()

    def _client(self) -> Client:
        clean = None if self._protocol == MQTTv5 else False
        client = Client(
            CallbackAPIVersion.VERSION2,
            self._name,
            clean,
            protocol=self._protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        user, password, trusted, certificate, key = (
            os.environ.get(f"MM2NN_MQTT_{name}") or None for name in ("USER", "PASSWORD", "CA", "CERT", "KEY")
        )
        if user:
            client.username_pw_set(user, password)
        if self._secure:
            try:
                client.tls_set(trusted, certificate, key)
            except (OSError, ValueError) as error:
                raise InputError(f"can't use the files in MM2NN_MQTT_CA, _CERT and _KEY: {error}") from None
        elif trusted or certificate:
            raise InputError("MM2NN_MQTT_CA or MM2NN_MQTT_CERT is set, but mqtt:// is not encrypted; write mqtts://")
        return client

    def _connect(self, client: Client) -> None:
        options: dict[str, Any] = {}
        if self._protocol == MQTTv5:
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.SessionExpiryInterval, wishes.ReceiveMaximum = SESSION_SECONDS, MOST_UNACKNOWLEDGED
            options = {"clean_start": False, "properties": wishes}
        client.connect(str(self._host), self._port, KEEPALIVE_SECONDS, **options)

    def _on_connect(self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason == "Unsupported protocol version":
            self._protocol = MQTTv311
        if reason.is_failure:
            self._refusal = str(reason)
        else:
            self._resumed = flags.session_present
            client.subscribe(self._topic, qos=1)

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any) -> None:
        if reasons[0].is_failure:
            self._refusal = str(reasons[0])
        else:
            self.ready = self.was_ready = True


class _Inbox:
    def __init__(self, sampler: Sampler, position: Position) -> None:
        self.records, self._sampler, self._position = MessageReader(sampler, "a message"), sampler, position
        self._columns = {one.column for one in sampler.value_fields} - set(sampler.recipe.reported)
        known = {one.column for one in sampler.fields}
        self._held = position["held"] = {key: pair for key, pair in position.get("held", {}).items() if key in known}

    def unpack(self, messages: list[MQTTMessage]) -> list[Record]:
        if not messages:
            return []
        seen, records = dict.fromkeys(self._position.get("seen", ())), list[Record]()
        for message in messages:
            digest = blake2b(message.topic.encode() + b"\0" + message.payload, digest_size=6)
            key, is_json = digest.hexdigest(), message.payload.lstrip(BOM_UTF8 + b" \t\r\n")[:1] in (b"{", b"[")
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

    def _add_time(self, record: Record) -> Record:
        if self._sampler.recipe.is_continuous:
            record = self.records.complete(record, self._held)
        return record if self._sampler.recipe.rate or self.records.is_dated(record) else record | stamp(time())

    def _of_one_value(self, message: MQTTMessage) -> list[Record]:
        """The last level of the topic names the column."""
        name, text = message.topic.rpartition("/")[2], message.payload[:LONGEST_VALUE].decode(errors="replace")
        if not self.records.keys((name,)):
            return [] if self._position.get("by topic") else self.records.parse(bytes(message.payload))
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        self._position["by topic"] = True
        if self.records.is_report({name: value}):  # it brings no time, so it is taken to be due
            return [{name: value} | stamp(time() - self._sampler.recipe.reported_after)]
        record = self.records.complete({name: value}, self._held)
        is_whole = self._columns <= self._held.keys() and self._columns & self.records.keys((name,)).keys()
        return self.records.hold_until(record, time()) if is_whole else []
