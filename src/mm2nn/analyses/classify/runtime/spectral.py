"""Classifies windows by their features, with a model of the `predict` chain."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.runtime.model import Classifier, WindowClassifier
from mm2nn.formats.pmml.document import read_bytes
from mm2nn.ir.columns import Array, Numbers
from mm2nn.ir.predictor import Predictor

MODEL = "model.pmml"


def classifier(read: Callable[[str], bytes], setup: WindowClassifier) -> Classifier:
    """The stored model, as a function from windows to class probabilities."""
    return classifier_of(read_bytes(read(MODEL)), setup.levels)


def classifier_of(model: Predictor, levels: tuple[str, ...]) -> Classifier:
    """A model of features, likewise."""
    names = tuple(f"probability_{level}" for level in levels)
    predictor = replace(model, program=model.program.reduced_to(names), outputs=names)  # the status is not needed

    def probabilities(_: Array, features: pd.DataFrame) -> Numbers:
        columns = dict(zip(features.columns.tolist(), features.to_numpy().T, strict=True))
        outputs = predictor.run({one.name: columns[one.column] for one in predictor.program.fields}, len(features))
        return np.column_stack([outputs[name] for name in names])

    return probabilities
