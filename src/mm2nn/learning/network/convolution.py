"""A convolutional network model as arrays, and its passes in numpy, so that it can learn on as a dense one does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mm2nn.ir.columns import Array, Numbers
from mm2nn.ir.convolution import (
    QUIET,
    SAMPLES_AT_ONCE,
    STATISTICS,
    Convolution,
    ConvolutionalNetwork,
    Decomposition,
    Dense,
    Pooling,
    changes_and_statistics,
    joined,
)
from mm2nn.ir.estimators import softmax
from mm2nn.learning.network.structure import Structure
from mm2nn.metamodels import network as net

Backward: TypeAlias = Callable[[Array], Array]  # from the slopes by a layer's outputs to those by its inputs
LEAST_SHRINKAGE = 0.01


@dataclass(frozen=True)
class LayerShape:
    """One layer. A convolution or dense layer has its size in the edges of the structure."""

    kind: Literal["convolution", "largest", "mean", "statistics", "dense", "dropout"]
    width: int = 0
    stride: int = 1
    share: float = 0.0  # that is dropped


@dataclass(frozen=True, eq=False, kw_only=True)
class ConvolutionalStructure(Structure):
    """It reads windows, and no features. A convolution's matrix has a row for each input at each place of its width."""

    shapes: tuple[LayerShape, ...]
    window: int
    channels: tuple[str, ...]
    centre: Numbers
    scale: Numbers
    decomposition: Decomposition
    learning_rate: float
    weight_decay: float
    shift: float
    gain_spread: float
    batch: int
    steps: int

    @classmethod
    def of(cls, model: net.ConvolutionalNetworkModel, windows: Array) -> "ConvolutionalStructure":
        """The statistics are whitened on these training windows."""
        shapes, sizes, places, depth = list[LayerShape](), [], model.window - 1, len(model.channels)
        for layer in model.layers:
            match layer:
                case net.ConvolutionLayer():
                    shapes.append(LayerShape("convolution", layer.width, layer.stride))
                    sizes.append((layer.width * depth + 1, layer.filters))
                    places, depth = (places - layer.width) // layer.stride + 1, layer.filters
                case net.PoolingLayer():
                    shapes.append(LayerShape(layer.keeps, layer.width))
                    places //= layer.width
                case net.DropoutLayer():
                    shapes.append(LayerShape("dropout", share=layer.share))
                case net.StatisticsLayer():
                    shapes.append(LayerShape("statistics"))
                    places, depth = 1, places * depth + STATISTICS * len(model.channels)
                case net.DenseLayer():
                    shapes.append(LayerShape("dense"))
                    sizes.append((places * depth + 1, layer.units))
                    places, depth = 1, layer.units
        centre, scale, emphasis = np.array([(one.centre, one.scale, one.emphasis) for one in model.channels]).T
        return cls(
            features=(),
            edges=tuple(np.ones(size, bool) for size in sizes),
            activations=("rectifier",) * (len(sizes) - 1) + ("softmax",),
            shapes=tuple(shapes),
            window=model.window,
            channels=tuple(one.name for one in model.channels),
            centre=centre,
            scale=scale,
            decomposition=_decomposition(windows, centre, scale, emphasis),
            learning_rate=model.learningRate,
            weight_decay=model.weightDecay,
            shift=model.shift,
            gain_spread=model.gainSpread,
            batch=model.batchSize,
            steps=model.steps,
        )

    def model(self, name: str, classes: Sequence[str]) -> net.ConvolutionalNetworkModel:
        """Undoes `of`."""
        layers, sizes = list[net.Layer](), [edges.shape[1] for edges in self.edges]
        for shape in self.shapes:
            if shape.kind == "convolution":
                layers.append(net.ConvolutionLayer(filters=sizes.pop(0), width=shape.width, stride=shape.stride))
            elif shape.kind == "dense":
                layers.append(net.DenseLayer(units=sizes.pop(0), activation="rectifier" if sizes else "softmax"))
            elif shape.kind == "dropout":
                layers.append(net.DropoutLayer(share=shape.share))
            elif shape.kind == "statistics":
                layers.append(net.StatisticsLayer())
            else:
                layers.append(net.PoolingLayer(width=shape.width, keeps=shape.kind))
        numbers = (one.tolist() for one in (self.centre, self.scale, self.decomposition.emphasis))
        channels = zip(self.channels, *numbers, strict=True)
        return net.ConvolutionalNetworkModel(
            name=name,
            window=self.window,
            learningRate=self.learning_rate,
            weightDecay=self.weight_decay,
            shift=self.shift,
            gainSpread=self.gain_spread,
            batchSize=self.batch,
            steps=self.steps,
            channels=[net.Channel(name=one, centre=c, scale=s, emphasis=e) for one, c, s, e in channels],
            classes=[net.Text(value=one) for one in classes],
            layers=layers,
        )

    def network(self, weights: NDArray[Any]) -> ConvolutionalNetwork:  # type: ignore[override]
        layers, matrices = list[Convolution | Pooling | Dense](), self.layers(weights.astype(np.float64))
        for shape in self.shapes:
            if shape.kind == "convolution":
                matrix = matrices.pop(0)
                layers.append(
                    Convolution(matrix[:-1].reshape(shape.width, -1, len(matrix.T)), matrix[-1], shape.stride)
                )
            elif shape.kind == "dense":
                matrix = matrices.pop(0)
                layers.append(Dense(matrix[:-1], matrix[-1], rectified=bool(matrices)))
            elif shape.kind in ("largest", "mean"):
                layers.append(Pooling(shape.width, shape.kind == "largest"))
        return ConvolutionalNetwork(self.centre, self.scale, tuple(layers), self.decomposition)

    def recentred(self, windows: Array) -> "ConvolutionalStructure":
        """For another machine, whose levels would else lie where the statistics are squashed."""
        middle = _statistics(windows, self.centre, self.scale, self.decomposition.emphasis).mean(axis=0)
        return replace(self, decomposition=replace(self.decomposition, middle=middle))

    def decomposed(self, windows: Array, random: np.random.Generator | None = None) -> tuple[Array, Array]:
        """With `random` they are made louder and rolled, or the few training runs would be known by heart.

        The shapes are rolled, and not the samples, whose ends would meet in a step.
        """
        values = np.ascontiguousarray(windows.mT, np.float32)
        values = (values - self.centre.astype(np.float32)[:, None]) / self.scale.astype(np.float32)[:, None]
        if random:
            levels, gains = values.mean(axis=2, keepdims=True), random.lognormal(0, self.gain_spread, len(values))
            values = levels + (values - levels) * gains.astype(np.float32)[:, None, None]
        shapes, statistics = self.decomposition(values.mT)
        if random:
            reach = int(self.shift * self.window / 2)
            shapes = np.array([np.roll(one, random.integers(-reach, reach + 1), axis=1) for one in shapes.mT]).mT
        return np.ascontiguousarray(shapes), statistics


