"""Picks the trainer and the effort that suit a network's size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.estimators import Network
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.adam import adam, batch_size, can_turn
from mm2nn.learning.network.marquardt import marquardt
from mm2nn.learning.network.structure import Structure

MARQUARDT_WEIGHTS = 300
MARQUARDT_WORK = 4e8  # rows × weights², the cost of a step
PUPIL_ROWS, PUPIL_STEPS, PUPIL_BATCH = 2_000, 50, 256
SMALL_BATCHES_BELOW = 2_000  # rows of the teacher
SELDOM_STUCK = 12  # hidden neurons, from which a second start gains nothing
ON_AXES = 0.4  # of the steps are enough where Adam works on principal axes


def suits_marquardt(structure: Structure, rows: int) -> bool:
    """Whether the network is smooth and small enough for Levenberg–Marquardt."""
    weights = len(structure.present)
    smooth = not {"softmax", "rectifier"}.intersection(structure.activations)
    return smooth and weights <= MARQUARDT_WEIGHTS and rows * weights**2 <= MARQUARDT_WORK


def train(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    subsets: Sequence[Indices],
    penalty: float,
    random: np.random.Generator,
    *,
    thorough: bool,
    censoring: Domain = UNBOUNDED,
) -> list[Network]:
    """One network for each subset of the rows. A trial needs less patience than the network that is kept."""
    if not suits_marquardt(structure, len(x)):
        steps = _fewer_on_axes(structure, adam_steps(len(x), thorough))
        found = adam(structure, x, y, subsets, penalty, steps, random, censoring)
        return [structure.network(weights) for weights in found]

    # A lone small network may settle in a poor minimum, with no committee to outvote it.
    starts = 4 if thorough and len(subsets) == 1 else 1

    def best(subset: Indices) -> Network:
        steps = 100 if thorough else 30
        tries = (marquardt(structure, x[subset], y[subset], penalty, steps, random, censoring) for _ in range(starts))
        return structure.network(min(tries, key=lambda found: found[1])[0])

    return [best(subset) for subset in subsets]


def train_pupils(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    count: int,
    penalty: float,
    rows: int,
    random: np.random.Generator,
    censoring: Domain = UNBOUNDED,
) -> list[Network]:
    """On lessons in random order. How much detail those hold follows from the `rows` that their teacher had."""
    if suits_marquardt(structure, PUPIL_ROWS):
        x, y = x[:PUPIL_ROWS], y[:PUPIL_ROWS]
        starts = count + (sum(structure.hidden) < SELDOM_STUCK)
        tries = [marquardt(structure, x, y, penalty, PUPIL_STEPS, random, censoring) for _ in range(starts)]
        return [structure.network(weights) for weights, _ in sorted(tries, key=lambda found: found[1])[:count]]
    batch = PUPIL_BATCH // (1 + (rows < SMALL_BATCHES_BELOW))
    steps = _fewer_on_axes(structure, np.clip(60 * rows**0.5, 1_100, 5_000) * PUPIL_BATCH / batch)
    subsets = [np.arange(len(x))] * count
    return list(map(structure.network, adam(structure, x, y, subsets, penalty, steps, random, censoring, batch=batch)))


def _fewer_on_axes(structure: Structure, steps: float) -> int:
    return int(steps * (ON_AXES if can_turn(structure) else 1))


def adam_steps(rows: int, thorough: bool) -> int:
    """How many mini-batches Adam gets."""
    epochs, least, most = (120, 600, 15_000) if thorough else (40, 400, 2_500)
    return int(np.clip(epochs * rows / batch_size(rows), least, most))
