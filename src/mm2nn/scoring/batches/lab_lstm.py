"""A trained LSTM that reads a batch step by step and gives all its lab results. It runs without Keras."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import scipy  # loads its parts when they are first used, which keeps other commands quick

from mm2nn.core.columns import Indices, Numbers

FARTHEST = 6.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Course:
    """A batch, or as much of it as has run."""

    values: Numbers  # sample by sensor, with gaps
    phases: Indices  # of each sample: its place among the known phases, or -1
    given: Numbers  # what holds for the whole batch


@dataclass(frozen=True, eq=False)
class Steps:
    """Turns a course into scaled steps, each the mean of `stride` samples. None depends on a later sample."""

    stride: int
    phases: int
    centre: Numbers
    scale: Numbers

    def __call__(self, course: Course) -> Numbers:
        steps = (self.means(course, self.stride, self.phases) - self.centre) / self.scale
        return np.asarray(np.nan_to_num(np.clip(steps, -FARTHEST, FARTHEST)))

    @staticmethod
    def means(course: Course, stride: int, phases: int) -> Numbers:
        values = np.column_stack([course.values, course.phases[:, None] == np.arange(phases)])
        starts, known = np.arange(0, len(values), stride), np.isfinite(values)
        sums, counts = (np.add.reduceat(one, starts, dtype=np.float64) for one in (np.where(known, values, 0), known))
        return np.column_stack([sums / np.where(counts, counts, np.nan), np.tile(course.given, (len(starts), 1))])


@dataclass(frozen=True, eq=False)
class LabLstm:
    """The weights are laid out as in Keras: the gates for input, forgetting, cell and output stand side by side."""

    steps: Steps
    kernel: Numbers
    recurrent: Numbers
    bias: Numbers
    head: Numbers  # gives the results in their own units
    offset: Numbers

    def __call__(self, course: Course) -> Numbers:
        state = cell = np.zeros(len(self.recurrent))
        for step in self.steps(course) @ self.kernel + self.bias:
            sums = (step + state @ self.recurrent).reshape(4, -1)
            enter, keep, _, leave = scipy.special.expit(sums)
            cell = keep * cell + enter * np.tanh(sums[2])
            state = leave * np.tanh(cell)
        return np.asarray(state @ self.head + self.offset)

    def stored(self) -> dict[str, Any]:
        """For JSON."""
        parts = {**vars(self), **vars(self.steps)}
        return {name: np.asarray(value).tolist() for name, value in parts.items() if name != "steps"}

    @classmethod
    def restored(cls, facts: Mapping[str, Any]) -> "LabLstm":
        steps = Steps(facts["stride"], facts["phases"], np.array(facts["centre"]), np.array(facts["scale"]))
        return cls(steps, *(np.array(facts[one.name]) for one in fields(cls)[1:]))
