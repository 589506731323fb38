"""Turns variables into nodes, in the order of the flows, and their values into states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.bayes_net import BayesNode
from mm2nn.ir.columns import Indices, Numbers

MOST_LEVELS = 24
QUANTILES = 41


@dataclass(frozen=True)
class Place:
    """Where a variable stands in the line, which settles the direction of its edges."""

    process: str = ""
    upstream: frozenset[str] = frozenset()  # processes
    rank: int = 0  # in its process
    setting: bool = True

    def follows(self, other: "Place") -> bool:
        return other.rank < self.rank if other.process == self.process else other.process in self.upstream

    @property
    def turn(self) -> tuple[int, str, int]:
        """Sorts a place after all that it follows."""
        return len(self.upstream), self.process, self.rank


def node_of(values: "pd.Series[Any]", bands: int) -> BayesNode:
    """Bands hold about equal shares of the rows."""
    name, gaps = str(values.name), bool(values.isna().any())
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return BayesNode(name, cuts=_cuts(values.dropna().to_numpy(), bands), gaps=gaps)
    counts = values.value_counts(sort=False)
    levels = sorted(counts.index[counts > 0], key=lambda level: (-counts[level], level))
    return BayesNode(name, levels=tuple(sorted(levels[:MOST_LEVELS])), rare=tuple(levels[MOST_LEVELS:]), gaps=gaps)


def states_of(node: BayesNode, table: pd.DataFrame) -> Indices:
    """The node's state in each row."""
    values = table[node.name]
    if node.levels:
        places = pd.Index(node.levels).get_indexer(values.cat.categories)  # type: ignore[no-untyped-call,unused-ignore]
        states = np.where(places < 0, len(node.levels) if node.rare else 0, places)[values.cat.codes]
    else:
        states = np.searchsorted(node.cuts, values.to_numpy())
    return np.where(values.isna(), len(node) - 1, states).astype(np.intp)


def cells_of(nodes: Iterable[BayesNode], table: pd.DataFrame) -> Indices:
    """Each row's place in a table that has an axis for each node."""
    cells = np.zeros(len(table), np.intp)
    for node in nodes:
        cells = cells * len(node) + states_of(node, table)
    return cells


def with_quantiles(node: BayesNode, table: pd.DataFrame) -> BayesNode:
    """The node, with the quantiles of the values within each of its bands."""
    if node.levels:
        return node
    values, states = table[node.name].to_numpy(), states_of(node, table)
    shares = np.linspace(0, 1, QUANTILES)
    bands = (values[states == band] for band in range(len(node.cuts) + 1))
    edges = (*node.cuts, *node.cuts[-1:]) or (0.0,)
    found = (
        np.quantile(band, shares, method="nearest").tolist() if len(band) else [edge]
        for band, edge in zip(bands, edges, strict=True)
    )
    return replace(node, quantiles=tuple(map(tuple, found)))


def _cuts(known: Numbers, bands: int) -> tuple[float, ...]:
    values, counts = np.unique(known, return_counts=True)
    below = np.cumsum(counts)[:-1] / len(known)
    windows = [(place, place) for place in range(len(below))] if len(values) <= bands else []
    for band in range(1, bands) if len(values) > bands else ():
        first, last = (int(np.abs(below - (band + slack) / bands).argmin()) for slack in (-0.3, 0.3))
        windows.append((first, last))
    cuts = [_roundest(float(values[first]), float(values[last + 1])) for first, last in windows]
    return tuple(sorted({int(np.searchsorted(values, cut, "right")): cut for cut in cuts}.values()))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but short of, `high`."""
    coarsest = -floor(log10(max(abs(low), abs(high)))) - 1
    rounded = (round((low + high) / 2, digits) for digits in range(coarsest, coarsest + 17))
    return next((number for number in rounded if low <= number < high), low)
