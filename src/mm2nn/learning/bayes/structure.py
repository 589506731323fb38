"""Learns how the inputs depend on each other, among the edges that the flows allow."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod

import numpy as np
import pandas as pd
from scipy.special import gammaln

from mm2nn.ir.bayes_net import BayesNode, cliques
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.bayes.states import Place, cells_of, states_of

MOST_PARENTS, MOST_ENTRIES = 4, 2_000
LARGEST_CLIQUE = 500_000  # cells; this keeps exact answers quick
PRIOR_ROWS = 1.0  # in each row of a table
CONVINCING = 3.0  # the logarithm of the odds for an edge


def find_closest(
    others: Sequence[BayesNode], anchors: Sequence[BayesNode], table: pd.DataFrame, count: int
) -> list[BayesNode]:
    """Those that tell most about any of the anchors."""
    from sklearn.metrics import mutual_info_score

    if len(others) <= count:
        return list(others)
    known = [states_of(anchor, table) for anchor in anchors]
    told = [max(mutual_info_score(states_of(node, table), one) for one in known) for node in others]
    return [others[place] for place in np.argsort(-np.array(told), kind="stable")[:count]]


def learn_edges(
    nodes: Mapping[str, BayesNode],
    places: Mapping[str, Place],
    fixed: Mapping[str, tuple[str, ...]],
    table: pd.DataFrame,
) -> dict[str, tuple[str, ...]]:
    """Adds the edge that makes the rows likeliest, for as long as one convinces. Nodes in `fixed` get no more."""
    states = {name: states_of(node, table) for name, node in nodes.items()}
    sizes = {name: len(node) for name, node in nodes.items()}

    @cache
    def evidence(*family: str) -> float:
        shape = [sizes[name] for name in family]
        if prod(shape) > MOST_ENTRIES:
            return -np.inf
        cells = np.ravel_multi_index([states[name] for name in family], shape)
        counts = np.bincount(cells, minlength=prod(shape)).reshape(-1, shape[-1])
        prior = _prior(counts)
        by_row = gammaln(PRIOR_ROWS) - gammaln(PRIOR_ROWS + counts.sum(axis=1))
        return float(by_row.sum() + (gammaln(counts + prior) - gammaln(prior)).sum())

    def gain(edge: tuple[str, str]) -> float:
        own = parents[edge[1]]
        return evidence(*own, *edge) - evidence(*own, edge[1]) if len(own) < MOST_PARENTS else -np.inf

    parents = {name: fixed.get(name, ()) for name in nodes}
    free = [name for name in nodes if name not in fixed]
    allowed = [(source, target) for target in free for source in free if places[target].follows(places[source])]
    while allowed and gain(edge := max(allowed, key=gain)) > CONVINCING:
        allowed.remove(edge)
        tried = parents | {edge[1]: (*parents[edge[1]], edge[0])}
        if all(prod(sizes[name] for name in clique) <= LARGEST_CLIQUE for clique in cliques(tried, sizes)):
            parents = tried
    return parents


def input_table(family: Sequence[BayesNode], table: pd.DataFrame) -> Numbers:
    """For the last node, given the others. A sparse row leans on the node's overall shares."""
    counts = np.bincount(cells_of(family, table), minlength=prod(map(len, family))).reshape(-1, len(family[-1]))
    shares: Numbers = (counts + _prior(counts)) / (counts.sum(axis=1, keepdims=True) + PRIOR_ROWS)
    return shares


def _prior(counts: Indices) -> Numbers:
    overall = counts.sum(axis=0) + 0.5
    prior: Numbers = PRIOR_ROWS * overall / overall.sum()
    return prior
