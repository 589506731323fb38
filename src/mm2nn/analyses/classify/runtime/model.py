"""What `score`, `monitor` and `learn` need of a result: how to cut and classify windows, and how to tell novel ones."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy  # which loads `spatial` on first use

from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.scoring.input_spec import InputSpec, load_stored
from mm2nn.signals.windows import Windowing

Classifier: TypeAlias = Callable[[Array], Numbers]  # windows × samples × channels, to windows × levels
FILE = "classifier.json"
READERS = {  # each module has classifier(read, setup), where read(name) gives the bytes of a stored file
    "spectral": "mm2nn.analyses.classify.runtime.spectral",
    "cnn": "mm2nn.analyses.classify.runtime.convolution",
}


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Calls a window novel by its distance from the nearest prototype."""

    examples: Numbers  # prototypes: each is the mean of the features of a few like windows
    scales: Numbers  # of each feature
    limit: float  # the distance within which the windows of an unseen run usually stay

    def distances(self, features: Numbers) -> Numbers:
        """To the nearest example; the limit is 1."""
        return np.asarray(self._apart(features).min(axis=1) / self.limit)

    def departures(self, features: Numbers) -> Numbers:
        """Of each feature from the nearest example's, in its scale."""
        return np.asarray((features - self.examples[self._apart(features).argmin(axis=1)]) / self.scales)

    def _apart(self, features: Numbers) -> Numbers:
        return np.asarray(scipy.spatial.distance.cdist(features / self.scales, self.examples / self.scales))


@dataclass(frozen=True, eq=False)
class WindowClassifier:
    """The windowing, levels and decision weights of a `classify` result."""

    recipe: InputSpec  # of the signals and the metric
    metric: str
    levels: tuple[str, ...]
    channels: tuple[str, ...]
    windowing: Windowing
    reader: str = "spectral"
    decision_weights: tuple[float, ...] = ()
    familiar: NoveltyDetector | None = None

    def classifier(self, read: Callable[[str], bytes]) -> Classifier:
        found: Classifier = import_module(READERS[self.reader]).classifier(read, self)
        return found

    def weighted(self, probabilities: Numbers) -> Numbers:
        return np.asarray(probabilities * np.array(self.decision_weights or 1.0))

    def chosen(self, probabilities: Numbers) -> Indices:
        return np.asarray(self.weighted(probabilities).argmax(axis=-1))

    @classmethod
    def read(cls, folder: Path) -> "WindowClassifier":
        return load_stored((folder / FILE).read_bytes(), cls, Windowing, NoveltyDetector)
