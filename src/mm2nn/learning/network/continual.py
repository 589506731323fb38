"""Trains dense and convolutional networks on from their weights, and tracks how much each matters to earlier tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.ir.estimators import Network
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.adam import MEMORY, MOMENTUM, NEGLIGIBLE, PEAK_RATE, batch_size, schedule
from mm2nn.learning.network.convolution import ConvolutionalPasses, ConvolutionalStructure
from mm2nn.learning.network.passes import Passes, with_ones
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import adam_steps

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
        layers = [np.vstack([layer.weights, layer.biases]).ravel() for layer in network.layers]
        return cls.fresh(structure, np.concatenate(layers))

    @classmethod
    def fresh(cls, structure: Structure, weights: Numbers) -> "Member":
        """With no earlier task."""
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


class _DenseSlopes:
    """Backpropagation through a stack of networks. Outputs and their slopes are members × outputs × rows."""

    def __init__(self, structure: Structure, weights: NDArray[np.float32], x: Array, batch: int) -> None:
        self._passes, self._inputs = Passes(structure, weights, batch), with_ones(x)
        self._sums = np.zeros_like(weights)
        self._layers = structure.layers(self._sums)

    def forward(self, rows: Indices) -> Array:
        return self._passes.forward(self._inputs[rows].mT)

    def summed(self, delta: Array, *, squared: bool = False) -> Array:
        """The slopes by the weights, or their squares, summed over the rows."""
        for given, own, layer in zip(self._passes.given, self._passes.backward(delta), self._layers, strict=True):
            np.matmul(given**2 if squared else given, (own**2 if squared else own).mT, out=layer)
        return self._sums


class _ConvolutionalSlopes:
    """As `_DenseSlopes`."""

    def __init__(
        self,
        structure: ConvolutionalStructure,
        weights: NDArray[np.float32],
        x: Array,
        random: np.random.Generator | None,
    ) -> None:
        self._passes, self._windows = [ConvolutionalPasses(structure, one, random) for one in weights], x

    def forward(self, rows: Indices) -> Array:
        return np.array([one.forward(self._windows[own]).T for one, own in zip(self._passes, rows, strict=True)])

    def summed(self, delta: Array, *, squared: bool = False) -> Array:
        slopes = np.array([one.backward(own.T) for one, own in zip(self._passes, delta, strict=True)])
        return np.asarray((slopes**2 if squared else slopes).sum(axis=1))


def _slopes(
    structure: Structure, weights: NDArray[np.float32], x: Array, batch: int, random: np.random.Generator | None = None
) -> _DenseSlopes | _ConvolutionalSlopes:
    if isinstance(structure, ConvolutionalStructure):
        return _ConvolutionalSlopes(structure, weights, x, random)
    return _DenseSlopes(structure, weights, x, batch)


def _effort(structure: Structure, rows: int, thorough: bool) -> tuple[int, Numbers]:
    """The rows in a mini-batch, and the learning rate of each step, as in the network's first training."""
    if isinstance(structure, ConvolutionalStructure):
        return structure.batch, schedule(structure.steps) * structure.learning_rate / PEAK_RATE
    return batch_size(rows), schedule(adam_steps(rows, thorough))


def train_on(
    members: Sequence[Member],
    training_set: TrainingSet,
    stiffness: Numbers,
    decay: float,
    random: np.random.Generator,
    *,
    thorough: bool = True,
) -> list[Member]:
    """Adam on the mean loss + ½ stiffness × (weight - its start)², for members of one structure."""
    structure, count = members[0].structure, len(training_set.x)
    batch, rates = _effort(structure, count, thorough)
    start = np.array([member.weights for member in members], np.float32)
    weights, springs, shrink = start.copy(), stiffness.astype(np.float32), structure.decay(decay).astype(np.float32)
    momentum, energy, path = (np.zeros_like(weights) for _ in range(3))
    slopes, present = _slopes(structure, weights, training_set.x, batch, random), structure.present
    own, (least, most) = np.arange(len(members))[:, None], structure.bounds
    targets = np.broadcast_to(training_set.y.astype(np.float32), (len(members), *training_set.y.shape[-2:]))
    pool = random.choice(count, 64 * batch + 4 * count, p=training_set.shares / training_set.shares.sum())
    for step, rate in enumerate((GENTLER * rates).tolist(), start=1):
        rows = pool[random.integers(len(pool), size=(len(members), batch))]
        estimates, measured = slopes.forward(rows), targets[own, rows].mT
        errors = (estimates - measured) * ~training_set.censoring.is_censored(estimates, measured) / batch
        gradient = slopes.summed(errors)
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
    """Adds the diagonal of the Fisher information on these rows.

    Probabilities are smoothed by the rule of succession. A network that is sure of every row would else have no weight
    that matters, and nothing would hold it.
    """
    structure, x = member.structure, x[:: len(x) // MOST_ROWS + 1]
    batch = structure.batch if isinstance(structure, ConvolutionalStructure) else len(x)
    slopes, fisher = _slopes(structure, member.weights[None].astype(np.float32), x, batch), member.fisher.copy()
    for first in range(0, len(x), batch):
        (outputs,) = slopes.forward(np.arange(len(x))[None, first : first + batch]).copy()
        if len(outputs) == 1:
            cases = [np.ones_like(outputs)]
        else:
            outputs = (len(x) * outputs + 1) / (len(x) + len(outputs))
            levels = np.eye(len(outputs), dtype=np.float32)[:, :, None]
            cases = [(outputs - level) * np.sqrt(chance) for level, chance in zip(levels, outputs, strict=True)]
        for case in cases:
            fisher += slopes.summed(case[None], squared=True)[0] / len(x)
    return replace(member, fisher=fisher)


def _earned(fall_in_loss: NDArray[Any], moved: NDArray[Any]) -> Numbers:
    return np.asarray(np.maximum(fall_in_loss, 0) / (moved**2 + DAMPING), np.float64)
