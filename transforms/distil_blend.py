"""Distillation: the smallest network that can copy the blend of all learners takes its place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.learning.lessons import lessons_from
from mm2nn.learning.network.plan import NetworkCandidate
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import suits_marquardt, train
from mm2nn.learning.plan import Candidate
from mm2nn.learning.rows import Rows
from mm2nn.learning.target import TargetScale
from mm2nn.transforms.search_state import Rule, SearchState
from mm2nn.transforms.size_network import (
    BANDS_FROM_ROWS,
    DEEP,
    DEEP_FOR_MANY_ROWS,
    can_be_distilled,
    settled,
    structures_within,
    suggested,
)

RULE = "distil_blend"
FAITHFUL = 0.15  # times the blend's own error; that adds a hundredth to it
TRIAL_LESSONS = 800
CLOSE = 2.0  # times it, in a brief trial of a wider network for a precise blend
PRECISE = 0.12  # a blend's error, in the metric's spread, under which rectifiers are too coarse to copy it
SMOOTH, SMOOTH_WEIGHTS = 20, 200
LEAST_PENALTY = 1e-4  # above that, it is the blend's squared error, in the metric's spread


def distil_blend(find_blend: Rule, otherwise: Rule) -> Rule:
    """Of the teachers' trace, only the leaderboard stays."""

    def distilled(state: SearchState) -> SearchState:
        if not can_be_distilled(state):
            return otherwise(state)
        blended = find_blend(state)
        board = blended.trace[-1]
        if state.directions:
            board = replace(
                board, text=f"{board.text}; teachers need not obey the directions, so their errors may be lower"
            )
        return _taught(state.noting(board), blended.plans[-1])

    return distilled


def _taught(state: SearchState, teacher: Candidate) -> SearchState:
    """Offers a network that learns from the teacher's answers, for the rows and for settings around them."""
    task, random = state.task, state.random(RULE)
    lessons = lessons_from(teacher.train(state.rows, state.preparation, random), state.rows, state.preparation, random)
    error = state.trial.error(teacher.held_out)
    noise = error / float(state.rows.targets.std() or 1)
    penalty = task.penalty or float(f"{max(noise**2, LEAST_PENALTY):.3g}")
    logarithmic = (
        task.logarithmic if task.members else TargetScale.learn(state.rows, logarithmic=True).origin is not None
    )
    pupil = NetworkCandidate(task.members, logarithmic, penalty, teacher.held_out, error, lessons=lessons)
    if task.members:
        return settled(state, pupil, "as the network model has it, and taught by that blend", ())

    tried = dict[tuple[int, ...], float]()

    def departure(structure: Structure) -> float:
        return tried.setdefault(structure.hidden, _departure(state, replace(pupil, members=(structure,)), lessons))

    if task.most_weights is not None:
        structure = min(structures_within(state, task.most_weights), key=departure)
    else:
        faithful = (one for one, leeway in _smooth_structures(state, noise) if departure(one) <= leeway * error)
        structure = next(faithful, None) or _deep_structure(state)
    table = [(", ".join(map(str, hidden)), f"{found:.4g}") for hidden, found in tried.items()]
    headings = "hidden neurons tried", f"departure from the blend, whose held-out error is {error:.4g}"
    why = "taught by that blend"
    if task.most_weights is None and (state.voted,) in tried and structure.hidden != (state.voted,):
        why += f"; {suggested(state)} could not copy it closely"
    return settled(state, replace(pupil, members=(structure,)), why, (headings, *table) if table else ())


def _smooth_structures(state: SearchState, noise: float) -> Iterator[tuple[Structure, float]]:
    """From small to large, each with how far it may depart from the blend."""
    features = state.preparation.features()
    wide = min(SMOOTH_WEIGHTS // (len(features) + 2), SMOOTH)
    widths = {state.voted: FAITHFUL} | ({wide: CLOSE} if noise < PRECISE and wide > state.voted else {})
    for width, leeway in widths.items():
        if suits_marquardt(structure := state.structure(features, (width,), "tanh"), TRIAL_LESSONS):
            yield structure, leeway


def _deep_structure(state: SearchState) -> Structure:
    is_detailed = len(state.rows) >= BANDS_FROM_ROWS
    features = state.preparation.features(bands=is_detailed)
    return state.structure(features, DEEP_FOR_MANY_ROWS if is_detailed else DEEP, "rectifier")


def _departure(state: SearchState, pupil: NetworkCandidate, lessons: Rows) -> float:
    """On lessons that it was not taught."""
    (structure,), sample = pupil.members, lessons.take(np.arange(2 * TRIAL_LESSONS))
    scale, taught = TargetScale.learn(sample, logarithmic=pupil.logarithmic), np.arange(TRIAL_LESSONS)
    x, y = state.preparation.matrix(sample.table, structure.features, np.float32), scale.encode(sample.targets)
    (network,) = train(structure, x[taught], y[taught], [taught], pupil.penalty / 4, state.random(RULE), thorough=False)
    misses = scale.decode(network(x[TRIAL_LESSONS:])) - sample.targets[TRIAL_LESSONS:]
    return float(np.sqrt(np.mean(misses**2)))
