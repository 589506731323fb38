"""What `score` and `monitor` need of a `cycles` result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.scoring.input_spec import InputSpec, load_stored
from mm2nn.signals.segmentation import Cutting

FILE = "cycles.json"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Cluster:
    """A mean shape, and the distance within which a cycle belongs to it."""

    name: str
    centre: tuple[float, ...]
    radius: float
    share: float  # of the training cycles
    bad: bool


@dataclass(frozen=True)
class CycleModel:
    """How to cut cycles, and the clusters to assign them to."""

    recipe: InputSpec
    signal: tuple[str, ...]  # one variable; or, where a row is a cycle, one for each of its samples
    guide: str  # the signal in which starts are sought
    cutting: Cutting
    clusters: tuple[Cluster, ...]

    @classmethod
    def read(cls, folder: Path) -> "CycleModel":
        return load_stored((folder / FILE).read_bytes(), cls, Cutting, Cluster)


def nearest(shapes: Numbers, centres: Numbers) -> tuple[Indices, Numbers]:
    """Each shape's centre, and its root mean square difference from it."""
    labels, distances = np.empty(len(shapes), np.intp), np.empty(len(shapes))
    for start in range(0, len(shapes), 20_000):
        part, rows = shapes[start : start + 20_000].astype(np.float64), slice(start, start + 20_000)
        labels[rows] = ((centres**2).sum(axis=1) - 2 * part @ centres.T).argmin(axis=1)
        distances[rows] = np.sqrt(((part - centres[labels[rows]]) ** 2).mean(axis=1))
    return labels, distances