def _statistics(windows: Array, centre: Numbers, scale: Numbers, emphasis: Numbers) -> Numbers:
    parts = np.array_split(windows, min(len(windows), windows[..., 0].size // SAMPLES_AT_ONCE + 1))
    return np.vstack([changes_and_statistics((one - centre) / scale, emphasis)[1] for one in parts])


def _decomposition(windows: Array, centre: Numbers, scale: Numbers, emphasis: Numbers) -> Decomposition:
    """Signals rise and fall together, and the class often lies in how they differ. Few windows show little of that."""
    statistics = _statistics(windows, centre, scale, emphasis)
    middle, spread = statistics.mean(axis=0), np.hypot(statistics.std(axis=0), QUIET)
    variances, axes = np.linalg.eigh(np.cov(statistics / spread, rowvar=False, ddof=0))
    shrinkage = max(LEAST_SHRINKAGE, len(middle) / len(statistics))
    return Decomposition(emphasis, middle, axes / np.sqrt(variances + shrinkage) @ axes.T / spread[:, None])


class ConvolutionalPasses:
    """Follows one network's weights as they change in place. With `random`, windows vary and neurons drop out."""

    def __init__(
        self, structure: ConvolutionalStructure, weights: NDArray[np.float32], random: np.random.Generator | None
    ) -> None:
        self._structure, self._layers, self._random = structure, structure.layers(weights), random
        self._backwards, self._slopes = list[Backward](), list[Array]()

    def forward(self, windows: Array) -> Array:
        """The probabilities, as windows × classes."""
        values, statistics = self._structure.decomposed(windows, self._random)
        self._backwards, layers = [], iter(self._layers)
        for shape in self._structure.shapes:
            if shape.kind in ("convolution", "dense"):
                values, backward = self._weighted(values, next(layers), shape.width or values.shape[1], shape.stride)
            elif shape.kind == "statistics":
                values, backward = _joined(values, statistics)
            elif shape.kind != "dropout":
                values, backward = _pooled(values, shape.width, shape.kind == "largest")
            elif self._random:
                values, backward = _dropped(values, shape.share, self._random)
            else:
                continue
            self._backwards.append(backward)
        return softmax(values[:, 0].astype(np.float64)).astype(np.float32)

    def backward(self, delta: Array) -> Array:
        """A quantity's slopes as windows × weights, from those by the last layer's sums."""
        self._slopes, delta = [], delta[:, None].astype(np.float32)
        for backward in reversed(self._backwards):
            delta = backward(delta)
        return np.concatenate([one.reshape(len(one), -1) for one in reversed(self._slopes)], axis=1)

    def _weighted(self, values: Array, layer: Array, width: int, stride: int) -> tuple[Array, Backward]:
        """A dense layer is a convolution as wide as its input."""
        count, _, depth = values.shape
        fields = sliding_window_view(values.reshape(count, -1), width * depth, axis=1)[:, :: stride * depth].copy()
        sums, places = fields @ layer[:-1] + layer[-1], fields.shape[1]
        is_first, is_last = layer is self._layers[0], layer is self._layers[-1]

        def backward(delta: Array) -> Array:
            delta = delta if is_last else delta * (sums > 0)
            self._slopes += [np.ones(places, np.float32) @ delta, fields.mT @ delta]
            if is_first:
                return delta
            spread, found = (delta @ layer[:-1].T).reshape(count, places, width, depth), np.zeros_like(values)
            for place in range(width):
                found[:, place::stride][:, :places] += spread[:, :, place]
            return found

        return sums if is_last else np.maximum(sums, 0), backward


def _pooled(values: Array, width: int, largest: bool) -> tuple[Array, Backward]:
    count, places, depth = len(values), values.shape[1] // width, values.shape[2]
    parts = np.ascontiguousarray(values[:, : places * width].reshape(count, places, width, depth).transpose(2, 0, 1, 3))
    pooled = parts.max(axis=0) if largest else parts.mean(axis=0)

    def backward(delta: Array) -> Array:
        counted = (parts == pooled).astype(np.float32) if largest else np.ones_like(parts)
        shared, found = counted * (delta / counted.sum(axis=0)), np.zeros_like(values)
        found[:, : places * width] = shared.transpose(1, 2, 0, 3).reshape(count, -1, depth)
        return found

    return pooled, backward


def _joined(values: Array, statistics: Array) -> tuple[Array, Backward]:
    return joined(values, statistics), lambda delta: delta[..., : values[0].size].reshape(values.shape)


def _dropped(values: Array, share: float, random: np.random.Generator) -> tuple[Array, Backward]:
    kept = ((random.random(values.shape) >= share) / (1 - share)).astype(np.float32)
    return values * kept, lambda delta: delta * kept
