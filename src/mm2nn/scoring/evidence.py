"""Reads what is known, such as `defect=crack` or `temp>210`, as a likelihood for each state."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from mm2nn.core.bayes import BayesNet, Node
from mm2nn.core.columns import Numbers, level_key
from mm2nn.core.faults import InputError, did_you_mean

_CONDITION = re.compile(r"\s*(\w+)\s*(<=|>=|!=|==|[=<>≤≥])\s*(\S.*?)\s*", re.DOTALL)
_SIGNS = {"==": "=", "≤": "<=", "≥": ">="}
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def likelihoods(net: BayesNet, conditions: Iterable[str]) -> dict[str, Numbers]:
    by_name = defaultdict[str, list[tuple[str, str]]](list)
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise InputError(f'"{condition}" is no condition; write NAME=VALUE or, within quotes, "NAME>NUMBER"')
        name, sign, value = parts.groups()
        if name not in net.nodes:
            hint = did_you_mean(name, net.nodes) or f"; it has {', '.join(net.nodes)}"
            raise InputError(f'the network has no variable "{name}"{hint}')
        by_name[name].append((_SIGNS.get(sign, sign), value))
    return {name: _likelihood(net.nodes[name], tests) for name, tests in by_name.items()}


def _likelihood(node: Node, tests: list[tuple[str, str]]) -> Numbers:
    likelihood = np.ones(len(node))
    for sign, value in tests:
        if sign not in _ORDERINGS:
            likelihood *= (np.arange(len(node)) == _state(node, value)) == (sign == "=")
    if bounds := [(sign, _number(node, value)) for sign, value in tests if sign in _ORDERINGS]:
        # A bound inside a band counts by the share of the band's training values that meet it.
        meeting = (
            np.all([_ORDERINGS[sign](np.array(values), bound) for sign, bound in bounds], axis=0).mean()
            for values in node.quantiles
        )
        likelihood *= [*meeting, *[0.0] * node.gaps]
    if not likelihood.any():
        asked = " and ".join(f"{node.name} {sign} {value}" for sign, value in tests)
        raise InputError(f"too few training rows have {asked}" + ("" if node.levels else f"; {_range(node)}"))
    return likelihood


def _state(node: Node, value: str) -> int:
    states = {level_key(state): place for place, state in reversed(list(enumerate(node.states)))}
    states |= dict.fromkeys(map(level_key, node.rare), len(node.levels))
    for spelling in (value, value.strip("\"'")):
        if level_key(spelling) in states:
            return states[level_key(spelling)]
    if node.levels:
        hint = did_you_mean(value, (*node.states, *node.rare)) or f"; it has {', '.join(node.states)}"
        raise InputError(f'{node.name} has no level "{value}"{hint}')
    number = _number(node, value)
    if not node.quantiles[0][0] <= number <= node.quantiles[-1][-1]:
        raise InputError(f"{value} is outside what the network knows; {_range(node)}")
    return int(np.searchsorted(node.cuts, number))


def _number(node: Node, value: str) -> float:
    if node.levels:
        raise InputError(f"{node.name} is a category, so it takes only = and !=")
    try:
        number = float(value.removesuffix(node.unit))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        unit = f", in {node.unit}" if node.unit else ""
        raise InputError(f'{node.name} takes a number with a decimal point{unit}, not "{value}"')
    return number


def _range(node: Node) -> str:
    return f"{node.name} ran from {node.quantiles[0][0]:g} to {node.quantiles[-1][-1]:g} {node.unit}".rstrip()
