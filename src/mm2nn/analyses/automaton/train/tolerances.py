"""How far a new observation may lie from those seen. Their own least and greatest would be passed too often."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from mm2nn.ir.columns import Indices, Numbers

WINDOW_CHANCE = 1e-8  # of a false alarm, on each side; windows are many, and their tails heavier than normal
NEGLIGIBLE = 0.01  # of a signal's value, and of its whole spread
BORROWED = 4  # observations' worth of spread that a group takes from the others
WELL_SEEN = 5
BEYOND_THE_SEEN = 0.15  # of the range


@dataclass(frozen=True, eq=False)
class Groups:
    """Observations by group. Results run over the groups, with NaN for an empty one."""

    group: Indices
    values: Numbers
    size: int

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self.group, minlength=self.size)

    @cached_property
    def means(self) -> Numbers:
        return np.bincount(self.group, self.values, self.size) / np.where(self.counts, self.counts, np.nan)

    @cached_property
    def variances(self) -> Numbers:
        return np.bincount(self.group, (self.values - self.means[self.group]) ** 2, self.size) / np.maximum(
            self.counts - 1, 1
        )

    @cached_property
    def extremes(self) -> tuple[Numbers, Numbers]:
        least, greatest = np.full((2, self.size), np.nan)
        np.fmin.at(least, self.group, self.values)
        np.fmax.at(greatest, self.group, self.values)
        return least, greatest

    def usual(self, variances: Numbers, otherwise: float) -> float:
        """The median over the groups that were seen often enough to tell."""
        telling = variances[self.counts >= WELL_SEEN]
        return float(np.median(telling)) if len(telling) else otherwise

    def reach(self, variances: Numbers, borrowed: Numbers | float, chance: float) -> Numbers:
        """The half-width of Student's prediction interval, which is wide for a group that was seldom seen."""
        own = np.maximum(self.counts - 1, 0)
        spread = np.sqrt((own * variances + BORROWED * np.maximum(borrowed, variances)) / (own + BORROWED))
        return np.asarray(-stdtrit(own + BORROWED, chance) * spread * np.sqrt(1 + 1 / np.maximum(self.counts, 1)))

    def limits(self, reach: Numbers) -> tuple[Numbers, Numbers]:
        least, greatest = self.extremes
        margin = BEYOND_THE_SEEN * (greatest - least)
        return np.minimum(self.means - reach, least - margin), np.maximum(self.means + reach, greatest + margin)


def visit_chance(visits: int) -> float:
    """Of a false alarm from a test that is made once in a visit: one in ten logs of this length, within bounds.

    A short log can't show how the one case in a million lies, and limits that claim to would see no fault.
    """
    return float(np.clip(0.1 / visits, 1e-6, 1e-4))


def time_limits(durations: Groups, period: float, chance: float) -> tuple[Numbers, Numbers]:
    """A glitch of a few samples lowers the lower limit. The upper is set as if it had been no shorter than is usual."""
    mirrored = (2 * durations.means - durations.extremes[1])[durations.group]
    lengthened = replace(durations, values=np.maximum(durations.values, mirrored))
    return _time_limits(durations, period, chance)[0], _time_limits(lengthened, period, chance)[1]


def _time_limits(durations: Groups, period: float, chance: float) -> tuple[Numbers, Numbers]:
    """Sampling moves each end of a duration by up to a period. That is allowed for once, and not taken for spread."""
    own = np.maximum(durations.variances - period**2 / 6, 0)
    means = np.maximum(durations.means, period)
    reach = durations.reach(own, durations.usual(own / means**2, 0.05**2) * means**2, chance)
    low, high = durations.limits(reach + period)
    # Waits have a long upper tail, as if their logarithm were normal.
    high = np.maximum(high, means * np.exp(np.minimum(reach / means, 1.5)))
    least, greatest = durations.extremes
    return np.maximum(np.minimum(low, least - 1.2 * period), 0), np.maximum(high, greatest + 1.2 * period)


def signal_limits(
    readings: Groups, spread: float, floor: Numbers | float, chance: float, kin: Numbers | float = 0.0
) -> tuple[Numbers, Numbers]:
    """`spread` is that of the whole signal, and `kin` a variance that each group should borrow at least."""
    reach = readings.reach(
        readings.variances, np.fmax(readings.usual(readings.variances, (0.03 * spread) ** 2), kin), chance
    )
    low, high = readings.limits(reach)
    return low - floor, high + floor
