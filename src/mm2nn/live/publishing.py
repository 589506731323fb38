"""Sends the journal's findings on to an MQTT topic. It has a thread of its own, so an absent broker delays no alarm."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread
from time import monotonic

import orjson
from paho.mqtt.reasoncodes import ReasonCode

from mm2nn.common.errors import InputError
from mm2nn.live import journal
from mm2nn.live.arrivals import POLL_SECONDS, RETRY_SECONDS
from mm2nn.live.broker import DENIALS, LOGIN, LOGIN_PARTS, SPARKPLUG, Link, broker_of, is_mqtt, topic_of
from mm2nn.scoring.watcher import PREDICTION

ALARM, STATUS = "alarm", "status"
OWN_LOGIN = "MM2NN_PUBLISH"
MOST_AT_ONCE = 200
PARTING_SECONDS = 2.0
STATUS_SECONDS = 15.0

log = logging.getLogger(__name__)


def published_topics(address: str, source: str) -> list[str]:
    """Raises InputError for an address that a monitor of this source can't publish to."""
    topic = topic_of(address).rstrip("/")
    if not is_mqtt(address) or not topic or {*topic} & {*"+#"} or topic[0] == "$":
        raise InputError("--publish takes a topic with no wildcard, as in mqtt://broker/plant/mm2nn/butane")
    if topic.startswith(SPARKPLUG):
        raise InputError("--publish sends JSON, so its topic can't be one of Sparkplug's")
    topics = [f"{topic}/{level}" for level in (PREDICTION, ALARM, STATUS)]
    if is_mqtt(source) and topic_of(source) in topics:
        raise InputError("--publish would send to the very topic that is watched; name another")
    return topics


def _login(address: str, source: str) -> str:
    """The password of one broker is never shown to another."""
    is_taken = is_mqtt(source) and broker_of(source) != broker_of(address)
    return OWN_LOGIN if is_taken or any(os.environ.get(f"{OWN_LOGIN}_{one}") for one in LOGIN_PARTS) else LOGIN


def _status(state: str) -> bytes:
    """An object, so that no other monitor takes it for the value of a column `status`."""
    return orjson.dumps({"monitor": state})


class Publisher:
    """A finding counts as published once the broker has acknowledged it."""

    def __init__(self, address: str, folder: Path, source: str) -> None:
        self._folder, self._source, self._reader = folder, source, f"{source} to {address}"
        self._predictions, self._alarms, self._status = published_topics(address, source)
        # With the same name, a new connection ends the old one at once, whose will would otherwise come later.
        name = "mm2nn" + sha256(f"{folder.resolve()} {self._reader}".encode()).hexdigest()[:16]
        self._link = Link(address, name, _login(address, source), will=(self._status, _status("stopped")))
        self._state, self._trouble, self._stop = "waiting", "connecting", Event()
        self._fault: Exception | None = None

    @contextmanager
    def running(self, book: journal.Journal) -> Iterator[None]:
        """What was found before the first time is not sent."""
        book.enrol(self._reader)
        thread = Thread(target=self._run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join(PARTING_SECONDS)

    def tell(self, is_watching: bool) -> None:
        """Raises what has ended the thread."""
        if self._fault:
            raise self._fault
        self._state = "watching" if is_watching else "waiting"

    def _run(self) -> None:
        try:
            with journal.open_journal(self._folder) as book:
                while not self._stop.is_set():
                    try:
                        self._serve(book)
                    except OSError as error:
                        self._note(self._link.trouble(error))
                        self._stop.wait(RETRY_SECONDS)
        except Exception as fault:
            self._fault = fault

    def _serve(self, book: journal.Journal) -> None:
        link, told, due = self._link, "", 0.0
        with link.connection() as client:
            client.on_publish = lambda _, __, ___, reason, ____: self._on_answer(reason)
            while not client.is_connected():
                link.check(client.loop(POLL_SECONDS))
            is_last = False
            while not is_last:
                is_last = self._stop.is_set()
                if (state := self._state) != told or monotonic() > due:
                    self._send([(self._status, _status(state))])
                    told, due = state, monotonic() + STATUS_SECONDS
                if lines := book.unread(self._source, self._reader, MOST_AT_ONCE):
                    topics = (self._predictions if line["kind"] == PREDICTION else self._alarms for line in lines)
                    self._send(zip(topics, map(journal.encode_line, lines), strict=True))
                    book.note_read(self._reader, lines[-1]["id"])
                elif not is_last:
                    link.check(client.loop(POLL_SECONDS))
                self._note("")
            self._send([(self._status, _status("stopped"))])

    def _on_answer(self, reason: ReasonCode) -> None:
        """To try again would repeat for ever the messages to those topics that are allowed."""
        if str(reason) in DENIALS:
            raise self._link.denial(str(reason))
        self._link.note_answer(reason)

    def _send(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """A screen that is opened later is to show the last prediction, but to sound no old alarm."""
        client = self._link.client
        for sent in [client.publish(topic, content, 1, retain=topic != self._alarms) for topic, content in messages]:
            self._link.check(sent.rc)
            while not sent.is_published():
                self._link.check(client.loop(POLL_SECONDS))

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.info(
                "%s", f"Can't publish to {trouble}; trying again" if trouble else f"Publishing to {self._link.address}"
            )
        self._trouble = trouble
