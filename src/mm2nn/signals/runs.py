"""The samples of one batch, in the order in which they were taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mm2nn.data.cells.numbers import is_number
from mm2nn.data.zones import HOUR
from mm2nn.ir.columns import Array, Indices, Numbers, level_key
from mm2nn.signals.resampling import interval, oldest_first

WHOLE = ""  # the one phase of a process that declares none


@dataclass(frozen=True, eq=False)
class Run:
    """The times, sensor values and phases of one batch."""

    seconds: Numbers  # sample numbers, where the data has no time
    values: Numbers  # samples × sensors, with NaN for a gap
    labels: Array  # each sample's phase, or None

    @classmethod
    def of(cls, pieces: Sequence["Run"], counters: Sequence[int] = ()) -> "Run":
        """Puts the samples in order, and counts each counter from the start of the batch."""
        seconds, values, labels = (
            np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("seconds", "values", "labels")
        )
        values[np.isinf(values)] = np.nan
        seconds, values, labels = seconds[turn := oldest_first(seconds)], values[turn], labels[turn]
        if len(falls := np.flatnonzero((steps := np.diff(seconds)) < 0)):
            tick = interval(seconds)
            restarts = (labels[falls] != labels[falls + 1]).all() and (seconds[falls + 1] < tick * 2).all()
            if restarts:  # each phase has a clock of its own
                seconds = seconds[0] + np.append(0, np.where(steps < 0, tick, steps).cumsum())
            elif len(falls) == 1 and 0 < steps[falls[0]] + HOUR <= 2 * tick:  # the clocks went back in autumn
                seconds = seconds + HOUR * (np.arange(len(seconds)) > falls[0])
            else:
                order = np.argsort(seconds, kind="stable")
                seconds, values, labels = seconds[order], values[order], labels[order]
        for place in counters:
            known = np.flatnonzero(~np.isnan(values[:, place]))
            rises = np.diff(values[known, place], prepend=values[known[:1], place])
            values[known, place] = rises.clip(min=0).cumsum()
        return cls(seconds, values, labels)

    @cached_property
    def phases(self) -> dict[str, Indices]:
        """The samples of each phase, by its `level_key`, in the order in which the phases begin."""
        codes, spellings = pd.factorize(self.labels)
        keys = [level_key(plain_label(spelling)) for spelling in spellings]
        firsts = np.array([*map(keys.index, keys), -1])[codes]
        return {key: np.flatnonzero(firsts == keys.index(key)) for key in dict.fromkeys(keys)}

    @cached_property
    def lengths(self) -> Numbers:
        """How long each sample lasts."""
        return np.append(np.diff(self.seconds), interval(self.seconds))

    def flicker(self) -> Numbers:
        """Each sensor's smallest step that the next sample undoes: its resolution, if it is coarse. Else 0."""
        steps = np.abs(np.diff(self.values[:-1], axis=0))
        undone = (self.values[2:] == self.values[:-2]) & (steps > 0)
        smallest: Numbers = np.nan_to_num(steps.min(axis=0, where=undone, initial=np.inf), posinf=0)
        return smallest

    def until(self, count: int) -> "Run":
        return Run(self.seconds[:count], self.values[:count], self.labels[:count])

    def resampled(self, rows: Indices, points: int) -> Array:
        """Points × sensors, evenly over these samples' time. Each point is the mean of its stretch."""
        return self.means_between(rows, np.linspace(0, (self.lengths[rows] + 1e-9).sum(), points + 1))

    def means_between(self, rows: Indices, marks: Numbers, *, causal: bool = False) -> Array:
        """The marks are seconds spent in these samples. If `causal`, a gap holds the reading before it."""
        edges, values = np.append(0, (self.lengths[rows] + 1e-9).cumsum()), self.values[rows]
        if np.isnan(values).any():
            table = pd.DataFrame(values)
            values = (table.ffill() if causal else table.interpolate(limit_direction="both")).to_numpy()
        sums = np.vstack([np.zeros(values.shape[1]), (values * np.diff(edges)[:, None]).cumsum(axis=0)])
        before = (edges.searchsorted(marks, "right") - 1).clip(max=len(rows) - 1)
        areas = sums[before] + values[before] * (marks - edges[before])[:, None]
        means: Array = (np.diff(areas, axis=0) / np.diff(marks)[:, None]).astype(np.float32)
        return means


def plain_label(text: str) -> str:
    """Of a step or a phase. 7 and 7.0 are one."""
    text = text.strip()
    whole, mark, fraction = text.replace(",", ".").partition(".")
    return whole if mark and is_number(text) and whole and len(fraction) < 3 and not fraction.strip("0") else text
