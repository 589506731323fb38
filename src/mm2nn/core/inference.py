"""Exact inference: the nodes are summed out one by one, and a pass back gives every node's posterior."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from mm2nn.core.bayes import BayesNet
from mm2nn.core.columns import Numbers

Factor: TypeAlias = tuple[tuple[str, ...], Numbers]


def cliques(parents: Mapping[str, Sequence[str]], sizes: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    """Each node in its turn to be summed out, followed by those that it is then tied to."""
    tied = {name: {name} for name in parents}
    for name, own in parents.items():
        for member in (name, *own):
            tied[member].update((name, *own))
    while tied:
        name = min(tied, key=lambda one: prod(sizes[member] for member in tied[one]))
        others = tied.pop(name) - {name}
        for other in others:
            tied[other] = (tied[other] | others) - {name}
        yield (name, *sorted(others))


def posteriors(net: BayesNet, evidence: Mapping[str, Numbers]) -> tuple[float, dict[str, Numbers]]:
    """The chance of the evidence, which is a likelihood for each state of some nodes, and each node given it."""
    factors: list[Factor] = [
        ((*net.parents[name], name), table * evidence.get(name, 1.0)) for name, table in net.tables.items()
    ]
    conditionals: list[Factor] = []
    for clique in cliques(net.parents, {name: len(node) for name, node in net.nodes.items()}):
        joint = np.ones([len(net.nodes[name]) for name in clique])
        for factor in factors:
            if clique[0] in factor[0]:
                joint *= _along(clique, factor)
        message = joint.sum(axis=0)
        factors = [*(factor for factor in factors if clique[0] not in factor[0]), (clique[1:], message)]
        conditionals.append((clique, joint / np.where(message > 0, message, 1)))

    beliefs: list[Factor] = [((), np.ones(()))]
    for clique, conditional in reversed(conditionals):
        wider = next(belief for belief in beliefs if set(clique[1:]) <= set(belief[0]))
        beliefs.append((clique, conditional * _along(clique[1:], wider)))
    found = {belief[0][0]: _along(belief[0][:1], belief) for belief in beliefs[1:]}
    return prod(float(values) for _, values in factors), {name: found[name] for name in net.nodes}


def _along(axes: tuple[str, ...], factor: Factor) -> Numbers:
    """Summed over its other axes, and shaped to broadcast along these."""
    names, values = factor
    kept = [names.index(name) for name in axes if name in names]
    summed: Numbers = values.sum(axis=tuple(set(range(len(names))) - set(kept)), keepdims=True)
    summed = np.moveaxis(summed, kept, range(len(kept)))
    return summed.reshape([values.shape[names.index(name)] if name in names else 1 for name in axes])
