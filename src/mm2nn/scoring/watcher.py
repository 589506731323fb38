"""The run-time half of an analysis: it is fed samples as they come, gives findings, and sums up a recording."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from mm2nn.analyses.registry import find_analysis
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Column, Indices, Numbers, Texts, level_key, take_rows
from mm2nn.results.folder import require_manifest
from mm2nn.scoring.input_spec import InputSpec

PREDICTION = "prediction"  # the kind of finding that is no alarm: one for each row, cycle or batch
INTERIM = "interim"  # marks a prediction that a later one for the same batch replaces
SEQUELS = "sequels"  # of an alarm that is kept: the remedies for the rest of its incident
Findings: TypeAlias = Sequence[Mapping[str, Any]]  # each as `monitor` prints it
Tone: TypeAlias = Literal["alarm", "doubt", "clear", "plain"]  # `plain` is for what only the user can call good or bad


@dataclass(frozen=True, eq=False)
class WrittenTimes:
    """The time cells of a table, which are far quicker to take all at once than one by one."""

    cells: Any  # Arrow's texts

    def __call__(self, row: int) -> str:
        return str(self.cells[int(row)].as_py())


@dataclass(frozen=True, eq=False)
class Samples:
    """At least one, in the order of their times."""

    columns: Mapping[str, Column]  # a column for each variable of the recipe, the derived ones too
    seconds: Numbers
    written: Callable[[int], str]  # a sample's time, as its source has it
    batches: Column | None = None
    phases: Column | None = None
    refusals: Mapping[int, list[str]] = field(default_factory=dict)  # by sample: texts for numbers, which are gaps

    @property
    def all_written(self) -> list[str]:
        if isinstance(self.written, WrittenTimes):
            return list(self.written.cells.to_numpy(zero_copy_only=False))
        return list(map(self.written, range(len(self.seconds))))

    def batch_at(self, row: int) -> str | None:
        """As a key, which is the same however it is spelled."""
        if not isinstance(batches := self.batches, Texts) or batches.codes[row] < 0:
            return None
        return level_key(batches.spellings[batches.codes[row]])

    def only(self, rows: Indices) -> "Samples":
        numbered = enumerate(rows.tolist() if self.refusals else ())
        return Samples(
            {name: take_rows(column, rows) for name, column in self.columns.items()},
            self.seconds[rows],
            lambda row: self.written(int(rows[row])),
            None if self.batches is None else take_rows(self.batches, rows),
            None if self.phases is None else take_rows(self.phases, rows),
            {new: self.refusals[old] for new, old in numbered if old in self.refusals},
        )


class SampleBuffer:
    """The samples of some channels that a watcher has been fed, and has not used up yet."""

    seconds: Numbers
    values: Numbers  # samples × channels
    _written: list[str]
    _latest: Samples | None  # those since the last `discard`

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = channels
        self.set_state([], [])

    def append(self, samples: Samples) -> None:
        """`discard` must follow before the next samples do."""
        values = np.column_stack([np.asarray(samples.columns[name]) for name in self._channels])
        self.seconds, self.values = np.append(self.seconds, samples.seconds), np.vstack([self.values, values])
        self._latest = samples

    def written(self, row: int) -> str:
        """A sample's time, as its source has it."""
        held = len(self._written)
        return self._latest.written(row - held) if self._latest and row >= held else self._written[row]

    def discard(self, count: int) -> None:
        """Drops the oldest samples. Only those that stay have their times written out."""
        fresh = range(max(count, len(self._written)), len(self.seconds))
        self._written, self._latest = self._written[count:] + list(map(self.written, fresh)), None
        self.seconds, self.values = self.seconds[count:].copy(), self.values[count:].copy()

    def get_state(self) -> tuple[Any, list[str]]:
        """For JSON: each sample's seconds and values, and the times as written."""
        return to_json(np.column_stack([self.seconds, self.values])), list(self._written)

    def set_state(self, rows: Any, written: list[str]) -> None:
        table = np.array(rows, float).reshape(-1, 1 + len(self._channels))
        self.seconds, self.values, self._written = table[:, 0], table[:, 1:], written
        self._latest = None


def to_json(values: Numbers) -> Any:
    """As lists, with None for what is not finite."""
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload]


