"""Many numbers that are read as one input, such as the wavelengths of a spectrum."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.estimators import Linear
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.preparation import NumberInput

SHORTEST = 20  # columns
ALIKE = 0.8  # the correlation of neighbouring columns in a curve
STRETCH, RELATED = 10, 0.6  # so many neighbours in a row have at least this
MANY_GAPS = 0.2  # of the columns
JUDGED_ROWS = 2_000
FLAT = 1e-12  # a spectrum's variance, in that of the usual column
OTHERS = "readings"


def _runs_on(likeness: Numbers) -> bool:
    """Whether neighbouring columns are alike over a long stretch. A lab's table has only pairs and small clusters."""
    stretches = np.lib.stride_tricks.sliding_window_view(likeness, STRETCH)
    return bool(np.quantile(likeness, 0.75) > ALIKE and stretches.min(axis=1).max() > RELATED)


def spectra_among(numbers: Sequence[str], declared: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The columns of each long `from each` line, or long run of numbered names. A few others stay apart."""
    found = dict[str, list[str]]()
    for stem_of in (declared.get, partial(re.sub, r"_*\d+$", ""), partial(re.sub, r"[\d_]+$", "")):
        taken = {name for own in found.values() for name in own}
        stems = {name: stem for name in numbers if name not in taken and (stem := stem_of(name))}
        counts = Counter(stems.values())
        for name, stem in stems.items():
            if counts[stem] >= SHORTEST or (stem in found and stem not in declared.values()):
                found.setdefault(stem, []).append(name)
    owners = {name: stem for stem, own in found.items() for name in own}
    takes_all = not owners or len(numbers) - len(owners) >= SHORTEST
    spectra = dict[str, list[str]]()
    for name in (name for name in numbers if takes_all or name in owners):
        spectra.setdefault(owners.get(name, OTHERS), []).append(name)
    return {name: tuple(columns) for name, columns in spectra.items()}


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
        is_curve = len(columns) >= SHORTEST and _runs_on((z[:, 1:] * z[:, :-1]).mean(axis=0))
        scales = np.full_like(scales, np.sqrt(np.mean(scales**2))) if is_curve else scales
        pairs = (z * z[:, np.random.default_rng(0).permutation(len(columns))]).mean(axis=0)
        kinship = float(np.mean(pairs**2)) - 1 / len(z) - 1 / len(columns)
        most = min(max(MANY_GAPS * len(columns), 2 * np.median(gaps) + 1), len(columns) - 1) if gaps.any() else 0
        return cls(name, columns, means, scales, bool(is_curve), kinship, int(most))

    def named(self, step: str) -> str:
        """The name of one of its own steps."""
        return f"latent.{self.name}.{step}"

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
        if not self.is_curve:
            return z
        curves = z + self.means / self.scales
        curves -= curves.mean(axis=1, keepdims=True)
        return np.asarray(curves / np.sqrt(np.maximum((curves**2).mean(axis=1, keepdims=True), FLAT)))

    def weighted(self, name: str, weights: Numbers, intercept: float = 0.0) -> Estimate:
        """The step that gives a weighted sum of the centred columns."""
        return Estimate((name,), Linear(weights, intercept), self.centred_names)

    def weighted_normalised(self, name: str, weights: Numbers) -> list[Step]:
        """The same of the normalised curve, without a further step for each column."""
        if not self.is_curve:
            return [self.weighted(name, weights)]
        weights = weights - weights.mean()
        total = self.weighted(f"{name}.sum", weights, float(weights @ (self.means / self.scales)))
        return [total, Define(name, call("/", Reference(total.gives[0]), Reference(self.named("spread"))))]

    def steps(self) -> list[Step]:
        """The centred columns, the sum of their squares, the count of gaps, and the spread of the curve."""
        centred = list[Step]()
        filled: Expression | float = 0.0
        for column, name, mean, scale in zip(self.columns, self.centred_names, self.means, self.scales, strict=True):
            given = Reference(column)
            centred.append(
                Define(name, call("if", call("isMissing", given), filled, call("*", call("-", given, mean), 1 / scale)))
            )
            filled = Reference(name) if self.is_curve and self.most_gaps else 0.0
        count, usual = len(self.columns), self.means / self.scales - np.mean(self.means / self.scales)
        level = self.weighted(self.named("level"), np.full(count, 1 / count))
        cross = self.weighted(self.named("cross"), 2 * usual, float(usual @ usual))
        mean_square = call("/", call("+", Reference(self.named("squares")), Reference(cross.gives[0])), count)
        variance = call("-", mean_square, call("*", *[Reference(level.gives[0])] * 2))
        return [
            *centred,
            Define(
                self.named("squares"),
                sum_terms([call("*", Reference(name), Reference(name)) for name in self.centred_names]),
            ),
            Define(
                self.named("gaps"),
                sum_terms([call("if", call("isMissing", Reference(one)), 1, 0) for one in self.columns]),
            ),
            level,
            cross,
            Define(self.named("spread"), call("sqrt", call("max", variance, FLAT))),
        ]

    @property
    def centred_names(self) -> tuple[str, ...]:
        return tuple(f"{column}.centred" for column in self.columns)


@dataclass(frozen=True, eq=False)
class Spectra:
    """All that one model reads, side by side. Each keeps its own name, scale, pretreatment and checks."""

    parts: tuple[Spectrum, ...]

    @classmethod
    def learn(cls, columns: Mapping[str, tuple[str, ...]], table: pd.DataFrame) -> "Spectra":
        return cls(tuple(Spectrum.learn(name, own, table) for name, own in columns.items()))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.columns)

    @property
    def has_curve(self) -> bool:
        return any(part.is_curve for part in self.parts)

    def split(self, values: Numbers) -> Iterator[tuple[Spectrum, Numbers]]:
        """Each with its own columns, which are the last axis."""
        ends = np.cumsum([len(part.columns) for part in self.parts])
        return zip(self.parts, np.split(values, ends[:-1], axis=-1), strict=True)

    def is_usable(self, table: pd.DataFrame) -> Mask:
        return np.asarray(np.all([part.is_usable(table) for part in self.parts], axis=0))

    def centred(self, table: pd.DataFrame) -> Numbers:
        return np.hstack([part.centred(table) for part in self.parts])

    def normalised(self, z: Numbers) -> Numbers:
        return np.hstack([part.normalised(own) for part, own in self.split(z)])

    def weighted(self, name: str, weights: Numbers, intercept: float = 0.0) -> Estimate:
        """The step that gives a weighted sum of all centred columns."""
        needs = tuple(one for part in self.parts for one in part.centred_names)
        return Estimate((name,), Linear(weights, intercept), needs)
