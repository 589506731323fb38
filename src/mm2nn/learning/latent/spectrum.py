"""Many numbers that are read as one input, such as the wavelengths of a spectrum."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.estimators import Linear
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.preparation import NumberInput

SHORTEST = 20  # columns
ALIKE = 0.8  # the correlation of neighbouring columns in a curve
MANY_GAPS = 0.2  # of the columns
JUDGED_ROWS = 2_000
FLAT = 1e-12  # a spectrum's variance, in that of the usual column
GAPS, SQUARES, SPREAD = "latent.gaps", "latent.squares", "latent.spread"


def spectrum_among(numbers: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """A name and its columns: the long runs of names that differ only in their digits. A few others stay apart."""
    stems = [re.sub(r"[\d_]+$", "", name) for name in numbers]
    long = [stem for stem, count in Counter(stems).items() if count >= SHORTEST]
    runs = tuple(name for name, stem in zip(numbers, stems, strict=True) if stem in long)
    if not runs or len(numbers) - len(runs) >= SHORTEST:
        return "readings", tuple(numbers)
    return "_and_".join(long[:3]) or "readings", runs


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Its columns are centred. Those of a curve share one scale, so that its shape stays."""

    name: str
    columns: tuple[str, ...]
    means: Numbers
    scales: Numbers
    is_curve: bool
    kinship: float  # the mean squared correlation of two columns, beyond that of chance
    most_gaps: int  # in a row that gets a prediction

    @classmethod
    def learn(cls, name: str, columns: tuple[str, ...], table: pd.DataFrame) -> "Spectrum":
        values = table[list(columns)].to_numpy(np.float64)
        gaps = np.isnan(values).sum(axis=1)
        means, scales = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        scales = np.where(scales > 0, scales, 1)
        z = np.nan_to_num((values[:: len(values) // JUDGED_ROWS + 1] - means) / scales)
        is_curve = len(columns) >= SHORTEST and np.quantile((z[:, 1:] * z[:, :-1]).mean(axis=0), 0.75) > ALIKE
        scales = np.full_like(scales, np.sqrt(np.mean(scales**2))) if is_curve else scales
        pairs = (z * z[:, np.random.default_rng(0).permutation(len(columns))]).mean(axis=0)
        kinship = float(np.mean(pairs**2)) - 1 / len(z) - 1 / len(columns)
        most = min(max(MANY_GAPS * len(columns), 2 * np.median(gaps) + 1), len(columns) - 1) if gaps.any() else 0
        return cls(name, columns, means, scales, bool(is_curve), kinship, int(most))

    def inputs(self, table: pd.DataFrame) -> dict[str, NumberInput]:
        """What training saw of each column, for those who describe the model."""
        values = table[list(self.columns)].to_numpy(np.float64)
        facts = (
            np.isnan(values).sum(axis=0),
            np.nanmin(values, axis=0),
            np.nanmax(values, axis=0),
            self.means,
            self.scales,
        )
        return {
            name: NumberInput(name, gaps, low, high, mean, None, mean, scale, ())
            for name, gaps, low, high, mean, scale in zip(self.columns, *(one.tolist() for one in facts), strict=True)
        }

    def is_usable(self, table: pd.DataFrame) -> Mask:
        return np.asarray(table[list(self.columns)].isna().to_numpy().sum(axis=1) <= self.most_gaps)

    def centred(self, table: pd.DataFrame) -> Numbers:
        """What `steps` give. In a curve a gap follows the column before it, and otherwise it takes the mean."""
        z = (table[list(self.columns)].to_numpy(np.float64) - self.means) / self.scales
        if self.is_curve and self.most_gaps:
            z = pd.DataFrame(z.T).ffill().to_numpy().T
        return np.asarray(np.nan_to_num(z))

    def normalised(self, z: Numbers) -> Numbers:
        """The standard normal variate: each curve less its own mean, over its own spread."""
        curves = z + self.means / self.scales
        curves -= curves.mean(axis=1, keepdims=True)
        return np.asarray(curves / np.sqrt(np.maximum((curves**2).mean(axis=1, keepdims=True), FLAT)))

    def weighted(self, name: str, weights: Numbers, intercept: float = 0.0) -> Estimate:
        """The step that gives a weighted sum of the centred columns."""
        return Estimate((name,), Linear(weights, intercept), self._names)

    def weighted_normalised(self, name: str, weights: Numbers) -> list[Step]:
        """The same of the normalised curve, without a further step for each column."""
        weights = weights - weights.mean()
        total = self.weighted(f"{name}.sum", weights, float(weights @ (self.means / self.scales)))
        return [total, Define(name, call("/", Reference(total.gives[0]), Reference(SPREAD)))]

    def steps(self) -> list[Step]:
        """The centred columns, the sum of their squares, the count of gaps, and the spread of the curve."""
        centred = list[Step]()
        filled: Expression | float = 0.0
        for column, name, mean, scale in zip(self.columns, self._names, self.means, self.scales, strict=True):
            given = Reference(column)
            centred.append(
                Define(name, call("if", call("isMissing", given), filled, call("*", call("-", given, mean), 1 / scale)))
            )
            filled = Reference(name) if self.is_curve and self.most_gaps else 0.0
        count, usual = len(self.columns), self.means / self.scales - np.mean(self.means / self.scales)
        level = self.weighted("latent.level", np.full(count, 1 / count))
        cross = self.weighted("latent.cross", 2 * usual, float(usual @ usual))
        mean_square = call("/", call("+", Reference(SQUARES), Reference(cross.gives[0])), count)
        variance = call("-", mean_square, call("*", *[Reference(level.gives[0])] * 2))
        return [
            *centred,
            Define(SQUARES, sum_terms([call("*", Reference(name), Reference(name)) for name in self._names])),
            Define(GAPS, sum_terms([call("if", call("isMissing", Reference(one)), 1, 0) for one in self.columns])),
            level,
            cross,
            Define(SPREAD, call("sqrt", call("max", variance, FLAT))),
        ]

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(f"{column}.centred" for column in self.columns)
