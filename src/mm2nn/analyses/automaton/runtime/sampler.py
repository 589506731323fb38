"""Samples to unbroken stretches of settled states, the same for learning and for watching."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.automaton.runtime.model import Label, Machine, key_of
from mm2nn.ir.columns import GAP, Column, Indices, Numbers, Texts
from mm2nn.scoring.watcher import Samples
from mm2nn.signals.resampling import split_recording
from mm2nn.signals.runs import plain_label

MOST_UNSETTLED = 1_000  # samples; a state that chatters for longer is taken as it comes


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive samples with no break in the log, each with its state."""

    labels: list[Label]
    codes: Indices  # places in the labels
    seconds: Numbers
    amounts: Numbers  # a row for each signal: its integral over each sample, or a counter's rise
    weights: Numbers  # the seconds that each amount covers; 0 for a gap
    written: Callable[[int], str]

    def part(self, start: int, stop: int) -> "Stretch":
        rows, written = slice(start, stop), self.written
        arrays = self.codes[rows], self.seconds[rows], self.amounts[:, rows], self.weights[:, rows]
        return Stretch(self.labels, *arrays, lambda row: written(start + row))


class StateSampler:
    """Debounces the state variables of a stream, and cuts it into stretches."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.memory: dict[str, Any] = {}

    def feed(self, samples: Samples) -> Iterator[Stretch | None]:
        """None marks a gap in the log."""
        seconds = np.append(self.memory.get("second", samples.seconds[0]), samples.seconds)  # after the last one seen
        for part in split_recording(seconds=seconds, gap=self._machine.gap):
            if part.start:
                yield from self.finish()
            if part.stop > 1:
                yield from self._debounce(self._stretch(samples, slice(max(part.start - 1, 0), part.stop - 1)))

    def flush(self) -> Iterator[Stretch]:
        """The last change has had time to settle."""
        if waiting := self.memory.pop("waiting", None):
            stretch = _from_json(waiting)
            self.memory["settled"] = stretch.labels[stretch.codes[-1]]
            yield replace(stretch, codes=np.full_like(stretch.codes, stretch.codes[-1]))

    def finish(self) -> Iterator[None]:
        self.memory = {}
        yield None

    def _stretch(self, samples: Samples, rows: slice) -> Stretch:
        machine, memory, count = self._machine, self.memory, rows.stop - rows.start
        values, spellings = zip(
            *(self._values(name, samples.columns[name], rows) for name in machine.variables), strict=True
        )
        codes = values[0]
        for more, known in zip(values[1:], spellings[1:], strict=True):
            codes = pd.factorize(codes * (len(known) + 1) + more)[0]
        first = np.count_nonzero(np.min(values, axis=0) == GAP)  # rows before every variable has a value
        codes, distinct = pd.factorize(codes[first:])
        examples = np.zeros(len(distinct), np.intp)
        examples[codes] = np.arange(first, count)
        labels = [tuple(known[own[row]] for own, known in zip(values, spellings, strict=True)) for row in examples]

        amounts, weights = np.empty((2, len(machine.signals), count))
        for place, signal in enumerate(machine.signals):
            readings = np.asarray(samples.columns[signal.name])[rows]
            if signal.counter:
                amounts[place], weights[place] = self._rises(signal.name, readings, samples.seconds[rows])
            else:
                amounts[place], weights[place] = readings * machine.period, machine.period
        absent = np.isnan(amounts)
        amounts[absent] = weights[absent] = 0
        memory["second"], offset = float(samples.seconds[rows][-1]), rows.start + first
        arrays = samples.seconds[rows][first:], amounts[:, first:], weights[:, first:]
        return Stretch(labels, codes, *arrays, lambda row: samples.written(offset + row))

    def _values(self, name: str, column: Column, rows: slice) -> tuple[Indices, list[str]]:
        """An empty cell means no change. 7 and 7.0 are one step."""
        if isinstance(column, Texts):
            codes, texts = column.codes[rows], list(map(plain_label, column.spellings))
        else:
            codes, numbers = pd.factorize(column[rows])
            texts = [f"{number:.15g}" for number in numbers]
        last = self.memory.get(f"value of {name}")
        texts += [last] if last is not None else []
        place_of: dict[Label, int] = {}
        places = [place_of.setdefault(key_of((text,)), place) for place, text in enumerate(texts)]
        codes = np.append(places[-1] if last is not None else GAP, np.append(places, GAP).astype(np.intp)[codes])
        codes = codes[np.maximum.accumulate(np.where(codes == GAP, 0, np.arange(len(codes))))][1:]
        if codes[-1] != GAP:
            self.memory[f"value of {name}"] = texts[codes[-1]]
        return codes, texts

    def _rises(self, name: str, readings: Numbers, seconds: Numbers) -> tuple[Numbers, Numbers]:
        """What was counted across a reset is unknown."""
        known, (rises, spans) = np.flatnonzero(~np.isnan(readings)), np.full((2, len(readings)), np.nan)
        reading, second = self.memory.get(f"count of {name}", (np.nan, np.nan))
        rises[known], spans[known] = np.diff(readings[known], prepend=reading), np.diff(seconds[known], prepend=second)
        if len(known):
            self.memory[f"count of {name}"] = float(readings[known[-1]]), float(seconds[known[-1]])
        return np.where(rises < 0, np.nan, rises), spans

    def _debounce(self, stretch: Stretch) -> Iterator[Stretch]:
        """A state that passes within the settling time counts as the one that follows it."""
        if waiting := self.memory.pop("waiting", None):
            stretch = _join(_from_json(waiting), stretch)
        count = len(stretch.codes)
        if not count:
            return
        starts = np.flatnonzero(np.diff(stretch.codes, prepend=GAP))
        lasting = np.diff(stretch.seconds[starts], append=stretch.seconds[-1]) >= self._machine.settle
        lasting[0] |= key_of(stretch.labels[stretch.codes[0]]) == key_of(tuple(self.memory.get("settled", ())))
        ends = np.append(starts[1:], count)
        if count - ends[lasting].max(initial=0) > MOST_UNSETTLED:
            lasting[-1] = True
        end = int(ends[lasting].max(initial=0))
        if end < count:
            self.memory["waiting"] = _to_json(stretch.part(end, count))
        if end:
            codes = stretch.codes[starts[lasting]].repeat(np.diff(ends[lasting], prepend=0))
            self.memory["settled"] = stretch.labels[codes[-1]]
            yield replace(stretch.part(0, end), codes=codes)


def _to_json(stretch: Stretch) -> dict[str, Any]:
    arrays = {name: getattr(stretch, name).tolist() for name in ("seconds", "amounts", "weights")}
    labels = [stretch.labels[code] for code in stretch.codes]
    return {**arrays, "labels": labels, "written": list(map(stretch.written, range(len(labels))))}


def _from_json(stored: dict[str, Any]) -> Stretch:
    labels = list(map(tuple, stored["labels"]))
    amounts, weights = (np.array(stored[name]).reshape(-1, len(labels)) for name in ("amounts", "weights"))
    return Stretch(
        labels, np.arange(len(labels)), np.array(stored["seconds"]), amounts, weights, stored["written"].__getitem__
    )


def _join(first: Stretch, second: Stretch) -> Stretch:
    labels, count, place_of = first.labels + second.labels, len(first.codes), dict[Label, int]()
    places = np.array([place_of.setdefault(key_of(label), place) for place, label in enumerate(labels)])
    return Stretch(
        labels,
        places[np.append(first.codes, second.codes + len(first.labels))],
        np.append(first.seconds, second.seconds),
        np.hstack([first.amounts, second.amounts]),
        np.hstack([first.weights, second.weights]),
        lambda row: first.written(row) if row < count else second.written(row - count),
    )
