"""Products of powers of inputs, such as length / feed, found by forward selection and guided by their units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product

import numpy as np

from mm2nn.common.units import ANGLE, TURN, Unit
from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.learning.cross_validation import cross_predict
from mm2nn.learning.preparation import NumberInput, Preparation
from mm2nn.learning.rows import Rows
from mm2nn.learning.surface import ridge

MOST_FACTORS, MOST_FOUND = 8, 3
WORTH_IT, LUCKY_GAIN = 0.1, 8  # of the held-out error; the latter over the rows
UNIT_BONUS = 1.1  # on what a candidate explains, if its unit is that of a known quantity
EACH_FACTOR = 0.8  # likewise, so that the simpler one is preferred
NOTABLE_POWER = 0.1  # of the spread of the power law's logarithm
FARTHEST = 100  # times beyond its training range, a factor is held: a ratio stays finite
# Exponents of length, mass and time. Angles and turns count as numbers.
QUANTITIES = {
    *((0, 0, 0), (0, 0, 1), (0, 1, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0)),  # number, time, mass, length, area, volume
    *((0, 0, -1), (1, 0, -1), (3, 0, -1), (0, 1, -1), (-3, 1, 0)),  # rate, speed, flows of volume and mass, density
    *((1, 1, -2), (-1, 1, -2), (2, 1, -2), (2, 1, -3), (2, 0, -2)),  # force, pressure, energy, power, energy per mass
}
BASES = "[length]", "[mass]", "[time]"


@dataclass(frozen=True)
class Monomial:
    """Inputs, each with its exponent."""

    powers: tuple[tuple[str, float], ...]

    @property
    def is_plain(self) -> bool:
        return all(abs(power) == 1 for _, power in self.powers)

    @property
    def name(self) -> str:
        return self.formula.replace(" * ", "_times_").replace(" / ", "_per_") if self.is_plain else "power_law"

    @property
    def formula(self) -> str:
        """As the language would write it."""
        terms = (
            f" {'*' if power > 0 else '/'} {name}" + f" ^ {abs(power):g}" * (abs(power) != 1)
            for name, power in sorted(self.powers, key=lambda pair: pair[1] < 0)
        )
        return ("1" + "".join(terms)).removeprefix("1 * ")

    def expression(self, inputs: Mapping[str, NumberInput]) -> Expression:
        """It is never a gap, whatever the inputs."""

        def factor(given: NumberInput, power: float) -> Expression:
            value = Reference(given.name)
            held = call("min", call("max", value, given.low / FARTHEST), given.high * FARTHEST)
            filled = call("if", call("isMissing", value), given.fill, held)
            return filled if power == 1 else call("/", 1, filled) if power == -1 else call("pow", filled, power)

        return reduce(lambda a, b: call("*", a, b), (factor(inputs[name], power) for name, power in self.powers))


def find_monomials(
    rows: Rows,
    preparation: Preparation,
    factors: Mapping[str, NumberInput],
    units: Mapping[str, Unit],
    random: np.random.Generator,
) -> Iterator[tuple[Monomial, float]]:
    """Each with the share that it takes off the held-out error of a ridge regression on features and squares."""
    x, y, splits = preparation.matrix(rows.table, preparation.features()), rows.targets, rows.folds(4, random)
    logarithms = {name: np.log(rows.table[name].fillna(one.fill).to_numpy()) for name, one in factors.items()}
    others = x[:, [feature.input not in factors for feature in preparation.features()]]
    x = np.hstack([x, x[:, ((x != 0) & (x != 1)).any(axis=0)] ** 2])

    def values(monomial: Monomial) -> Numbers:
        found = np.exp(sum(power * (logarithms[name] - logarithms[name].mean()) for name, power in monomial.powers))
        return np.asarray((found - found.mean()) / (found.std() or 1))

    def error(x: Numbers) -> float:
        held_out = cross_predict(lambda split: ridge(x[split.train], y[split.train])(x[split.test]), splits)
        return float(np.linalg.norm(held_out - y))

    centred = y - y.mean(axis=0)
    leads = {name: np.abs((one - one.mean()) @ centred).max() / (one.std() or 1) for name, one in logarithms.items()}
    plain = dict(_plain_monomials(sorted(leads, key=lambda name: -leads[name])[:MOST_FACTORS], units, rows.metric.name))
    columns = np.column_stack([*map(values, plain)])
    bonus = np.array([UNIT_BONUS**is_known * EACH_FACTOR ** len(one.powers) for one, is_known in plain.items()])
    before, needed = error(x), WORTH_IT + LUCKY_GAIN / len(rows)

    def candidates() -> Iterator[Monomial]:
        for _ in range(MOST_FOUND):
            width = x.shape[1]
            news, misses = (one - ridge(x, one, penalty=1e-3)(x) for one in (columns, y))
            explained = ((news.T @ misses) ** 2).sum(axis=1) / ((news**2).sum(axis=0) + 1e-6 * len(y))
            yield list(plain)[int(np.argmax(explained * bonus))]
            if x.shape[1] == width:
                break
        if y.shape[1] == 1 and y.min() > 0 and len((law := _power_law(logarithms, others, y)).powers) > 1:
            yield law

    for monomial in candidates():
        wider = np.column_stack([x, values(monomial)])
        if (after := error(wider)) < (1 - needed) * before and before > 1e-6 * np.linalg.norm(centred):
            yield monomial, 1 - after / before
            x, before = wider, after


def _plain_monomials(names: list[str], units: Mapping[str, Unit], metric: str) -> Iterator[tuple[Monomial, bool]]:
    """Of two inputs; and of three, if that gives a known quantity or the metric's. Each with whether it does."""
    for count in (2, 3):
        for own, powers in product(combinations(names, count), product((1, -1), repeat=count)):
            monomial = Monomial(tuple(zip(own, powers, strict=True)))
            is_quantity = units.keys() >= set(own) and _is_quantity(monomial, units, metric)
            if max(powers) > 0 and (is_quantity or count == 2):
                yield monomial, is_quantity


def _is_quantity(monomial: Monomial, units: Mapping[str, Unit], metric: str) -> bool:
    bare = (Unit(dimensions=units[name].dimensions) ** power for name, power in monomial.powers)
    dimensions = reduce(Unit.__mul__, bare).dimensions
    powers = {name: power for name, power in dimensions if name not in (ANGLE, TURN)}
    is_known = tuple(powers.pop(base, 0) for base in BASES) in QUANTITIES and not powers
    return is_known or (metric in units and dimensions == units[metric].dimensions)


def _power_law(logarithms: Mapping[str, Numbers], others: Numbers, y: Numbers) -> Monomial:
    """By regression in logarithms, beside the other features. Inputs that hardly count are left out."""
    x = np.column_stack([*logarithms.values()])
    spreads = x.std(axis=0) + 1e-12
    weights = ridge(np.hstack([x / spreads, others]), np.log(y)).weights[: len(spreads), 0]
    powers = np.where(np.abs(weights) > NOTABLE_POWER * np.linalg.norm(weights), (weights / spreads).round(2), 0)
    return Monomial(
        tuple((name, power) for name, power in zip(logarithms, powers.clip(-6, 6).tolist(), strict=True) if power)
    )
