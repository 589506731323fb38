"""Hands samples to a watcher in the order of their times, and words its findings."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.data.times import zone_of
from mm2nn.data.zones import HOUR, repeats_an_hour
from mm2nn.scoring.known_levels import truths_in
from mm2nn.scoring.sampler import Sampler, Tally
from mm2nn.scoring.watcher import Finding, Samples, Watcher, sequels_of
from mm2nn.signals.resampling import split_recording

Line: TypeAlias = dict[str, Any]
SET_BACK = 100  # this many late samples in a row, in order among themselves, mean that the clock was set back
NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d*)?([eE][-+]?\d{1,2})?")


class Feeder:
    """Reads tables into samples, and passes them to a watcher."""

    def __init__(self, watcher: Watcher, tally: Tally, rate: float | None = None, encoding: str | None = None) -> None:
        if rate is not None and not 0 < rate < np.inf:
            raise InputError("--rate takes samples a second, above 0")
        recipe = replace(watcher.recipe, rate=rate, time=None) if rate else watcher.recipe
        if encoding:
            recipe = replace(recipe, reading={**recipe.reading, "encoding": encoding})
        self.watcher, self.tally = watcher, tally
        self.sampler = Sampler(recipe, tally, truths=truths_in(recipe.variables, watcher))
        self.memory = self.sampler.memory
        self._late: list[Samples] = []
        self.hand_over: Callable[[Samples], list[Finding]] = watcher.feed

    def feed(self, samples: Samples) -> list[Line]:
        if not self.watcher.recipe.in_order:
            return self._lines(self._fed(samples))
        parts = split_recording(seconds=samples.seconds)
        runs = (samples.only(np.arange(part.start, part.stop)) if len(parts) > 1 else samples for part in parts)
        return self._lines([finding for run in runs for finding in self._in_turn(self._past_autumn(run))])

    def idle(self, seconds: float) -> list[Line]:
        return self._lines(self.watcher.idle(seconds))

    def finish(self) -> list[Line]:
        self._drop_late()
        self.memory.clear()
        return self._lines(self.watcher.finish())

    def take_sequels(self) -> list[Line]:
        return list(map(self._line, sequels_of(self.watcher)))

    def _past_autumn(self, run: Samples) -> Samples:
        """With no zone, the clock runs on through the hour that repeats, and stays that hour ahead."""
        hours, first = self.memory.get("repeated hours", []), float(run.seconds[0])
        latest, is_plain = self.memory.get("latest", -np.inf), not zone_of(self.sampler.recipe.reading)
        if is_plain and first // HOUR not in hours and repeats_an_hour(latest - HOUR * len(hours), first):
            hours = self.memory["repeated hours"] = [*hours, first // HOUR]
        return replace(run, seconds=run.seconds + HOUR * len(hours)) if hours else run

    def _in_turn(self, run: Samples) -> Iterator[Finding]:
        count = len(run.seconds)
        same_batch = run.batch_at(0) == self.memory.get("batch")  # each batch may count from its own start
        late = int(run.seconds.searchsorted(self.memory.get("latest", -np.inf))) if same_batch else 0
        if late:
            if self._late and run.seconds[0] < self._late[-1].seconds[-1]:
                self._drop_late()
            self._late.append(run.only(np.arange(late)))
            if sum(len(part.seconds) for part in self._late) >= SET_BACK:
                self.tally.counts["clock set back"] += 1
                yield from self.watcher.finish()
                parts, self._late = self._late, []
                for part in parts:
                    yield from self._fed(part)
        if late < count:
            self._drop_late()
            yield from self._fed(run.only(np.arange(late, count)) if late else run)

    def _fed(self, samples: Samples) -> list[Finding]:
        self.tally.counts["samples"] += len(samples.seconds)
        self.memory.update(latest=float(samples.seconds[-1]), batch=samples.batch_at(-1))
        return self.hand_over(samples)

    def _drop_late(self) -> None:
        for part in self._late:
            self.tally.flaw("late", f"the sample at {part.written(0)} came after a later one", len(part.seconds))
        self._late = []

    def _lines(self, findings: Iterable[Finding]) -> list[Line]:
        lines = list(map(self._line, findings))
        self.tally.counts["findings"] += len(lines)
        return lines

    def _line(self, finding: Finding) -> Line:
        return finding.as_line() | {"time": self._time(finding.time)}

    def _time(self, written: str) -> str | float:
        recipe = self.watcher.recipe
        plain = written if recipe.reading.get("decimal") == "." else written.replace(",", ".")
        match = None if recipe.time and recipe.time.format else NUMBER.fullmatch(plain)
        return written if not match else float(plain) if match.lastindex else int(plain)
