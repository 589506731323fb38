"""A network, or a committee of them, tried on held-out rows and then trained on all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Linear, Network
from mm2nn.ir.expressions import Reference
from mm2nn.ir.program import Define, Estimate, Step
from mm2nn.learning.network.keras_trainer import train_with_keras
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import train, train_pupils
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import InnerFolds, Rows
from mm2nn.learning.target import TargetScale

PENALTIES = tuple(4.0**power for power in range(-7, 4))
WORTH_A_STEP = 0.995


@dataclass(frozen=True, eq=False)
class TrainedNetworks(Trained):
    """A trained committee, whose mean is the estimate."""

    structures: tuple[Structure, ...]
    networks: tuple[Network, ...]
    scale: TargetScale
    penalty: float
    xmi: bytes = b""  # the network model with its weights, if the interpreter trained it


@dataclass(frozen=True, eq=False)
class NetworkCandidate:
    """A committee's structures, weight penalty and target scale, with the result of their trial."""

    members: tuple[Structure, ...]
    logarithmic: bool
    penalty: float
    held_out: Numbers
    error: float
    keras: bool = False
    lessons: Rows | None = None  # a teacher's, which it learns from in place of the rows
    name: str = "network"

    def committee(self, size: int) -> "NetworkCandidate":
        return replace(self, members=self.members[:1] * size)

    def train(self, rows: Rows, preparation: Preparation, random: np.random.Generator) -> TrainedNetworks:
        behind, rows = len(rows), self.lessons or rows
        scale = TargetScale.learn(rows, logarithmic=self.logarithmic)
        y, every_row = scale.encode(rows.targets), np.arange(len(rows))
        members, networks, censoring = self.members, list[Network](), scale.encoded_censoring
        sample, estimates = every_row[:: len(rows) // 50_000 + 1], []
        for structure, alike in groupby(members):
            x = preparation.matrix(rows.table, structure.features, np.float32)
            if self.keras:
                found = train_with_keras(structure, x, y, len(list(alike)), self.penalty, random, censoring)
            elif self.lessons:
                found = train_pupils(structure, x, y, len(list(alike)), self.penalty, behind, random, censoring)
            else:
                subsets = [every_row for _ in alike]
                found = train(structure, x, y, subsets, self.penalty, random, thorough=True, censoring=censoring)
            estimates += [network(x[sample]) for network in found]
            networks += found
        scale = scale.unbiased(np.mean(estimates, axis=0), rows.targets[sample])
        return trained_networks(members, networks, scale, self.penalty)


def trained_networks(
    members: tuple[Structure, ...], networks: list[Network], scale: TargetScale, penalty: float
) -> TrainedNetworks:
    """Turns trained networks into the steps of a program."""
    features = tuple(dict.fromkeys(feature for member in members for feature in member.features))
    steps, names = _steps(members, networks, scale)
    return TrainedNetworks(features, steps, names, members, tuple(networks), scale, penalty)


def tune(
    structure: Structure,
    trial: InnerFolds,
    preparation: Preparation,
    random: np.random.Generator,
    *,
    logarithmic: bool = False,
    start: float = 1.0,
    penalty: float | None = None,
) -> NetworkCandidate:
    """The plan for this structure, with the given weight penalty or else the best one on the held-out rows."""
    x = preparation.matrix(trial.rows.table, structure.features, np.float32)
    scale = TargetScale.learn(trial.rows, logarithmic=logarithmic)
    targets = trial.rows.targets
    y, subsets, seed = scale.encode(targets), [split.train for split in trial.splits], random.integers(2**32)

    @cache
    def tried(penalty: float) -> NetworkCandidate:
        # Every penalty starts from the same weights, so that luck does not decide between them.
        start, censoring = np.random.default_rng(seed), scale.encoded_censoring
        networks = train(structure, x, y, subsets, penalty, start, thorough=False, censoring=censoring)
        held_out = np.concatenate(
            [
                scale.unbiased(network(x[split.train]), targets[split.train]).decode(network(x[split.test]))
                for network, split in zip(networks, trial.splits, strict=True)
            ]
        )
        return NetworkCandidate((structure,), logarithmic, penalty, held_out, trial.error(held_out))

    return tried(penalty or PENALTIES[_downhill(lambda place: tried(PENALTIES[place]).error, PENALTIES.index(start))])


def _downhill(error: Callable[[int], float], start: int) -> int:
    for direction in (-1, 1):
        place = start
        while 0 <= place + direction < len(PENALTIES) and error(place + direction) < error(place):
            place += direction
            if error(place) > WORTH_A_STEP * error(place - direction):
                break
        if place != start:
            return place
    return start


def _steps(
    members: tuple[Structure, ...], networks: list[Network], scale: TargetScale
) -> tuple[tuple[Step, ...], tuple[str, ...]]:
    outputs = range(members[0].edges[-1].shape[1])
    steps: list[Step] = [
        Estimate(tuple(f"network.{number}.{k}" for k in outputs), network, tuple(f.name for f in member.features))
        for number, (member, network) in enumerate(zip(members, networks, strict=True), start=1)
    ]
    means = steps[0].gives
    if len(networks) > 1:
        average = Linear(np.full(len(networks), 1 / len(networks)), 0.0)
        means = tuple(f"network.mean.{k}" for k in outputs)
        steps += [Estimate((means[k],), average, tuple(step.gives[k] for step in steps)) for k in outputs]
    if len(means) > 1:
        return tuple(steps), means
    return (*steps, Define("network.estimate", scale.decoded(Reference(means[0])))), ("network.estimate",)
