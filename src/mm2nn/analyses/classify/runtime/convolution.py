"""Classifies raw windows with a stored convolutional network."""

from collections.abc import Callable

from mm2nn.analyses.classify.runtime.model import Classifier, WindowClassifier
from mm2nn.ir.convolution import Convolution, ConvolutionalNetwork, Decomposition, Dense, Pooling
from mm2nn.scoring.input_spec import load_stored

WEIGHTS = "weights.json"


def classifier(read: Callable[[str], bytes], setup: WindowClassifier) -> Classifier:
    """The stored network, as a function from windows to class probabilities."""
    network = load_stored(read(WEIGHTS), ConvolutionalNetwork, Decomposition, Convolution, Pooling, Dense)
    return lambda windows, _: network(windows)
