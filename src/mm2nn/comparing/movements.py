"""How the variables themselves moved."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.common.text import amount
from mm2nn.comparing.uncertainty import half_width, variance_of_mean
from mm2nn.ir.columns import Numbers, level_key

PLAINLY, BY_SPREADS = 2.0, 0.5  # times the half width of its interval; times its standard deviation
AS_READ = 0.8  # a column as it was read is easier to check, so it wins a near tie


@dataclass(frozen=True)
class Movement:
    """A number's mean and spread in each period; or the share of the level that moved most."""

    before: str
    after: str
    is_plain: bool  # beyond chance, and not small beside its spread

    @classmethod
    def of(cls, before: "pd.Series[Any]", after: "pd.Series[Any]", unit: str, among: int = 1) -> "Movement":
        sides, level = [before.dropna(), after.dropna()], None
        if not all(map(len, sides)):
            return cls("empty" if sides[0].empty else "known", "empty" if sides[1].empty else "known", False)
        if before.dtype == "category":
            spelled = {level_key(name): name for side in sides for name in side.cat.categories}
            sides = [side.astype(str).map(level_key) for side in sides]
            gains = sides[1].value_counts(normalize=True).sub(sides[0].value_counts(normalize=True), fill_value=0)
            sides, level = [side == gains.idxmax() for side in sides], spelled[str(gains.idxmax())]
        first, second = (np.asarray(side, np.float64) for side in sides)
        step, spread = abs(second.mean() - first.mean()), ((first.var() + second.var()) / 2) ** 0.5
        chance = PLAINLY * half_width(variance_of_mean(first), variance_of_mean(second), among=among)
        is_plain = bool(step > max(chance, BY_SPREADS * spread, 1e-9 * abs(first.mean())))

        def words(values: Numbers) -> str:
            if level is not None:
                return f"{values.mean():.0%} {level}"
            mean = amount(values.mean(), digits=digits_for(values.mean(), max(step, spread)))
            return f"{mean}{f' ± {amount(values.std(), digits=2)}' if np.ptp(values) else ''} {unit}".strip()

        return cls(words(first), words(second), is_plain)

    @classmethod
    def of_spectrum(cls, before: pd.DataFrame, after: pd.DataFrame, units: Mapping[str, str]) -> "Movement":
        """Of the column that moved most beside its spread. A curve's level scatters, and may hide a change of shape."""
        table = pd.concat([before, after]).astype(float)
        values, is_after = table.to_numpy(), np.arange(len(table)) >= len(before)
        z = np.nan_to_num(values - table.mean().to_numpy())
        level = z.mean(axis=1, keepdims=True)
        levelled = level * (level.T @ z) / ((level**2).sum() or 1)
        views = np.hstack([z, z - levelled])
        spreads = np.maximum(views.std(axis=0), np.tile(1e-6 * z.std(axis=0), 2) + 1e-300)
        steps = np.abs(views[is_after].mean(axis=0) - views[~is_after].mean(axis=0)) / spreads
        is_shape, at = divmod(int((steps * np.repeat([1, AS_READ], z.shape[1])).argmax()), z.shape[1])
        own, name = pd.Series(values[:, at] - is_shape * levelled[:, at]), str(table.columns[at])
        found = cls.of(own[~is_after], own[is_after], units.get(name, ""), len(steps))
        return replace(found, after=f"{found.after} at {name}" + " (level removed)" * is_shape)


def digits_for(value: float, step: float) -> int:
    """Enough significant digits of a value to show a step of this size."""
    return int(np.clip(np.ceil(np.log10(abs(value) / step)) + 2, 3, 9)) if value and step else 4
