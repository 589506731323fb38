"""A trained 1-D convolutional network. It runs in numpy, so scoring needs no Keras."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mm2nn.ir.columns import Array, Numbers
from mm2nn.ir.estimators import softmax

SAMPLES_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Convolution:
    """With a rectifier."""

    kernel: Numbers  # width × inputs × filters
    bias: Numbers
    stride: int

    def __call__(self, values: Numbers) -> Numbers:
        fields = sliding_window_view(values, len(self.kernel), axis=1)[:, :: self.stride]
        return np.asarray(np.maximum(np.tensordot(fields, self.kernel, ((3, 2), (0, 1))) + self.bias, 0))


@dataclass(frozen=True, eq=False)
class Pooling:
    """A max or mean pooling layer."""

    width: int
    largest: bool  # else the mean

    def __call__(self, values: Numbers) -> Numbers:
        fields = sliding_window_view(values, self.width, axis=1)[:, :: self.width]
        return np.asarray(fields.max(axis=3) if self.largest else fields.mean(axis=3))


@dataclass(frozen=True, eq=False)
class Dense:
    """A fully connected layer."""

    kernel: Numbers  # inputs × units, where the inputs are place by place, then filter by filter
    bias: Numbers
    rectified: bool

    def __call__(self, values: Numbers) -> Numbers:
        sums = values.reshape(len(values), -1) @ self.kernel + self.bias
        return np.asarray(np.maximum(sums, 0) if self.rectified else sums)


@dataclass(frozen=True, eq=False)
class ConvolutionalNetwork:
    """Standardisation of the channels, followed by the layers."""

    centre: Numbers  # of each channel
    scale: Numbers
    layers: tuple[Convolution | Pooling | Dense, ...]

    def __call__(self, windows: Array) -> Numbers:
        """From windows × samples × channels, to the probabilities as windows × classes."""
        last, step = self.layers[-1], max(SAMPLES_AT_ONCE // windows.shape[1], 1)
        assert isinstance(last, Dense)
        found = np.zeros((len(windows), len(last.bias)))
        for first in range(0, len(windows), step):
            values = (windows[first : first + step] - self.centre) / self.scale
            for layer in self.layers:
                values = layer(values)
            found[first : first + step] = softmax(values)
        return found
