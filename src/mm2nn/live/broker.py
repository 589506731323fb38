"""The way to an MQTT broker, over MQTT 5 or else 3.1.1. The login comes from the environment."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from mm2nn.common.errors import InputError
from mm2nn.live.arrivals import POLL_SECONDS

PORTS = {"mqtt": 1883, "mqtts": 8883}
SPARKPLUG = "spBv1.0"  # the first level of its topics
LOGIN, LOGIN_PARTS = "MM2NN_MQTT", ("USER", "PASSWORD", "CA", "CERT", "KEY")
FIRST_PROTOCOL = MQTTv5
KEEPALIVE_SECONDS = 15
SESSION_SECONDS = 7 * 86_400
MOST_AT_ONCE = 5_000
MOST_UNACKNOWLEDGED = 65_000
MOST_IN_FLIGHT = 10  # of our own messages; paho does not heed a broker's lower limit
DENIALS = ("Bad user name or password", "Not authorized")


def topic_of(address: str) -> str:
    """As it is written, since # starts no fragment here."""
    return "".join(address.split("/", 3)[3:])


def is_mqtt(address: str) -> bool:
    """Whether it starts with mqtt:// or mqtts://."""
    return address.startswith(tuple(f"{scheme}://" for scheme in PORTS))


def broker_of(address: str) -> tuple[str, str, int]:
    """The scheme, the host and the port."""
    parts = urlsplit(address)
    return parts.scheme, str(parts.hostname), parts.port or PORTS[parts.scheme]


@dataclass
class Link:
    """One client of a broker, through all of its connections."""

    address: str
    name: str
    login: str = LOGIN  # how the names of its environment variables begin
    keeps_session: bool = False
    will: tuple[str, bytes] | None = None  # what the broker is to publish and retain when the connection ends

    def __post_init__(self) -> None:
        self.ready = self.was_ready = False  # the broker has granted what was asked; on this connection, on any
        self.resumed = False  # the broker still had the session
        self._protocol, self._refusal, self._answered = FIRST_PROTOCOL, "", False

    @contextmanager
    def connection(self) -> Iterator[Client]:
        self.client, self.ready, self._refusal, self._answered = self._client(), False, "", False
        options: dict[str, Any] = {}
        if self._protocol == MQTTv5 and self.keeps_session:
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.SessionExpiryInterval, wishes.ReceiveMaximum = SESSION_SECONDS, MOST_UNACKNOWLEDGED
            options = {"clean_start": False, "properties": wishes}
        self.client.connect(*broker_of(self.address)[1:], KEEPALIVE_SECONDS, **options)
        try:
            yield self.client
        finally:
            if self.will and (socket := self.client.socket()):  # a goodbye would cancel the will
                socket.close()
            else:
                self.client.disconnect()

    def messages(self, topic: str) -> Iterator[list[MQTTMessage]]:
        """Of one connection. Each list is acknowledged when the next is asked for."""
        come, asked = list[MQTTMessage](), False
        with self.connection() as client:
            client.on_message = lambda _, __, message: come.append(message)
            client.on_subscribe = lambda _, __, ___, reasons, ____: self.note_answer(reasons[0])
            while True:
                failed, count, until = client.loop(POLL_SECONDS), 0, monotonic() + 2 * POLL_SECONDS
                if client.is_connected() and not asked:
                    client.subscribe(topic, qos=1)
                    asked = True
                while not failed and count < len(come) < MOST_AT_ONCE and monotonic() < until:
                    count, failed = len(come), client.loop(0.002)
                batch, come = come, []
                yield batch
                self.check(failed)
                for message in batch:
                    client.ack(message.mid, message.qos)

    def note_answer(self, reason: ReasonCode) -> None:
        """The broker's, to a subscription or a message."""
        if reason.is_failure:
            self._refusal = str(reason)
        else:
            self.ready = self.was_ready = True

    def check(self, failed: int) -> None:
        """Raises ConnectionError once the broker has refused something, or the client's loop has failed."""
        if failed or self._refusal:
            raise ConnectionError(self._refusal or ("the connection was lost" if self._answered else self._hung_up()))

    def _hung_up(self) -> str:
        """paho keeps a TLS alert to itself."""
        is_plain = broker_of(self.address)[0] == "mqtt"
        wish = "mqtts://" if is_plain else f"a certificate that it trusts, in {self.login}_CERT and _KEY"
        return "the broker hung up" + f", and may want {wish}" * (not self.was_ready)

    def trouble(self, error: OSError) -> str:
        """Raises InputError where the settings have never worked, and waiting will not help."""
        if isinstance(error, ssl.SSLCertVerificationError) and not self.was_ready:
            raise InputError(f"{self.address}: {error.verify_message}; {self.login}_CA names whom to trust") from None
        if str(error) in DENIALS and not self.was_ready:
            raise self.denial(str(error)) from None
        return f"{self.address}: {error.strerror or error}"

    def denial(self, reason: str) -> InputError:
        advice = f"check {self.login}_USER and {self.login}_PASSWORD, and their right to this topic"
        return InputError(f"{self.address}: {reason}; {advice}")

    def _client(self) -> Client:
        clean = None if self._protocol == MQTTv5 else not self.keeps_session
        client = Client(
            CallbackAPIVersion.VERSION2,
            self.name,
            clean,
            protocol=self._protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.max_inflight_messages = self._on_connect, MOST_IN_FLIGHT
        if self.will:
            client.will_set(*self.will, qos=1, retain=True)
        login = self.login
        user, password, trusted, certificate, key = (os.environ.get(f"{login}_{one}") or None for one in LOGIN_PARTS)
        if user:
            client.username_pw_set(user, password)
        if broker_of(self.address)[0] == "mqtts":
            try:
                client.tls_set(trusted, certificate, key)
            except (OSError, ValueError) as error:
                raise InputError(f"can't use the files in {login}_CA, _CERT and _KEY: {error}") from None
        elif trusted or certificate:
            raise InputError(f"{login}_CA or {login}_CERT is set, but mqtt:// is not encrypted; write mqtts://")
        return client

    def _on_connect(self, _: Client, __: Any, flags: ConnectFlags, reason: ReasonCode, ___: Any) -> None:
        if reason == "Unsupported protocol version":
            self._protocol = MQTTv311
        self._refusal, self.resumed, self._answered = str(reason) * reason.is_failure, flags.session_present, True
