"""A discrete Bayesian network over a model's variables."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mm2nn.core.columns import Numbers
from mm2nn.core.expressions import claim_name


@dataclass(frozen=True)
class Node:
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
        ends = [written(cut) for cut in self.cuts]
        if not ends:
            return ["not empty"]
        return [f"≤ {ends[0]}", *(f"> {low} to {high}" for low, high in pairwise(ends)), f"> {ends[-1]}"]


@dataclass(frozen=True, eq=False)
class BayesNet:
    nodes: Mapping[str, Node]  # each after its parents; the metric is last
    parents: Mapping[str, tuple[str, ...]]
    tables: Mapping[str, Numbers]  # an axis for each parent, then one for the node

    @property
    def metric(self) -> Node:
        return list(self.nodes.values())[-1]

    def to_json(self) -> bytes:
        entries = [
            {"node": asdict(node), "parents": self.parents[name], "table": self.tables[name].tolist()}
            for name, node in self.nodes.items()
        ]
        return json.dumps(entries, ensure_ascii=False).encode()

    @classmethod
    def from_json(cls, document: bytes) -> "BayesNet":
        nodes, parents, tables = dict[str, Node](), {}, {}
        for entry in json.loads(document):
            node = Node(**{key: _frozen(value) for key, value in entry["node"].items()})
            parents[node.name] = tuple(entry["parents"])
            shape = [*(len(nodes[parent]) for parent in entry["parents"]), len(node)]
            nodes[node.name], tables[node.name] = node, np.array(entry["table"], np.float64).reshape(shape)
        return cls(nodes, parents, tables)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def written(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
