"""Networks of one shape on the same features, run as one stack of matrices."""

from collections.abc import Sequence

import numpy as np

from mm2nn.core.columns import Numbers
from mm2nn.core.estimators import ACTIVATIONS, Network


class Committee:
    """Gives its members' estimates side by side. Rows lie along the last axis, so narrow layers make long loops."""

    def __init__(self, members: Sequence[Network]) -> None:
        self._layers = [
            (
                np.stack([np.ascontiguousarray(layer.weights.T, np.float64) for layer in alike]),
                np.stack([layer.biases for layer in alike])[:, :, None],
                ACTIVATIONS[alike[0].activation],
            )
            for alike in zip(*(member.layers for member in members), strict=True)
        ]

    def __call__(self, features: Numbers) -> Numbers:
        values = features.T
        for weights, biases, activation in self._layers:
            sums = weights @ values
            sums += biases
            values = np.tanh(sums, out=sums) if activation is np.tanh else activation(sums.mT).mT
        return values.reshape(values.shape[0] * values.shape[1], len(features)).T
