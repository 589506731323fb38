"""Samples from a source that sends each variable by itself, and only when it changes."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.data.headers import name_key
from mm2nn.data.stated_units import stem
from mm2nn.live.records import MessageReader, Record, stamp
from mm2nn.live.timeline import JUMP_SECONDS
from mm2nn.scoring.sampler import Sampler
from mm2nn.scoring.watcher import Samples

TOGETHER_SECONDS = 0.005
SKEW_SECONDS = 2.0

Variable = TypeVar("Variable", bound=Hashable)


class Change(NamedTuple):
    """A column's new value, with None for a gap."""

    seconds: float
    column: str
    value: object


def columns_of(sampler: Sampler, given: Iterable[str]) -> dict[str, bool]:
    """Whether each is needed; the time is welcome, but is not. Raises InputError if another column was given a node."""
    needed = {one.column for one in sampler.value_fields if not one.optional}
    columns = {one.column: one.column in needed for one in sampler.fields}
    for column in given:
        if column not in columns:
            raise InputError(f'the model reads no column "{column}"{did_you_mean(column, columns)}')
    return columns


def namesakes(column: str, names: Mapping[Variable, Sequence[str]]) -> list[Variable]:
    """The variables that have the column's name among theirs; or else that name without its unit."""
    keys = name_key(column), name_key(stem(column))
    found = ([variable for variable, own in names.items() if key in map(name_key, own)] for key in keys)
    return next(filter(None, found), [])


def widened(single: float) -> float:
    """A float of 32 bits as screens and files show it: 34.6, and not 34.599998."""
    return float(str(np.float32(single)))


class HeldValues:
    """The present value of each column. A lab's value does not hold, but is a sample of its own."""

    def __init__(self, records: MessageReader, reported: Iterable[str], present: Mapping[str, Change]) -> None:
        self._records, self._reported = records, set(reported) if present.keys() - reported else set()
        self._held = {column: change for column, change in present.items() if column not in self._reported}
        self._reports = [change for column, change in present.items() if column in self._reported]
        records.forget()

    @property
    def latest(self) -> float:
        return max(change.seconds for change in self._held.values())

    @property
    def is_blank(self) -> bool:
        return all(one.value is None for one in self._held.values() if one.column not in self._records.clock_columns)

    def first(self, is_now: bool = True) -> list[Samples]:
        """It is not `is_now` if the values bear the times of their last changes."""
        return self._records.samples(self._sample(self.latest, is_now))

    def repeats(self) -> list[Samples]:
        """For a source that is sound, and has no change on its way."""
        return [] if self.is_blank else self._records.samples(self._records.repeats())

    def after(self, changes: Sequence[Change]) -> list[Samples]:
        """One sample for each group of changes that were made together, and repeats between them."""
        reports, self._reports = self._reports + [one for one in changes if one.column in self._reported], []
        found = [samples for report in reports for samples in self._of_report(report)]
        events = self._events(one for one in changes if one.column not in self._reported)
        return found + self._records.samples([record for seconds in events for record in self._sample(seconds)])

    def _of_report(self, report: Change) -> Iterator[Samples]:
        """At its source time. Where a variable tells the time, that is its clock."""
        clock = {column: self._held[column].value for column in self._records.clock_columns if column in self._held}
        record, now = {report.column: report.value} | clock, self.latest
        shift = self._records.timeline.shift if self._records.timeline else 0
        for samples in self._records.samples([record if self._records.is_dated(record) else record | stamp(now)]):
            yield replace(samples, seconds=samples.seconds + report.seconds + shift - now)

    def _events(self, changes: Iterable[Change]) -> Iterator[float]:
        """Takes the changes in, and gives the timestamp of each group."""
        group: dict[str, float] = {}
        for change in _in_order(changes):
            held = self._held.get(change.column)
            if held and (change == held or 0 < held.seconds - change.seconds < SKEW_SECONDS):
                continue
            if group and (change.column in group or abs(change.seconds - min(group.values())) > TOGETHER_SECONDS):
                yield max(group.values())
                group = {}
            self._held[change.column], group[change.column] = change, change.seconds
        if group:
            yield max(group.values())

    def _sample(self, seconds: float, is_now: bool = True) -> list[Record]:
        record = {column: change.value for column, change in self._held.items()}
        return [record] if self._records.is_dated(record) else self._records.hold_until(record, seconds, is_now)


def _in_order(changes: Iterable[Change]) -> Iterator[Change]:
    """By their timestamps, but not across the place where a column's clock jumps back."""
    runs, lasts = [list[Change]()], dict[str, float]()
    for change in changes:
        if change.seconds < lasts.get(change.column, -np.inf) - JUMP_SECONDS:
            runs, lasts = [*runs, []], {}
        runs[-1].append(change)
        lasts[change.column] = change.seconds
    return (change for run in runs for change in sorted(run, key=lambda change: change.seconds))
