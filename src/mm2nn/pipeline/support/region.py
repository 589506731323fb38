"""An input as an axis of the support, and what every kind of unseen region has."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Indices, Mask, Numbers, level_key
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.learning.preparation import straightening_origin

CELLS = 32
MOST_SET_POINTS, REPEATS = 12, 2
ROWS_OF_A_LEVEL = 6


@dataclass(frozen=True, eq=False)
class Axis:
    """A number, on a logarithmic scale if it is skewed; or a category, whose values are places in `levels`."""

    name: str
    values: Numbers  # NaN for a gap, and for a level that is too rare to judge
    levels: tuple[str, ...] = ()
    origin: float | None = None

    @classmethod
    def of(cls, column: "pd.Series[Any]") -> "Axis | None":
        """None for an input that does not vary."""
        if column.dtype == "category":
            counts = column.value_counts()[:CELLS]
            levels = tuple(counts.index[counts >= ROWS_OF_A_LEVEL])
            places = column.astype(object).map({level: place for place, level in enumerate(levels)})
            return cls(str(column.name), places.to_numpy(np.float64), levels) if len(levels) > 1 else None
        known = column.dropna().to_numpy()
        if not len(known) or known.min() == known.max():
            return None
        return cls(str(column.name), column.to_numpy(), origin=straightening_origin(np.append(known.min(), known)))

    @property
    def reference(self) -> Reference:
        """The step that holds the input without gaps: a number, or a level's key."""
        return Reference(f"{self.name}.known")

    @cached_property
    def known(self) -> Numbers:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def distinct(self) -> Numbers:
        return np.unique(self.known)

    @property
    def has_set_points(self) -> bool:
        """Whether it takes a few values again and again. To go between those is to interpolate."""
        return len(self.distinct) <= min(MOST_SET_POINTS, len(self.known) / REPEATS)

    @property
    def size(self) -> int:
        return len(self.levels) or CELLS

    def shares(self, values: Numbers) -> Numbers:
        """From 0 at the lowest training value to 1 at the highest."""
        low, high = self._straight(self.distinct[[0, -1]])
        return np.asarray((self._straight(values) - low) / (high - low))

    def at(self, shares: Any) -> Any:
        low, high = self._straight(self.distinct[[0, -1]])
        straight = low + shares * (high - low)
        return straight if self.origin is None else np.exp(straight) + self.origin

    def cells(self, values: Numbers) -> Indices:
        """-1 for a gap."""
        places = values if self.levels else np.clip(self.shares(values) * CELLS, 0, CELLS - 1)
        return np.nan_to_num(places, nan=-1).astype(np.intp)

    def draw(self, count: int, random: np.random.Generator) -> Numbers:
        """Half as the training rows have them, and half evenly over the range."""
        even = random.choice(self.distinct, count) if self.levels else self.at(random.random(count))
        return np.where(random.random(count) < 0.5, even, random.choice(self.known, count))

    def among(self, first: int, last: int) -> Expression:
        return call("isIn", self.reference, *map(level_key, self.levels[first : last + 1]))

    def _straight(self, values: Numbers) -> Numbers:
        return values if self.origin is None else np.log(values - self.origin)


class Region(Protocol):
    """Values of some inputs that training did not see together."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """All that its condition reads."""

    @property
    def named(self) -> tuple[str, ...]:
        """Those that count most."""

    @property
    def condition(self) -> Expression: ...

    def holds(self, values: Mapping[str, Numbers]) -> Mask:
        """`condition`, on the values of axes."""
