"""A discrete Bayesian network over a model's variables, and exact inference in it by variable elimination."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from math import prod
from typing import Any, TypeAlias

import numpy as np

from mm2nn.common.text import spell_number
from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import claim_name

Factor: TypeAlias = tuple[tuple[str, ...], Numbers]


@dataclass(frozen=True)
class BayesNode:
    """A variable's states: its bands or levels, then one for all rare levels, then one for a gap."""

    name: str
    unit: str = ""
    process: str = ""
    setting: bool = False  # rather than something measured or derived
    cuts: tuple[float, ...] = ()  # a band holds its upper end
    quantiles: tuple[tuple[float, ...], ...] = ()  # of the training values, in each band
    levels: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()
    gaps: bool = False

    @property
    def states(self) -> tuple[str, ...]:
        taken = set(self.levels)
        extras = ["(other)"] * bool(self.rare) + ["(empty)"] * self.gaps
        return (*(self.levels or self._bands()), *(claim_name(extra, taken) for extra in extras))

    def __len__(self) -> int:
        return (len(self.levels) or len(self.cuts) + 1) + bool(self.rare) + self.gaps

    def label(self, state: int) -> str:
        is_band = not self.levels and state <= len(self.cuts)
        return f"{self.states[state]} {self.unit if is_band else ''}".rstrip()

    def _bands(self) -> list[str]:
        ends = [spell_number(cut) for cut in self.cuts]
        if not ends:
            return ["not empty"]
        return [f"≤ {ends[0]}", *(f"> {low} to {high}" for low, high in pairwise(ends)), f"> {ends[-1]}"]


@dataclass(frozen=True, eq=False)
class BayesNet:
    """A discrete Bayesian network: its nodes, their parents and their conditional probability tables."""

    nodes: Mapping[str, BayesNode]  # each after its parents; the metric is last
    parents: Mapping[str, tuple[str, ...]]
    tables: Mapping[str, Numbers]  # an axis for each parent, then one for the node

    @property
    def metric(self) -> BayesNode:
        return list(self.nodes.values())[-1]

    def to_json(self) -> bytes:
        entries = [
            {"node": asdict(node), "parents": self.parents[name], "table": self.tables[name].tolist()}
            for name, node in self.nodes.items()
        ]
        return json.dumps(entries, ensure_ascii=False).encode()

    @classmethod
    def from_json(cls, document: bytes) -> "BayesNet":
        nodes, parents, tables = dict[str, BayesNode](), {}, {}
        for entry in json.loads(document):
            node = BayesNode(**{key: _to_tuples(value) for key, value in entry["node"].items()})
            parents[node.name] = tuple(entry["parents"])
            shape = [*(len(nodes[parent]) for parent in entry["parents"]), len(node)]
            nodes[node.name], tables[node.name] = node, np.array(entry["table"], np.float64).reshape(shape)
        return cls(nodes, parents, tables)


def _to_tuples(value: Any) -> Any:
    return tuple(map(_to_tuples, value)) if isinstance(value, list) else value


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
