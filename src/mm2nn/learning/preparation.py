"""How inputs become features, learned from training rows and written as expressions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, log
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mm2nn.common.text import literal
from mm2nn.ir.columns import Numbers, from_series, level_key
from mm2nn.ir.estimators import Linear
from mm2nn.ir.expressions import Constant, Expression, Reference, as_level, call
from mm2nn.ir.program import Define, Estimate, Program, Step
from mm2nn.learning.target_encoding import level_effects

# From so many rows: the fewest bands of an input, and how many all inputs share. Few inputs can so be cut finer.
BANDS = {2_500: (20, 240), 1_000: (8, 120), 0: (8, 0)}
MOST_BANDS = 60
ONE_HOT_LEVELS = 64  # a category with more gets an effect for each level, and a feature for only the commonest
EFFECT_ROWS = 50_000
GAPS_WORTH_A_FEATURE = 5
REACH = 0.5  # of the training range: past that, a curved model holds its value
SKEWED = 1.0
WIDE_RATIO, LOG_REACH = 1.5, 2.0  # of the greatest value to the least, for a logarithm; times beyond them, it holds


@dataclass(frozen=True)
class Feature:
    """One number that a learner sees.

    raw: the input in its own unit. value: the input straightened and scaled. band: rises from 0 to 1
    between two knots. log: its logarithm, scaled. level: 1 for that level. effect: what the level adds to
    the metric or, for a category, to the level in place `band`. gap: 1 where the input is empty.
    """

    input: str
    role: Literal["raw", "value", "log", "band", "level", "effect", "gap"] = "value"
    level: str = ""
    band: int = 0

    @property
    def name(self) -> str:
        detail = {"level": f".{self.level}", "band": f".{self.band}", "effect": f".{self.band}"}.get(self.role, "")
        return f"{self.input}.{self.role}{detail}"

    @property
    def label(self) -> str:
        """As the language would write it."""
        level = literal(self.level)
        return {"level": f"({self.input} == {level})", "gap": f"missing({self.input})"}.get(self.role, self.input)


@dataclass(frozen=True)
class NumberInput:
    """What training saw of a number: its range, the value that fills a gap, and its scaling."""

    name: str
    gaps: int
    low: float
    high: float
    fill: float
    origin: float | None  # a skewed input is seen as ln(input - origin)
    centre: float
    scale: float
    knots: tuple[float, ...]  # of the scaled value
    direction: int = 0  # 1 if the metric must rise with it, and -1 if it must fall

    def features(self, bands: bool) -> list[Feature]:
        count = len(self.knots) - 1 if bands and len(self.knots) > 2 else 0
        gap = [Feature(self.name, "gap")] if self.gaps >= GAPS_WORTH_A_FEATURE else []
        return [Feature(self.name), *(Feature(self.name, "band", band=band) for band in range(count)), *gap]

    def steps(self, feature: Feature) -> Sequence[Step]:
        given = Reference(self.name)
        raw = Define(f"{self.name}.raw", call("if", call("isMissing", given), self.fill, given))
        value = Define(f"{self.name}.value", self._scaled(Reference(raw.name)))
        if feature.role == "gap":
            return [Define(feature.name, call("if", call("isMissing", given), 1, 0))]
        if feature.role == "band":
            return [raw, value, Define(feature.name, self._ramp(Reference(value.name), feature.band))]
        if feature.role == "log":
            return [raw, Define(feature.name, self._logarithm(Reference(raw.name)))]
        return [raw] if feature.role == "raw" else [raw, value]

    @property
    def has_logarithm(self) -> bool:
        return 0 < WIDE_RATIO * self.low < self.high

    def _logarithm(self, raw: Expression) -> Expression:
        """Scaled as if it were spread evenly."""
        held, low, high = (
            call("min", call("max", raw, self.low / LOG_REACH), self.high * LOG_REACH),
            log(self.low),
            log(self.high),
        )
        return call("/", call("-", call("ln", held), (low + high) / 2), (high - low) / 12**0.5)

    def _scaled(self, raw: Expression) -> Expression:
        reach = REACH * (self.high - self.low)
        floor = self.low - reach if self.origin is None else (self.low + self.origin) / 2
        held: Expression = call("min", call("max", raw, floor), self.high + reach)
        if self.origin is not None:
            held = call("ln", call("-", held, self.origin))
        return call("/", call("-", held, self.centre), self.scale)

    def _ramp(self, value: Expression, band: int) -> Expression:
        if band + 1 >= len(self.knots):
            return Constant(0.0)
        start, end = self.knots[band : band + 2]
        return call("min", call("max", call("*", call("-", value, start), 1 / (end - start)), 0), 1)


@dataclass(frozen=True)
class DerivedInput(NumberInput):
    """A number that a rule worked out from other inputs. Only the learners see it; the status and reports do not."""

    expression: Expression = field(kw_only=True)

    @classmethod
    def of(cls, name: str, expression: Expression, table: pd.DataFrame) -> "DerivedInput":
        return cls(**vars(_number(name, cls.values_of(expression, table))), expression=expression)

    @staticmethod
    def values_of(expression: Expression, table: pd.DataFrame) -> Numbers:
        step = Define("", expression)
        (values,) = step.run({name: from_series(table[name]) for name in step.needs}, len(table))
        return np.asarray(values)

    def steps(self, feature: Feature) -> Sequence[Step]:
        return [Define(self.name, self.expression), *super().steps(feature)]


@dataclass(frozen=True)
class CategoryInput:
    """What training saw of a category: its levels and, where they are many, their target encoding."""

    name: str
    gaps: int
    levels: tuple[str, ...]  # the commonest first
    effects: tuple[tuple[float, ...], ...] = ()  # for each target, of each level that the build saw

    @property
    def key(self) -> Define:
        return Define(f"{self.name}.key", as_level(Reference(self.name)))

    def features(self, bands: bool) -> list[Feature]:
        encoded = len(self.effects[0]) if self.effects else 0
        own = (level for place, level in enumerate(self.levels) if not ONE_HOT_LEVELS // 2 <= place < encoded)
        effects = (Feature(self.name, "effect", band=target) for target in range(len(self.effects)))
        return [*(Feature(self.name, "level", level) for level in own), *effects]

    def effect(self, feature: Feature) -> dict[str, float]:
        """By level."""
        found = self.effects[feature.band] if feature.band < len(self.effects) else (0.0,)
        return dict(zip(self.levels, found, strict=False))

    def look_up(self, feature: Feature, values: "pd.Series[Any]") -> Numbers:
        """What the steps of an effect give, without testing each level in turn."""
        effect = {level_key(level): value for level, value in self.effect(feature).items()}
        return np.array([*(effect.get(level_key(level), 0) for level in values.cat.categories), 0.0])[values.cat.codes]

    def steps(self, feature: Feature) -> Sequence[Step]:
        if feature.role == "effect":
            effect = self.effect(feature)
            flags = [Feature(self.name, "level", level) for level in effect]
            total = Estimate((feature.name,), Linear(np.array([*effect.values()]), 0.0), tuple(f.name for f in flags))
            return [*(step for flag in flags for step in self.steps(flag)), total]
        key = Reference(self.key.name)
        present = call("if", call("equal", key, level_key(feature.level)), 1, 0) if feature.role == "level" else 0
        return [self.key, Define(feature.name, call("if", call("isMissing", key), feature.role == "gap", present))]


@dataclass(frozen=True)
class Preparation:
    """The preprocessing of all inputs, from which any learner's feature matrix is made."""

    inputs: Mapping[str, NumberInput | CategoryInput]
    derived: tuple[DerivedInput, ...] = ()

    @cached_property
    def sources(self) -> Mapping[str, NumberInput | CategoryInput]:
        """All that features are made of."""
        return {**self.inputs, **{one.name: one for one in self.derived}} if self.derived else self.inputs

    @classmethod
    def learn(cls, table: pd.DataFrame, names: Iterable[str], targets: Numbers | None = None) -> "Preparation":
        names = list(names)

        def learned(name: str) -> NumberInput | CategoryInput:
            if isinstance(table[name].dtype, pd.CategoricalDtype):
                return _category(name, table[name])
            return _number(name, table[name].to_numpy(), len(names))

        inputs = {name: learned(name) for name in names}
        wide = [one for one in inputs.values() if isinstance(one, CategoryInput) and len(one.levels) > ONE_HOT_LEVELS]
        others = cls({name: one for name, one in inputs.items() if one not in wide})
        return cls(inputs | {one.name: _with_effects(one, others, table, targets) for one in wide})

    def directed(self, directions: Mapping[str, int]) -> "Preparation":
        """With these directions, by input."""
        numbers = (one for name in directions if isinstance(one := self.inputs.get(name), NumberInput))
        inputs = {**self.inputs, **{one.name: replace(one, direction=directions[one.name]) for one in numbers}}
        return replace(self, inputs=inputs)

    def directions(self, features: Iterable[Feature]) -> tuple[int, ...]:
        """Of each feature. All that is made of a number rises with it, but the flag of a gap."""
        givens = ((self.sources[feature.input], feature.role) for feature in features)
        return tuple(one.direction if isinstance(one, NumberInput) and role != "gap" else 0 for one, role in givens)

    def features(self, *, bands: bool = False) -> tuple[Feature, ...]:
        return tuple(feature for given in self.sources.values() for feature in given.features(bands))

    def logarithmic_features(self) -> tuple[Feature, ...]:
        """With the logarithm of each number that has one. Those of derived inputs would add nothing."""
        wide = {name for name, one in self.inputs.items() if isinstance(one, NumberInput) and one.has_logarithm}
        features = (one for one in self.features() if one.input in self.inputs)
        return tuple(replace(one, role="log") if one.role == "value" and one.input in wide else one for one in features)

    def linear_features(self) -> tuple[Feature, ...]:
        """Numbers as they stand, neither straightened nor held at the edge of their reach."""
        return tuple(replace(one, role="raw") if one.role == "value" else one for one in self.features())

    def steps(self, features: Iterable[Feature]) -> tuple[Step, ...]:
        steps = (step for feature in features for step in self.sources[feature.input].steps(feature))
        return tuple({step.gives: step for step in steps}.values())

    def matrix(self, table: pd.DataFrame, features: Sequence[Feature], dtype: Any = np.float64) -> NDArray[Any]:
        """A column for each feature, computed by the very expressions that the exports carry."""
        matrix, places = np.empty((len(table), len(features)), dtype), defaultdict[str, dict[int, Feature]](dict)
        for place, feature in enumerate(features):
            places[feature.input][place] = feature
        for name, own in places.items():
            given = self.sources[name]
            if isinstance(given, CategoryInput):
                for place in [place for place in own if own[place].role == "effect"]:
                    matrix[:, place] = given.look_up(own.pop(place), table[name])
            read = Define(name, given.expression).needs if isinstance(given, DerivedInput) else (name,)
            columns = Program((), self.steps(own.values())).run(
                {one: from_series(table[one]) for one in read}, len(table)
            )
            for place, feature in own.items():
                matrix[:, place] = columns[feature.name]
        return matrix


