"""Labelled windows, and the learners and ways of balancing that a statement can name. Each is imported when used."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from mm2nn.data import splits
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Array, Indices, Numbers

SPECTRAL = "mm2nn.analyses.classify.train.spectral"
# The code for each literal of the meta-model's Learner and ClassBalancer.
LEARNERS = {  # each module has train(windows, asked, balanced) -> WindowFit, and may have require() for `check`
    "network": SPECTRAL,
    "linear": SPECTRAL,
    "trees": SPECTRAL,
    "best": SPECTRAL,
    "cnn": "mm2nn.analyses.classify.train.cnn.learner",
}
BALANCERS: dict[str, str] = {  # each module has oversample(windows, seed) -> Windows
    "none": "",
    "dtw": "mm2nn.analyses.classify.train.balancing",
}


@dataclass(frozen=True, eq=False)
class Windows:
    """Labelled windows, with the groups that a split must respect."""

    values: Array  # windows × samples × channels, in float32
    classes: Indices  # places in `levels`; in a fold, a level may have no window
    runs: Indices  # a run has one class
    groups: Indices  # runs of one group never straddle a split; a made-up window takes the run and group of its source
    metric: str
    levels: tuple[str, ...]
    channels: tuple[str, ...]
    durations: Numbers | None = None  # if each window is a whole curve
    curves: Array | None = None  # likewise: each as it was recorded, with its clock, for a fold to resample

    def after(self, earlier: "Windows") -> "Windows":
        """With other windows of the same levels before them, in runs and groups of their own."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(earlier, name), getattr(self, name)]) for name in ("values", "classes")
        }
        for name in ("runs", "groups"):
            joined[name] = np.append(theirs := getattr(earlier, name), theirs.max() + 1 + getattr(self, name))
        return replace(self, **joined)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def lone_classes(self) -> list[int]:
        """Those with one group, which can't be both learned and tested."""
        return [place for place in range(len(self.levels)) if len(np.unique(self.groups[self.classes == place])) == 1]

    def take(self, rows: Indices) -> "Windows":
        arrays: dict[str, Any] = {name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        return replace(self, **arrays)

    def folds(self, count: int, random: np.random.Generator) -> list[Split]:
        """Whole groups, with each class spread over the folds."""
        return splits.shuffled_folds(self.groups, count, random, self.classes)


@dataclass(frozen=True)
class ClassifySettings:
    """What the statement asks of a fit."""

    learner: str = "network"
    balance: str = "none"
    budget: float | None = None  # seconds for one fit
    seed: int = 0
    trials: int | None = None  # designs that the search for a CNN tries
    start: Any = None  # as in a `Task`
    earlier: Windows | None = None  # of a stored result, which join the training windows of every fit
    may_be_trees: bool = False  # in place of the network, where the statement names no learner


@dataclass(frozen=True, eq=False)
class WindowFit:
    """A trained classifier: its files, or a fit of the `predict` chain that only the build writes out."""

    reader: str  # a key of `runtime.model.READERS`
    files: Mapping[str, bytes]  # for the result folder
    trace: tuple[str, ...] = ()  # what was decided, for the report
    decision_weights: tuple[float, ...] = ()  # on each level's probability, when the class is chosen
    facts: Mapping[str, Any] = field(default_factory=dict)  # for the summary
    fitted: Any = None  # the `pipeline` fit of the spectral learner, from which a network can learn on
    member: Any = None  # likewise the `Member` of a convolutional network
    shapes: tuple[str, ...] = ()  # the features that it reads beyond the spectral ones
    telling: tuple[str, ...] = ()  # those that it chose, the most telling first


def require(asked: ClassifySettings) -> None:
    """Raises InputError if an extra is missing."""
    getattr(import_module(LEARNERS[asked.learner]), "require", lambda: None)()


def fit_windows(asked: ClassifySettings, training: Windows) -> WindowFit:
    """The one fit. It is given training windows only, so balancing sees no others."""
    learner, balancer = import_module(LEARNERS[asked.learner]), BALANCERS[asked.balance]

    training = training.after(asked.earlier) if asked.earlier else training

    def balanced(windows: Windows) -> Windows:
        return import_module(balancer).oversample(windows, asked.seed) if balancer else windows

    found: WindowFit = learner.train(training, asked, balanced)
    return found
