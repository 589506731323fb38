"""LSTMs in numpy, so that scoring needs no Keras: the layer, and the model that gives a batch's lab results."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

FARTHEST = 6.0  # standard deviations


def lstm_states(inputs: Numbers, kernel: Numbers, recurrent: Numbers, bias: Numbers) -> Numbers:
    """From sequences × steps × inputs, to sequences × steps × units.

    The weights are laid out as in Keras: the gates for input, forgetting, cell and output stand side by side.
    """
    state = cell = np.zeros((len(inputs), len(recurrent)))
    states = []
    for step in (inputs @ kernel + bias).swapaxes(0, 1):
        sums = (step + state @ recurrent).reshape(len(inputs), 4, -1).swapaxes(0, 1)
        enter, keep, _, leave = (1 + np.tanh(sums / 2)) / 2
        cell = keep * cell + enter * np.tanh(sums[2])
        state = leave * np.tanh(cell)
        states.append(state)
    return np.stack(states, axis=1)


@dataclass(frozen=True, eq=False)
class BatchSequence:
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

    def __call__(self, course: BatchSequence) -> Numbers:
        steps = (self.means(course, self.stride, self.phases) - self.centre) / self.scale
        return np.asarray(np.nan_to_num(np.clip(steps, -FARTHEST, FARTHEST)))

    @staticmethod
    def means(course: BatchSequence, stride: int, phases: int) -> Numbers:
        values = np.column_stack([course.values, course.phases[:, None] == np.arange(phases)])
        starts, known = np.arange(0, len(values), stride), np.isfinite(values)
        sums, counts = (np.add.reduceat(one, starts, dtype=np.float64) for one in (np.where(known, values, 0), known))
        return np.column_stack([sums / np.where(counts, counts, np.nan), np.tile(course.given, (len(starts), 1))])


@dataclass(frozen=True, eq=False)
class LabLstm:
    """The weights of an LSTM that predicts the lab results after each step of a batch."""

    steps: Steps
    kernel: Numbers
    recurrent: Numbers
    bias: Numbers
    head: Numbers  # gives the results in their own units
    offset: Numbers

    def __call__(self, course: BatchSequence) -> Numbers:
        states = lstm_states(self.steps(course)[None], self.kernel, self.recurrent, self.bias)
        return np.asarray(states[0, -1] @ self.head + self.offset)
