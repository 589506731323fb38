"""Classifies windows by their features, with a model of the `predict` chain."""

from collections.abc import Callable

import numpy as np

from mm2nn.analyses.classify.runtime.model import Classifier, WindowClassifier
from mm2nn.formats.pmml.document import read_bytes
from mm2nn.ir.columns import Array, Numbers
from mm2nn.signals.spectra import feature_names, features

MODEL = "model.pmml"


def classifier(read: Callable[[str], bytes], setup: WindowClassifier) -> Classifier:
    """The stored model, as a function from windows to class probabilities."""
    predictor = read_bytes(read(MODEL))
    names = feature_names(setup.channels, setup.windowing.length)

    def probabilities(windows: Array) -> Numbers:
        columns = dict(zip(names, features(windows).T, strict=True))
        outputs = predictor.run({one.name: columns[one.column] for one in predictor.program.fields}, len(windows))
        return np.column_stack([outputs[f"probability_{level}"] for level in setup.levels])

    return probabilities
