"""Trains networks on from the weights that they have, and tracks how much each weight matters to earlier tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Network
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.adam import MEMORY, MOMENTUM, NEGLIGIBLE, batch_size, schedule
from mm2nn.learning.network.passes import Passes, with_ones
from mm2nn.learning.network.structure import Structure

GENTLER = 0.5  # of the rate at which a fresh network learns
DAMPING = 0.1  # synaptic intelligence's ξ, at its authors' value
MOST_ROWS = 2_000  # behind an importance


@dataclass(frozen=True, eq=False)
class Member:
    """One network of a committee, with each weight's importance to earlier tasks."""

    structure: Structure
    weights: Numbers
    fisher: Numbers  # importance by elastic weight consolidation (Kirkpatrick et al. 2017), summed over the tasks
    synaptic: Numbers  # importance by synaptic intelligence (Zenke et al. 2017), likewise

    @classmethod
    def of(cls, structure: Structure, network: Network) -> "Member":
        weights = np.concatenate([np.vstack([layer.weights, layer.biases]).ravel() for layer in network.layers])
        return cls(structure, weights, np.zeros_like(weights), np.zeros_like(weights))

    @property
    def network(self) -> Network:
        return self.structure.network(self.weights)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded inputs and targets, and the chance of each row to be drawn."""

    x: NDArray[Any]
    y: Numbers  # the same for all members, or stacked with a layer for each
    shares: Numbers  # how often each row is drawn
    censoring: Domain = UNBOUNDED


def train_on(
    members: Sequence[Member],
    training_set: TrainingSet,
    stiffness: Numbers,
    decay: float,
    steps: int,
    random: np.random.Generator,
) -> list[Member]:
    """Adam on the mean loss + ½ stiffness × (weight - its start)², for members of one structure."""
    structure, batch = members[0].structure, batch_size(len(training_set.x))
    start = np.array([member.weights for member in members], np.float32)
    weights, springs, shrink = start.copy(), stiffness.astype(np.float32), structure.decay(decay).astype(np.float32)
    gradient, momentum, energy, path = (np.zeros_like(weights) for _ in range(4))
    passes, slopes, present = Passes(structure, weights, batch), structure.layers(gradient), structure.present
    least, most = structure.bounds
    inputs, own = with_ones(training_set.x), np.arange(len(members))[:, None]
    targets = np.broadcast_to(training_set.y.astype(np.float32), (len(members), *training_set.y.shape[-2:]))
    pool = random.choice(len(inputs), 64 * batch + 4 * len(inputs), p=training_set.shares / training_set.shares.sum())
    for step, rate in enumerate((GENTLER * schedule(steps)).tolist(), start=1):
        rows = pool[random.integers(len(pool), size=(len(members), batch))]
        estimates, measured = passes.forward(inputs[rows].mT), targets[own, rows].mT
        errors = (estimates - measured) * ~training_set.censoring.is_censored(estimates, measured) / batch
        for given, delta, slope in zip(passes.given, passes.backward(errors), slopes, strict=True):
            np.matmul(given, delta.mT, out=slope)
        pull = (gradient + shrink * weights + springs * (weights - start)) * present
        momentum += (1 - MOMENTUM) * (pull - momentum)
        energy += (1 - MEMORY) * (pull * pull - energy)
        move = rate * (1 - MEMORY**step) ** 0.5 * momentum / (np.sqrt(energy) + 1e-7)
        if structure.directions:
            move = weights - (weights - move).clip(least, most)
        weights -= move
        path += gradient * move
        if step % 64 == 0:  # processors crawl on subnormal numbers
            for values in (weights, momentum, energy):
                values *= np.abs(values) > (NEGLIGIBLE**2 if values is energy else NEGLIGIBLE)
    return [
        replace(member, weights=end.astype(np.float64), synaptic=member.synaptic + _earned(gain, end - member.weights))
        for member, end, gain in zip(members, weights, path, strict=True)
    ]


def with_fisher(member: Member, x: NDArray[Any]) -> Member:
    """Adds the diagonal of the Fisher information on these rows."""
    x = x[:: len(x) // MOST_ROWS + 1]
    passes = Passes(member.structure, member.weights.astype(np.float32), len(x))
    outputs = passes.forward(with_ones(x).T).copy()
    if len(outputs) == 1:
        cases = [np.ones_like(outputs)]
    else:
        levels = np.eye(len(outputs), dtype=np.float32)[:, :, None]
        cases = [(outputs - level) * np.sqrt(chance) for level, chance in zip(levels, outputs, strict=True)]
    fisher = member.fisher.copy()
    for case in cases:
        for given, delta, part in zip(
            passes.given, passes.backward(case), member.structure.layers(fisher), strict=True
        ):
            part += given**2 @ (delta**2).T / len(x)
    return replace(member, fisher=fisher)


def _earned(fall_in_loss: NDArray[Any], moved: NDArray[Any]) -> Numbers:
    return np.asarray(np.maximum(fall_in_loss, 0) / (moved**2 + DAMPING), np.float64)
