"""A trained 1-D convolutional network. It runs in numpy, so scoring needs no Keras."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mm2nn.ir.columns import Array, Numbers
from mm2nn.ir.estimators import softmax

SAMPLES_AT_ONCE = 2**17
QUIET = 0.1  # of a channel's usual change; less counts as none
STATISTICS = 3  # of each channel


def changes_and_statistics(windows: Array, emphasis: Array) -> tuple[Array, Array]:
    """Of standardised windows: the changes about their level; and the levels, log spreads and log sizes of change."""
    values = np.ascontiguousarray(windows.mT)  # numpy is slow along an axis of a few channels
    levels = values.mean(axis=2)
    swings = values - levels[..., None]
    changes = swings[..., 1:] - swings[..., :-1] * emphasis.astype(values.dtype)[:, None]
    sizes = (np.log(np.square(one).mean(axis=2) + QUIET**2) / 2 for one in (swings, changes))
    return changes.mT, np.hstack([levels, *sizes])


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Parts a window into its shape, for the filters, and its statistics, for the first dense layer.

    Filters can't see a faint shape on a level that differs from load to load. Both parts are squashed, so that neither
    a step nor a new load drowns the rest.
    """

    emphasis: Numbers  # of each channel
    middle: Numbers  # of each statistic
    whitening: Numbers  # statistics × statistics

    def __call__(self, windows: Array) -> tuple[Array, Array]:
        changes, statistics = changes_and_statistics(windows, self.emphasis)
        return np.arcsinh(changes), np.arcsinh((statistics - self.middle) @ self.whitening).astype(windows.dtype)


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
    """Standardisation of the channels and their decomposition, followed by the layers."""

    centre: Numbers  # of each channel
    scale: Numbers
    layers: tuple[Convolution | Pooling | Dense, ...]
    decomposition: Decomposition | None = None  # format 1 has none

    @property
    def first_dense(self) -> Dense:
        return next(one for one in self.layers if isinstance(one, Dense))

    def __call__(self, windows: Array) -> Numbers:
        """From windows × samples × channels, to the probabilities as windows × classes."""
        last, step = self.layers[-1], max(SAMPLES_AT_ONCE // windows.shape[1], 1)
        assert isinstance(last, Dense)
        found = np.zeros((len(windows), len(last.bias)))
        for first in range(0, len(windows), step):
            values = (windows[first : first + step] - self.centre) / self.scale
            values, statistics = self.decomposition(values) if self.decomposition else (values, values[:, 0, :0])
            for layer in self.layers:
                values = layer(joined(values, statistics) if layer is self.first_dense else values)
            found[first : first + step] = softmax(values)
        return found


def joined(values: Array, statistics: Array) -> Array:
    """What the first dense layer reads, as windows × 1 × inputs."""
    return np.hstack([values.reshape(len(values), -1), statistics])[:, None]
