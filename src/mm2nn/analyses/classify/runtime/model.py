"""What `score`, `monitor` and `learn` need of a result: how to cut and classify windows, and how to tell novel ones."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy  # which loads `spatial` on first use

from mm2nn.analyses.classify.runtime.features import describe, in_words
from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.scoring.input_spec import InputSpec, load_stored
from mm2nn.signals import spectra
from mm2nn.signals.curves import resample_curve
from mm2nn.signals.windows import Windowing

# From windows × samples × channels and their features, to windows × levels.
Classifier: TypeAlias = Callable[[Array, pd.DataFrame], Numbers]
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
    shapes: tuple[str, ...] = ()  # the features that are read beyond the spectral ones
    by_batch: bool = False  # whether new data marks its batches
    whole: bool = False  # each batch or row is one curve, which is brought to the windowing's length
    span: float = 0  # the time to which a curve is cut, or its last value held; with 0 it is stretched
    columns: tuple[tuple[str, ...], ...] = ()  # of each channel, where a row is a curve
    durations: tuple[float, float] = (0, 1e300)  # of the shortest and the longest curve in training

    @property
    def variables(self) -> list[str]:
        return [name for names in self.columns for name in names] or list(self.channels)

    @property
    def noun(self) -> str:
        return "curve" if self.whole else "window"

    @property
    def feature_names(self) -> list[str]:
        return [*spectra.feature_names(self.channels, self.windowing.length), *self.shapes]

    @property
    def feature_words(self) -> dict[str, str]:
        return in_words(self.channels, self.windowing.length, None if self.whole else self.windowing.rate)

    def resampled(self, values: Array, seconds: Numbers | None) -> Array | None:
        return resample_curve(values, seconds, self.windowing.length, self.span)

    def describe(self, values: Array, durations: Numbers | None) -> pd.DataFrame:
        return describe(values, durations, self.channels, self.shapes)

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
