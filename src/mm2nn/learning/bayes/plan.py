"""The Bayesian network as a learner. The metric has no children, so its table alone predicts it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mm2nn.ir.bayes_net import BayesNet, BayesNode
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Forest, Linear
from mm2nn.ir.program import Estimate
from mm2nn.learning.bayes.states import Place, node_of, with_quantiles
from mm2nn.learning.bayes.structure import find_closest, input_table, learn_edges
from mm2nn.learning.bayes.table import as_tree, features_of, metric_table, state_values
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows

BANDS, MOST_NODES = 4, 40
STRUCTURE_ROWS = 20_000
GRAIN = 2**24  # some readers of BIF hold probabilities in single precision; multiples of 1 / GRAIN survive that


@dataclass(frozen=True, eq=False)
class TrainedBayes(Trained):
    """A Bayesian network with its tables learned."""

    net: BayesNet

    @property
    def pooled(self) -> Mapping[str, tuple[str, ...]]:
        return {name: self.net.nodes[name].rare for name in self.net.parents[self.net.metric.name]}


@dataclass(frozen=True, eq=False)
class BayesCandidate:
    """The metric's node and its parents, before the tables are learned."""

    metric: BayesNode
    parents: tuple[BayesNode, ...]
    places: Mapping[str, Place]  # of the metric and all candidate inputs
    units: Mapping[str, str]
    held_out: Numbers
    name: str = "bayes"

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedBayes:
        net = self._net(rows, random)
        values = net.tables[self.metric.name].reshape(-1, len(self.metric)) @ state_values(self.metric, rows)
        features = features_of(self.parents)
        steps = tuple(
            Estimate(
                (f"bayes.{place}",),
                Forest((as_tree(self.parents, column),)) if features else Linear(np.zeros(0), float(column[0])),
                tuple(feature.name for feature in features),
            )
            for place, column in enumerate(values.T)
        )
        return TrainedBayes(features, steps, tuple(step.gives[0] for step in steps), net)

    def _net(self, rows: Rows, random: np.random.Generator) -> BayesNet:
        """Inputs that the prediction can do without belong in it too: a setting may act through a reading."""
        table, sample, metric = rows.table, rows.sample(STRUCTURE_ROWS, random).table, self.metric.name
        own = tuple(node.name for node in self.parents)
        others = [node_of(table[name], BANDS) for name in self.places if name not in (metric, *own)]
        others = [node for node in others if len(node) - node.gaps > 1]
        anchors = [*self.parents, self.metric]
        inputs = [*self.parents, *find_closest(others, anchors, sample, MOST_NODES - len(anchors))]
        inputs.sort(key=lambda node: self.places[node.name].turn)
        nodes = {node.name: self._described(with_quantiles(node, table)) for node in (*inputs, self.metric)}
        parents = learn_edges(nodes, self.places, {metric: own}, sample)
        tables = {}
        for name, node in nodes.items():
            family = [*(nodes[parent] for parent in parents[name]), node]
            shares = metric_table(node, family[:-1], rows, random) if name == metric else input_table(family, table)
            tables[name] = _grained(shares).reshape([len(member) for member in family])
        return BayesNet(nodes, parents, tables)

    def _described(self, node: BayesNode) -> BayesNode:
        place = self.places[node.name]
        return replace(node, unit=self.units.get(node.name) or "", process=place.process, setting=place.setting)


def _grained(shares: Numbers) -> Numbers:
    """Each row sums to exactly 1, and nothing is impossible."""
    grains = np.maximum(np.round(shares * GRAIN), 1)
    grains[np.arange(len(grains)), grains.argmax(axis=1)] += GRAIN - grains.sum(axis=1)
    exact: Numbers = grains / GRAIN
    return exact
