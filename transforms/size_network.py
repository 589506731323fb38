"""Fixes the network's layers and weight penalty: as the model says, or by a contest on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.common.text import counted, listed
from mm2nn.learning.network.plan import NetworkCandidate, tune
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import suits_marquardt
from mm2nn.learning.target import TargetScale
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "size_network"
WIDE = 10
DEEP, DEEP_FOR_MANY_ROWS, MANY_ROWS = (32, 32), (64, 32), 2_500
BANDS_FROM_ROWS, MOST_BANDED_CELLS = 200, 1e8
COMMITTEE, COMMITTEE_EDGES = 8, 20_000
WORTH_MORE_NEURONS = 0.99
IN_A_BLEND = 2
PILED_UP = 0.2  # of the rows, at a bound of the metric
MOST_DISTILLED_ROWS, MOST_DISTILLED_FEATURES = 20_000, 100


def size_network(state: SearchState) -> SearchState:
    """Offers the network whose layers and weight decay do best on held-out rows."""
    task, random = state.task, state.random(RULE)
    if task.members:
        plan = tune(
            task.members[0], state.trial, state.preparation, random, logarithmic=task.logarithmic, penalty=task.penalty
        )
        return _chosen(state, replace(plan, members=task.members), [plan], "as the network model has it")

    first, *others = _structures(state)
    tried = [tune(first, state.trial, state.preparation, random)]
    if TargetScale.learn(state.rows, logarithmic=True).origin is not None:
        tried.append(tune(first, state.trial, state.preparation, random, logarithmic=True))
    best = min(tried, key=lambda plan: plan.error)
    for structure in others:
        start = min(max(tried[-1].penalty, 1 / 4), 4)
        tried.append(tune(structure, state.trial, state.preparation, random, logarithmic=best.logarithmic, start=start))
        if tried[-1].error < WORTH_MORE_NEURONS * best.error:
            best = tried[-1]

    if task.most_weights is not None:
        return _chosen(state, best, tried, "the design that did best within the weights allowed")
    if task.hidden is not None:
        return _chosen(state, best, tried, "as voted" if task.hidden == "vote" else "as the model says")
    size = min(max(COMMITTEE_EDGES // len(best.members[0].present), 2), COMMITTEE)
    why = "the design that did best in trials"
    if best.members[0].hidden != (state.voted,):
        why = f"which did better in trials than {suggested(state)}"
    return _chosen(state, best.committee(size), tried, why)


def offer_network(state: SearchState) -> SearchState:
    """For a blend, in which other learners make up for its faults: one design, with no contest."""
    if not can_be_distilled(state):
        return size_network(state)
    structure = _deep_structure(state)
    logarithmic = TargetScale.learn(state.rows, logarithmic=True).origin is not None
    plan = tune(structure, state.trial, state.preparation, state.random(RULE), logarithmic=logarithmic, penalty=1.0)
    return _chosen(state, plan.committee(IN_A_BLEND), [plan], "the usual size in a blend")


def can_be_distilled(state: SearchState) -> bool:
    """With very many rows a network needs no teacher, unless they are in time: it would then learn what passes.

    One that must reach a bound exactly is best without. So is one for a design that no polynomial follows: a few
    neurons find an oblique ridge that the teachers blur.
    """
    task, rows = state.task, state.rows
    if task.design and task.family == "network":
        return False
    if task.metric.levels or task.members or task.hidden is not None:
        return task.is_distilled and not task.metric.levels
    if len(rows) > MOST_DISTILLED_ROWS and rows.order is None:
        return False
    is_narrow = len(state.preparation.features()) <= MOST_DISTILLED_FEATURES
    return is_narrow and bool(np.mean(rows.censoring.is_censored(rows.targets, rows.targets)) < PILED_UP)


def structures_within(state: SearchState, weights: int) -> Iterator[Structure]:
    """The widest smooth network that has no more weights, or else the smallest; and the widest of two layers."""
    features = state.preparation.features()
    smooth = [state.structure(features, (width,), "tanh") for width in range(1, 2 * WIDE + 1)]
    yield [smooth[0], *(one for one in smooth if len(one.present) <= weights)][-1]
    deep = (
        state.structure(features, (width, width // 2), "rectifier") for width in range(8, DEEP_FOR_MANY_ROWS[0] + 1)
    )
    yield from [one for one in deep if len(one.present) <= weights][-1:]


def _deep_structure(state: SearchState, *, bands: bool = False) -> Structure:
    hidden = DEEP_FOR_MANY_ROWS if len(state.rows) >= MANY_ROWS else DEEP
    return state.structure(state.preparation.features(bands=bands), hidden, "rectifier")


def _structures(state: SearchState) -> Iterator[Structure]:
    """From small to large."""
    plain, banded = state.preparation.features(), state.preparation.features(bands=True)
    rows, hidden = len(state.rows), state.task.hidden
    if state.task.most_weights is not None:
        yield from structures_within(state, state.task.most_weights)
        return
    yield state.structure(plain, hidden if isinstance(hidden, tuple) else (state.voted,), "tanh")
    if hidden is not None:
        return
    wide = state.structure(plain, (WIDE,), "tanh")
    if state.voted < WIDE and suits_marquardt(wide, rows):
        yield wide
    yield _deep_structure(state)
    if len(banded) > len(plain) and rows >= BANDS_FROM_ROWS and rows * len(banded) <= MOST_BANDED_CELLS:
        yield _deep_structure(state, bands=True)


def suggested(state: SearchState) -> str:
    """The vote, for a line that says why the network has another size."""
    return f"the {counted(state.voted, 'neuron')} that rules of thumb suggest"


def settled(state: SearchState, best: NetworkCandidate, why: str, table: tuple[tuple[str, ...], ...]) -> SearchState:
    """Offers these networks, and says so."""
    if state.task.trainer == "keras":
        best, why = replace(best, keras=True), f"{why}; trained by Keras, after trials with the built-in trainer"
    count = "one network" if len(best.members) == 1 else f"the average of {len(best.members)} networks"
    hidden = best.members[0].hidden
    layers = f"{len(hidden)} layers of {listed(map(str, hidden))}" if hidden[1:] else str(sum(hidden) or "no")
    text = f"{count} with {layers} hidden neuron{'s' * (layers != '1')}, {why}"
    return state.planning(best, Decision(RULE, text, table=table))


def _chosen(state: SearchState, best: NetworkCandidate, tried: list[NetworkCandidate], why: str) -> SearchState:
    table = [
        (_described(plan), f"{plan.penalty:.3g}", f"{plan.error:.4g}", "yes" * (_described(plan) == _described(best)))
        for plan in tried
    ]
    headings = ("hidden neurons", "penalty on large weights", "held-out error", "chosen")
    return settled(state, best, why, (headings, *table))


def _described(plan: NetworkCandidate) -> str:
    structure = plan.members[0]
    traits = [
        *dict.fromkeys(structure.activations[:-1]),
        *["banded inputs"] * any(feature.role == "band" for feature in structure.features),
        *["logarithm of the metric"] * plan.logarithmic,
    ]
    return (", ".join(map(str, structure.hidden)) or "none") + (f" ({', '.join(traits)})" if traits else "")