@dataclass(frozen=True)
class Finding:
    """One thing that a watcher found at one time."""

    time: str  # as the source has it
    kind: str
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)  # further keys of its JSON line
    remedy: str = ""  # the line to add to the model's statement, if this is normal

    def as_line(self) -> dict[str, Any]:
        return {"time": self.time, "kind": self.kind, **self.details, "message": self.message, "remedy": self.remedy}


class Watcher(Protocol):
    """The same samples give the same findings, however they are divided among calls. Its memory is bounded."""

    @property
    def recipe(self) -> InputSpec: ...

    def feed(self, samples: Samples) -> list[Finding]: ...

    def idle(self, seconds: float) -> list[Finding]:
        """A live source is connected, but has sent nothing for this long."""

    def finish(self) -> list[Finding]:
        """A recording has ended; samples that follow are of another."""

    def status(self) -> dict[str, str]:
        """What a dashboard shows of the present, under headings."""

    def get_state(self) -> Any:
        """All that it has gathered from the samples so far, for JSON."""

    def set_state(self, state: Any) -> None: ...


@runtime_checkable
class BlockWatcher(Watcher, Protocol):
    """One with a row for each sample, which `score` takes as columns because that is far quicker."""

    def feed_block(self, samples: Samples) -> list[Finding]:
        """As `feed`, but with one prediction, whose details are the columns of all."""


@runtime_checkable
class IncidentWatcher(Watcher, Protocol):
    """One whose alarm stands for a whole incident, which may take more than one remedy."""

    def take_sequels(self) -> list[Finding]:
        """Earlier alarms, each again with a further remedy. Each comes once."""


def sequels_of(watcher: Watcher) -> list[Finding]:
    """Those since the last call."""
    return watcher.take_sequels() if isinstance(watcher, IncidentWatcher) else []


def remedies_of(line: Mapping[str, Any]) -> list[str]:
    """An alarm's own, and those for the rest of its incident."""
    return [one for one in (line.get("remedy"), *line.get(SEQUELS, ())) if one]


def open_watcher(folder: Path) -> Watcher:
    """The watcher of a result of any analysis. Raises InputError if that takes no new data."""
    if (analysis := find_analysis(require_manifest(folder).kind, folder)).scores == "nothing":
        raise InputError(
            f"{folder} is a result of `{analysis.kind}`, which takes no new data; name a result of `predict`"
        )
    try:
        return analysis.open_watcher(folder)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder} is no result folder: it has no {Path(error.filename).name}") from None
    except (ValueError, LookupError, TypeError, EOFError) as error:
        raise InputError(f"{folder} is damaged; build it again ({error!r})") from None


class Item(NamedTuple):
    """One line of a conclusion, and the stretches of the recording that it is about."""

    place: str  # a batch, a time, a shape or a class
    found: str
    tone: Tone
    spans: Sequence[tuple[str, str]]  # the first and the last time of each, as the findings have them


@dataclass(frozen=True)
class Conclusion:
    """What a whole recording came to, for a page."""

    tone: Tone
    headline: str
    remarks: Sequence[str] = ()  # how sure it is, and what to do
    items: Sequence[Item] = ()  # the gravest first
    signals: Sequence[Sequence[str]] = ()  # to draw, the most telling first: a variable, or those of a curve in a row
    scores: Sequence[float] = ()  # each sample's anomaly score


def spans_of(findings: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Of windows, cycles or batches."""
    return [(one["start"], one["end"]) for one in findings]


def named_first(names: Iterable[str], messages: Iterable[str]) -> list[tuple[str]]:
    """Signals to draw, in the order in which the messages name them, and then the others."""
    words = (word for message in messages for word in re.findall(r"\w+", message))
    known = dict.fromkeys(names)
    return [(name,) for name in dict.fromkeys([*(word for word in words if word in known), *known])]


def of_kind(findings: Findings, kind: str) -> Findings:
    """The findings of one kind."""
    return [finding for finding in findings if finding["kind"] == kind]


def as_sentence(message: str) -> str:
    """For a message that starts with a word of ours, and not with a name of the user's."""
    return f"{message[0].upper()}{message[1:]}."
