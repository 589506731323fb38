"""What `score` and `monitor` need of a `cycles` result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.ir.predictor import OK
from mm2nn.scoring.input_spec import InputSpec, load_stored
from mm2nn.signals.segmentation import Cutting

FILE = "cycles.json"
UNKNOWN, TOO_LONG = "unknown", "too long"  # the latter says more, since a stroke that hangs has an unknown shape too
SIZES = {"amplitude": ("too weak", "too strong"), "duration": ("too short", TOO_LONG)}  # the status beyond each limit


@dataclass(frozen=True)
class Cluster:
    """A mean shape, the distance within which a cycle belongs to it, and the sizes that its cycles have."""

    name: str
    centre: tuple[float, ...]
    radius: float
    share: float  # of the training cycles
    bad: bool
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by the keys of SIZES


@dataclass(frozen=True)
class CycleModel:
    """How to cut cycles, and the clusters to assign them to."""

    recipe: InputSpec
    signal: tuple[str, ...]  # one variable; or, where a row is a cycle, one for each of its samples
    guide: str  # the signal in which starts are sought
    cutting: Cutting
    clusters: tuple[Cluster, ...]
    off_size: float = 0.0  # the share of the training cycles that lie beyond those limits

    @classmethod
    def read(cls, folder: Path) -> "CycleModel":
        return load_stored((folder / FILE).read_bytes(), cls, Cutting, Cluster)


class Assignment(NamedTuple):
    """Arrays run over cycles."""

    labels: Indices  # of the nearest cluster
    distances: Numbers
    is_unknown: Mask  # it lies beyond that cluster's radius
    size_faults: Array  # the status of the last limit that it breaks, or an empty text
    statuses: Array


def assign_cycles(clusters: Sequence[Cluster], shapes: Numbers, sizes: Mapping[str, Numbers]) -> Assignment:
    """The shapes are standardised. A size of NaN breaks no limit."""
    labels, distances = nearest(shapes, np.array([one.centre for one in clusters]))
    is_unknown = distances > np.array([one.radius for one in clusters])[labels]
    faults = _size_faults(clusters, labels, sizes)
    statuses = np.where(faults == "", OK, faults)
    statuses[np.array([one.bad for one in clusters])[labels] & ~is_unknown] = "bad"
    statuses[is_unknown & (faults != TOO_LONG)] = UNKNOWN
    return Assignment(labels, distances, is_unknown, faults, statuses)


def _size_faults(clusters: Sequence[Cluster], labels: Indices, sizes: Mapping[str, Numbers]) -> Array:
    faults = np.full(len(labels), "", object)
    for name, (under, over) in SIZES.items():
        low, high = np.array([one.limits.get(name, (-np.inf, np.inf)) for one in clusters])[labels].T
        faults[sizes[name] < low], faults[sizes[name] > high] = under, over
    return faults


def nearest(shapes: Numbers, centres: Numbers) -> tuple[Indices, Numbers]:
    """Each shape's centre, and its root mean square difference from it."""
    labels, distances = np.empty(len(shapes), np.intp), np.empty(len(shapes))
    for start in range(0, len(shapes), 20_000):
        part, rows = shapes[start : start + 20_000].astype(np.float64), slice(start, start + 20_000)
        labels[rows] = ((centres**2).sum(axis=1) - 2 * part @ centres.T).argmin(axis=1)
        distances[rows] = np.sqrt(((part - centres[labels[rows]]) ** 2).mean(axis=1))
    return labels, distances
