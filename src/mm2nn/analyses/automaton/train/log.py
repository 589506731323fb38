"""A whole log as visits to states."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.analyses.automaton.runtime.model import Label, Machine, key_of
from mm2nn.analyses.automaton.runtime.sampler import StateSampler
from mm2nn.common.errors import InputError
from mm2nn.data.files import natural_key
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.scoring.watcher import Samples


@dataclass(frozen=True, eq=False)
class Log:
    """The samples of a training log, and the visits that they form."""

    labels: list[Label]
    visit: Indices  # these four run over the samples
    seconds: Numbers
    amounts: Numbers
    weights: Numbers
    state: Indices  # and these over the visits
    start: Numbers
    duration: Numbers  # up to the next visit or, failing that, the last sample
    entered: Mask  # whether its start was seen
    left: Mask  # and its end
    stopped: Mask  # whether it lasted too long to learn from
    began: Callable[[int], str]  # its start, as the log writes it

    @property
    def whole(self) -> Mask:
        return self.entered & self.left & ~self.stopped

    @property
    def means(self) -> Numbers:
        """A row for each signal, over the visits."""
        firsts = np.searchsorted(self.visit, np.arange(len(self.state)))
        amounts, weights = (np.add.reduceat(values, firsts, axis=1) for values in (self.amounts, self.weights))
        return np.asarray(amounts / np.where(weights, weights, np.nan))


def with_sampling(machine: Machine, recordings: Iterable[Samples]) -> Machine:
    """The period, and the gap and settling time unless the model gives them."""
    steps = np.concatenate([np.diff(samples.seconds) for samples in recordings])
    steps = steps[steps > 0]
    if not len(steps):
        raise InputError("time never advances in the data, so nothing can be timed; look at `time`")
    period, slow = np.quantile(steps, [0.5, 0.99], method="lower").tolist()
    # The bits of a vector seldom all change within one sample.
    settle = 1.5 * period if len(machine.variables) > 1 and slow < 4 * period else 0.0
    return replace(
        machine,
        period=period,
        gap=machine.gap or max(10 * period, 3 * slow),
        settle=settle if machine.settle < 0 else machine.settle,
    )


def read_log(machine: Machine, recordings: Iterable[Samples]) -> Log:
    """Runs the recordings through the sampler that the watcher uses too."""
    sampler, place_of, stretches, codes, piece = StateSampler(machine), dict[Label, int](), [], [], 0
    labels: list[Label] = []
    pieces = []
    for samples in recordings:
        for stretch in (*sampler.feed(samples), *sampler.finish()):
            piece += stretch is None
            if stretch:
                used = np.flatnonzero(np.bincount(stretch.codes))
                places = np.zeros(len(stretch.labels), np.intp)
                for code in used.tolist():
                    places[code] = place_of.setdefault(key_of(stretch.labels[code]), len(labels))
                    labels += [stretch.labels[code]] * int(places[code] == len(labels))
                stretches.append(stretch)
                codes.append(places[stretch.codes])
                pieces.append(np.full(len(stretch.codes), piece))
    if not stretches:
        raise InputError(f"{machine.name} has no row with a value for each of {', '.join(machine.variables)}")

    order = sorted(range(len(labels)), key=lambda place: tuple(map(natural_key, labels[place])))
    state, seconds = np.argsort(order)[np.concatenate(codes)], np.concatenate([one.seconds for one in stretches])
    fresh = np.diff(np.concatenate(pieces), prepend=-1) != 0
    changes = fresh | (np.diff(state, prepend=-1) != 0)
    firsts = np.flatnonzero(changes)
    entered, lasts = ~fresh[firsts], np.append(firsts[1:], len(state)) - 1
    left = np.append(entered[1:], False)
    offsets, writers = np.cumsum([0, *map(len, codes)]), [one.written for one in stretches]

    def began(visit: int) -> str:
        stretch = int(np.searchsorted(offsets, firsts[visit], "right")) - 1
        return writers[stretch](int(firsts[visit] - offsets[stretch]))

    return Log(
        [labels[place] for place in order],
        np.cumsum(changes) - 1,
        seconds,
        np.hstack([one.amounts for one in stretches]),
        np.hstack([one.weights for one in stretches]),
        state[firsts],
        seconds[firsts],
        seconds[lasts + left] - seconds[firsts],
        entered,
        left,
        np.zeros_like(left),
        began,
    )