def straightening_origin(values: Numbers) -> float | None:
    """For values with a long upper tail, the origin under which their logarithm is most symmetric."""
    values = values[:: len(values) // 20_000 + 1]
    if len(np.unique(values)) < 5 or _skew(values) < SKEWED:
        return None
    origins = values.min() - np.ptp(values) * np.logspace(-3, 0, 7)
    return float(min(origins, key=lambda origin: abs(_skew(np.log(values - origin)))))


def _skew(values: Numbers) -> float:
    deviations = values - values.mean()
    deviations /= np.sqrt(deviations @ deviations / len(values)) or 1
    return float((deviations * deviations) @ deviations / len(values))


def _category(name: str, series: "pd.Series[Any]") -> CategoryInput:
    counts = series.value_counts(sort=False)
    levels = sorted(counts.index[counts > 0], key=lambda level: (-counts[level], level))
    return CategoryInput(name, int(series.isna().sum()), tuple(levels))


def _with_effects(
    given: CategoryInput, others: Preparation, table: pd.DataFrame, targets: Numbers | None
) -> CategoryInput:
    if targets is None:
        return replace(given, effects=((0.0,) * len(given.levels),))
    codes = np.asarray(table[given.name].cat.set_categories(given.levels).cat.codes, np.intp)
    turns = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    rows = np.flatnonzero((codes >= 0) & (turns < EFFECT_ROWS // len(given.levels)))
    x = others.matrix(table.iloc[rows], others.features())
    found = level_effects(codes[rows], x, targets[rows, targets.shape[1] == 2 :])
    return replace(given, effects=tuple(map(tuple, found.T.tolist())))


def _number(name: str, values: Numbers, inputs: float = inf) -> NumberInput:
    known = values[~np.isnan(values)]
    gaps = len(values) - len(known)
    known = known if len(known) else np.zeros(1)
    low, high = float(known.min()), float(known.max())
    # The lowest value leads, so that it stays among those from which the origin is placed.
    origin = straightening_origin(np.append(low, known))
    straight = known if origin is None else np.log(known - origin)
    centre, scale = float(straight.mean()), float(straight.std()) if high > low else 1.0
    fewest, shared = next(bands for rows, bands in BANDS.items() if len(known) >= rows)
    bands = int(np.clip(shared / inputs, fewest, MOST_BANDS))
    knots = np.unique(((np.quantile(straight, np.linspace(0, 1, bands + 1)) - centre) / scale).round(6))
    return NumberInput(name, gaps, low, high, float(np.median(known)), origin, centre, scale, tuple(knots.tolist()))
