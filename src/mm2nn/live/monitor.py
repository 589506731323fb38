"""`monitor`: chooses the source, and for a live one goes round reading, committing and reporting."""

import json
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import monotonic
from urllib.parse import urlsplit

from mm2nn.analyses.registry import check_options
from mm2nn.common.errors import InputError, require_extra
from mm2nn.common.files import digest_of
from mm2nn.data.frames import Data, Frame, path_of
from mm2nn.data.patterns import is_pattern
from mm2nn.feedback.clips import Clipper
from mm2nn.live import journal
from mm2nn.live.arrivals import LONGEST_DELAY, Arrival, Position, Source
from mm2nn.live.broker import SPARKPLUG, is_mqtt, topic_of
from mm2nn.live.publishing import Publisher, published_topics
from mm2nn.results.folder import SUMMARY, encode_summary, kind_of
from mm2nn.scoring.feeder import Feeder, Line
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.score_recordings import replay
from mm2nn.scoring.sql_output import store_findings
from mm2nn.scoring.watcher import open_watcher

JITTER_SECONDS = 0.5
FIRST_DELAY = 5.0  # seconds
BEAT_SECONDS = 2.0

log = logging.getLogger(__name__)


class SilenceTimer:
    """Measures how long a connected source has been silent, beyond its usual delay."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock, self._heard = clock, clock()
        self._delays, self._connected = deque[float](maxlen=20), False

    def after(self, arrival: Arrival) -> float:
        """Seconds. A bundle shows a delay only as far as it both spans that time and was waited for."""
        now = self._clock()
        if arrival.samples and not arrival.prompt:
            span = float(arrival.samples[-1].seconds[-1] - arrival.samples[0].seconds[0])
            self._delays.append(min(span, now - self._heard if self._delays else FIRST_DELAY, LONGEST_DELAY))
        if arrival.samples or arrival.trouble or not self._connected:
            self._heard = now
        self._connected = not arrival.trouble
        return max(now - self._heard - max([0, *self._delays]) - JITTER_SECONDS, 0)


def monitor(
    folder: Path | str,
    source: Data,
    *,
    follow: bool = False,
    nodes: Mapping[str, str] | None = None,
    write_to: tuple[str, str] | None = None,
    rate: float | None = None,
    encoding: str | None = None,
    publish: str | None = None,
    rebirth: bool = False,
) -> Generator[Line, None, None]:
    """The findings of a result on new data, each with `time`, `kind`, its details, `message` and `remedy`.

    A file, glob, pattern or DataFrame is replayed to its end.
    A file with `follow`, mqtt://, mqtts:// and opc.tcp:// never end.
    Their findings have an `id`, and a later call goes on where this one stopped, and repeats at most its last one.
    `nodes` gives OPC UA node ids, or the names of Sparkplug metrics, by column.
    `publish` is an MQTT topic to send the findings to as well. `rebirth` allows asking a Sparkplug node for its births.
    `write_to` names the environment variable with a database's URL, and the table for the verdicts on batches.
    `rate` is that of a source with no times, in samples a second, if it is not that of training.
    `encoding` is the code page of a file that is not Unicode, if it is not that of training.
    """
    if refusal := check_options(kind_of(Path(folder)), rate=rate, write_to=write_to):
        raise InputError(refusal)
    if write_to:
        lines = monitor(folder, source, follow=follow, nodes=nodes, encoding=encoding, publish=publish, rebirth=rebirth)
        with closing(lines):
            yield from store_findings(lines, *write_to)
        return
    folder, source, tally = Path(folder), path_of(source), Tally()

    def new_feeder() -> Feeder:
        return Feeder(open_watcher(folder), tally, rate, encoding)

    live, feeder = _choose_source(source, follow, nodes or {}, publish, rebirth), new_feeder()
    try:
        if live is None:
            yield from replay(source, feeder, encoding=encoding)
            return
        source = source if "://" in source else str(Path(source).absolute())
        with journal.claim_journal(folder, source) as book, _publishing(publish, folder, source, book) as tell:
            while True:
                yield from _watch_until_rebuilt(folder, source, live, book, new_feeder, tell)
                log.info("%s was built anew; going on with the new result", folder)
    finally:
        if tally.counts.total():
            log.info("%s", tally)


@contextmanager
def _publishing(
    address: str | None, folder: Path, source: str, book: journal.Journal
) -> Iterator[Callable[[bool], None]]:
    """Gives what is to be told whether the source is being watched."""
    if not address:
        yield lambda _: None
        return
    publisher = Publisher(address, folder, source)
    with publisher.running(book):
        yield publisher.tell


def _choose_source(
    source: str, follow: bool, nodes: Mapping[str, str], publish: str | None, rebirth: bool
) -> Source | None:
    scheme = source.partition("://")[0] if "://" in source else ""
    is_sparkplug = is_mqtt(source) and topic_of(source).startswith(f"{SPARKPLUG}/")
    if nodes and scheme != "opc.tcp" and not is_sparkplug:
        raise InputError("--node is for an opc.tcp:// or Sparkplug source")
    if rebirth and not is_sparkplug:
        raise InputError(f"--rebirth is for a Sparkplug source, as in mqtt://broker/{SPARKPLUG}/GROUP/+/NODE")
    if publish and not (scheme or follow):
        raise InputError("--publish is for a live source, since a replay's findings are old; add --follow")
    for address in filter(None, [scheme and source, publish]):
        _check_address(address)
    own_topics = published_topics(publish, source) if publish else []
    if not scheme:
        is_several = not Path(source).is_file() and (Path(source).is_dir() or "*" in source or is_pattern(source))
        if follow and (is_several or isinstance(source, Frame)):
            raise InputError(f"--follow takes one file, not {source}")
        from mm2nn.live import follow as following

        return partial(following.follow, Path(source)) if follow else None
    if is_sparkplug:
        from mm2nn.live import sparkplug

        return partial(sparkplug.subscribe, source, nodes, rebirth)
    if is_mqtt(source):
        from mm2nn.live import mqtt

        return partial(mqtt.subscribe, source, own_topics)
    if scheme == "opc.tcp":
        require_extra("opcua", "OPC UA", "asyncua")
        from mm2nn.live import opcua

        return partial(opcua.subscribe, source, nodes)
    raise InputError(f"a source is a file, mqtt://, mqtts:// or opc.tcp://, not {scheme}://")


def _check_address(source: str) -> None:
    """No message repeats the address, since it may hold a password."""
    try:
        parts = urlsplit(source)
        if "@" in parts.netloc:
            raise InputError("an address holds no user or password; set MM2NN_MQTT_USER and so on, or MM2NN_OPCUA_USER")
        if not (parts.hostname or "").encode("idna") or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError("an address looks like mqtt://broker:1883/topic or opc.tcp://machine:4840") from None


def _watch_until_rebuilt(
    folder: Path,
    source: str,
    live: Source,
    book: journal.Journal,
    new_feeder: Callable[[], Feeder],
    tell: Callable[[bool], None],
) -> Iterator[Line]:
    model, saved = _digest(folder), book.checkpoint(source)
    feeder = new_feeder()
    clipper = Clipper(folder, feeder.watcher.recipe)
    feeder.memory.update(saved.feeder)
    if saved.model in (model, digest_of(folder / SUMMARY)):  # the first release counted the exports in
        feeder.watcher.set_state(saved.watcher)
    yield from book.unprinted(source)
    silence, beat, trouble, committed = SilenceTimer(), 0.0, "connecting", Position()
    with closing(live(feeder.sampler, saved.position)) as arrivals:
        for arrival in arrivals:
            lines = [line for samples in arrival.samples for line in feeder.feed(samples)]
            lines += feeder.finish() if arrival.ends else []
            if seconds := silence.after(arrival):
                lines += feeder.idle(seconds)
            clipper.note(arrival.samples, lines, ends=arrival.ends)
            if arrival.trouble not in (trouble, "connecting"):
                log.info("%s", f"{arrival.trouble}; trying again" if arrival.trouble else f"Watching {source}")
            if arrival.trouble != "connecting":
                beat, trouble = beat if arrival.trouble == trouble else 0.0, arrival.trouble
            tell(not trouble)
            due = monotonic() > beat
            if due or lines or arrival.samples or arrival.ends or saved.position != committed:
                reached = journal.ResumePoint(model, feeder.watcher.get_state(), feeder.memory, saved.position)
                present = journal.SourceStatus(feeder.watcher.status(), feeder.tally.counts, trouble)
                book.commit(source, lines, feeder.take_sequels(), reached, present)
                committed = dict(saved.position)
            if lines:
                yield from book.unprinted(source)
            if due:
                beat = monotonic() + BEAT_SECONDS
                if _digest(folder) not in (model, ""):
                    return


def _digest(folder: Path) -> str:
    """Of the summary as the build wrote it, with the digests of the other files. An export changes no model."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return sha256(encode_summary({key: summary[key] for key in summary if key != "exports"})).hexdigest()
    except (OSError, ValueError):
        return ""
