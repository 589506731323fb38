"""Settings that must add up. No search would hit such a limit by chance, so one of them follows from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mm2nn.analyses.optimize.space import Space
from mm2nn.ir.expressions import Call, Expression, Reference, call, evaluate, references, sum_terms


def balance(space: Space, conditions: Sequence[Expression]) -> Space:
    """Solves each linear equation of settings for one that is in no other: the finest, and then the widest."""
    ranges = {axis.name: axis for axis in space.axes if not axis.levels}
    numbers = {*ranges, *(name for name, value in space.held.items() if not isinstance(value, str))}
    numbers.update(axis.name for axis in space.axes if axis.levels and not isinstance(axis.levels[0], str))
    equations = [one for condition in conditions for one in _equations(condition) if set(references(one)) <= numbers]
    solved = {}
    for equation in equations:
        names = list(dict.fromkeys(references(equation)))
        elsewhere = {name for other in equations if other is not equation for name in references(other)}
        probes = np.vstack(
            [np.zeros(len(names)), np.eye(len(names)), np.random.default_rng(0).normal(size=(4, len(names)))]
        )
        with np.errstate(all="ignore"):
            values = np.resize(np.asarray(evaluate(equation, dict(zip(names, probes.T, strict=True)))), len(probes))
        weights = dict(zip(names, (values[1 : len(names) + 1] - values[0]).tolist(), strict=True))
        own = [ranges[name] for name in names if name in ranges and name not in elsewhere and weights[name]]
        if own and np.allclose(values, values[0] + probes @ list(weights.values())):
            last = min(reversed(own), key=lambda axis: (axis.step, axis.low - axis.high)).name
            others = [call("*", Reference(name), weight) for name, weight in weights.items() if name != last]
            solved[last] = call("/", sum_terms([*others, call("*", float(values[0]), 1)]), -weights[last])
    return replace(space, balanced=solved)


def _equations(condition: Expression) -> Iterator[Expression]:
    """Each as what must be zero."""
    match condition:
        case Call("and", parts):
            yield from (one for part in parts for one in _equations(part))
        case Call("equal", sides):
            yield call("-", *sides)
