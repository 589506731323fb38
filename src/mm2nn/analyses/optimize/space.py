"""The settings that can be chosen, as points in a unit cube."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Column, Numbers, Texts, level_key

DIGITS = 4  # of a range's width; nobody sets a machine more finely


@dataclass(frozen=True)
class Axis:
    """One setting that the search may move: a range, or levels."""

    name: str
    low: float = 0.0
    high: float = 0.0
    whole: bool = False
    levels: tuple[str, ...] | tuple[float, ...] = ()

    def values(self, shares: Numbers) -> Column:
        if self.levels:
            places = np.minimum(shares * len(self.levels), len(self.levels) - 1).astype(np.intp)
            texts = tuple(level for level in self.levels if isinstance(level, str))
            return Texts(places, texts) if texts else np.array(self.levels)[places]
        if self.whole:
            low, high = math.ceil(self.low), math.floor(self.high)
            return np.minimum(np.floor(low + shares * (high - low + 1)), high)
        width = self.high - self.low
        rounded = np.round(self.low + shares * width, DIGITS - 1 - math.floor(math.log10(width or 1)))
        return np.clip(rounded, self.low, self.high)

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
            low, high = max(seen.min(), self.low), min(seen.max(), self.high)
            return replace(self, low=low, high=high) if (np.ceil(low) if self.whole else low) <= high else None
        return replace(self, levels=levels) if levels else None


@dataclass(frozen=True)
class Space:
    """The axes of the search, and the settings that stay as they are."""

    axes: tuple[Axis, ...]
    held: Mapping[str, float | str]

    def settings(self, points: Numbers) -> dict[str, Column]:
        """A row of `points` for each choice."""
        moved = {axis.name: axis.values(points[:, place]) for place, axis in enumerate(self.axes)}
        return moved | {
            name: Texts(np.zeros(len(points), np.intp), (value,))
            if isinstance(value, str)
            else np.full(len(points), value)
            for name, value in self.held.items()
        }

    def points(self, table: pd.DataFrame) -> Numbers:
        return np.column_stack([axis.shares(table[axis.name]) for axis in self.axes])

    def scattered(self, count: int, random: np.random.Generator) -> Numbers:
        """Some lie on the faces of the cube, where a best setting often is."""
        return np.clip(random.uniform(-0.08, 1.08, (count, len(self.axes))), 0, 1)
