"""The settings that can be chosen, as points in a unit cube."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Column, Numbers, Texts, level_key, to_table
from mm2nn.ir.expressions import Expression, evaluate

DIGITS, DIGITS_OF_A_RUN = 4, 2  # of a quarter of a range's width; nobody sets a machine more finely
DECIMALS = 12


@dataclass(frozen=True)
class Axis:
    """One setting that the search may move: a range, or levels."""

    name: str
    low: float = 0.0
    high: float = 0.0
    step: float = 0.0  # if it has one, `low` and `high` lie on its steps
    levels: tuple[str, ...] | tuple[float, ...] = ()
    digits: int = DIGITS

    @property
    def count(self) -> float:
        """Of the settings that it can take."""
        if self.levels or self.low == self.high:
            return len(self.levels) or 1
        return round((self.high - self.low) / self.step) + 1 if self.step else math.inf

    def between(self, low: float, high: float) -> "Axis | None":
        """Its settings within these, if any."""
        low, high = max(low, self.low), min(high, self.high)
        if self.step:
            first, last = (
                math.ceil((low - self.low) / self.step - 1e-9),
                math.floor((high - self.low) / self.step + 1e-9),
            )
            low, high = (round(self.low + count * self.step, DECIMALS) for count in (first, last))
        return replace(self, low=low, high=high) if low <= high else None

    def values(self, shares: Numbers) -> Column:
        if self.levels:
            places = np.minimum(shares * len(self.levels), len(self.levels) - 1).astype(np.intp)
            texts = tuple(level for level in self.levels if isinstance(level, str))
            return Texts(places, texts) if texts else np.array(self.levels)[places]
        if self.step:
            return np.round(self.low + np.minimum(np.floor(shares * self.count), self.count - 1) * self.step, DECIMALS)
        width = self.high - self.low
        unit = 10.0 ** (math.floor(math.log10((width or 1) / 4)) + 1 - self.digits)
        exact = self.low + shares * width
        rounded = np.where(np.isin(shares, (0, 0.5, 1)) & (self.digits < DIGITS), exact, np.round(exact / unit) * unit)
        return np.clip(np.round(rounded, DECIMALS), self.low, self.high)

    def shares(self, values: "pd.Series[Any]") -> Numbers:
        """Of the nearest settings that can be chosen."""
        if self.levels and isinstance(self.levels[0], str):
            places = {level_key(str(level)): place for place, level in enumerate(self.levels)}
            found = np.array([places.get(level_key(str(value)), 0) for value in values])
        elif self.levels:
            found = np.abs(values.to_numpy()[:, None] - np.array(self.levels)).argmin(axis=1)
        else:
            return np.clip((values.fillna(self.low).to_numpy() - self.low) / (self.high - self.low or 1), 0, 1)
        return np.asarray((found + 0.5) / len(self.levels))

    def within(self, seen: "pd.Series[Any]") -> "Axis | None":
        """The part that these values cover, if any."""
        if seen.dtype == "category":
            known = set(map(level_key, seen.dropna().unique()))
            levels: Any = tuple(level for level in self.levels if level_key(str(level)) in known)
        elif self.levels:
            levels = tuple(level for level in self.levels if seen.min() <= level <= seen.max())
        else:
            return self.between(seen.min(), seen.max())
        return replace(self, levels=levels) if levels else None


@dataclass(frozen=True)
class Space:
    """The axes of the search, and the settings that stay as they are."""

    axes: tuple[Axis, ...]
    held: Mapping[str, float | str]
    balanced: Mapping[str, Expression] = field(default_factory=dict)  # axes that follow from the rest, as in a mixture

    def for_runs(self) -> "Space":
        """With settings that are round enough for a run sheet."""
        return replace(self, axes=tuple(replace(axis, digits=DIGITS_OF_A_RUN) for axis in self.axes))

    def settings(self, points: Numbers) -> dict[str, Column]:
        """A row of `points` for each choice."""
        moved = {axis.name: axis.values(points[:, place]) for place, axis in enumerate(self.axes)}
        moved |= {
            name: Texts(np.zeros(len(points), np.intp), (value,))
            if isinstance(value, str)
            else np.full(len(points), value)
            for name, value in self.held.items()
        }
        rest = {name: np.round(np.asarray(evaluate(one, moved)), DECIMALS - 3) for name, one in self.balanced.items()}
        return moved | {name: np.resize(values, len(points)) + 0.0 for name, values in rest.items()}

    def table(self, points: Numbers) -> pd.DataFrame:
        return to_table(self.settings(points), pd.RangeIndex(len(points)))

    def points(self, table: pd.DataFrame) -> Numbers:
        return np.column_stack([axis.shares(table[axis.name]) for axis in self.axes])

    def scattered(self, count: int, random: np.random.Generator) -> Numbers:
        """Some lie on the faces of the cube, where a best setting often is."""
        return np.clip(random.uniform(-0.08, 1.08, (count, len(self.axes))), 0, 1)
