"""Fixes the metric's parents in the Bayesian network, and their bands, by a contest on held-out rows."""

from math import prod

import numpy as np

from mm2nn.ir.bayes_net import BayesNode
from mm2nn.ir.columns import Numbers
from mm2nn.learning.bayes.cuts import grow_parents
from mm2nn.learning.bayes.plan import BayesCandidate
from mm2nn.learning.bayes.states import Place, cells_of, node_of
from mm2nn.learning.bayes.table import metric_table, state_values
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "shape_bayes"
STEPS = (1, 2, 4, 7, 12, 20, 40)
METRIC_BANDS = 10
MOST_CELLS, MOST_ENTRIES = 4_096, 32_768
WORTH_MORE_CELLS = 0.995


def shape_bayes(state: SearchState) -> SearchState:
    """Offers the Bayesian network whose table predicts the metric best."""
    task, random = state.task, state.random(RULE)
    name, levels = task.metric.name, task.metric.levels
    metric = BayesNode(name, levels=levels) if levels else node_of(state.rows.table[name], METRIC_BANDS)
    most_cells = min(MOST_CELLS, MOST_ENTRIES // len(metric))

    held_out = _held_out(state, metric, most_cells, random)
    errors = {steps: state.trial.error(predictions) for steps, predictions in held_out.items()}
    best = next(steps for steps in STEPS if WORTH_MORE_CELLS * errors[steps] <= min(errors.values()))
    history = grow_parents(state.rows, state.inputs, STEPS[-1], most_cells, random)
    parents = history[: best + 1][-1]

    places = {one: task.places.get(one, Place(rank=rank)) for rank, one in enumerate((*task.inputs, name))}
    needed = {*task.keep, *(node.name for node in parents)}
    reason = f"the table of {name} gains too little from it"
    state = state.without({one: reason for one in state.inputs if one not in needed}, RULE)
    shape = " × ".join(f"{node.name} ({len(node)})" for node in parents) or "nothing"
    table = [(str(steps), f"{prod(map(len, history[: steps + 1][-1])):,}", f"{errors[steps]:.4g}") for steps in STEPS]
    text = f"a table of {name} by the states of {shape}, the smallest that did well on held-out rows"
    decision = Decision(RULE, text, table=(("splits", "cells", "held-out error"), *table))
    return state.planning(BayesCandidate(metric, parents, places, task.units, held_out[best]), decision)


def _held_out(
    state: SearchState, metric: BayesNode, most_cells: int, random: np.random.Generator
) -> dict[int, Numbers]:
    parts: dict[int, list[Numbers]] = {steps: [] for steps in STEPS}
    for split in state.trial.splits:
        training, test = state.trial.rows.take(split.train), state.trial.rows.table.iloc[split.test]
        inputs = tuple(name for name in state.inputs if training.table[name].notna().any())
        history = grow_parents(training, inputs, STEPS[-1], most_cells, random) if inputs else [()]
        predictions: dict[tuple[BayesNode, ...], Numbers] = {}
        for steps, found in parts.items():
            if (parents := history[: steps + 1][-1]) not in predictions:
                values = metric_table(metric, parents, training, random) @ state_values(metric, training)
                predictions[parents] = values[cells_of(parents, test)]
            found.append(predictions[parents])
    return {steps: np.concatenate(found) for steps, found in parts.items()}
