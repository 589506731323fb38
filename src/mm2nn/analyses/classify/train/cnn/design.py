"""From a handful of choices to a network model: blocks of convolution, rectifier and pooling, then dense layers."""

from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.classify.learners import Windows
from mm2nn.ir.columns import Array
from mm2nn.ir.convolution import QUIET
from mm2nn.metamodels import network as net

MOST_PLACES = 1024  # after the first convolution, which strides over longer windows
LATER_WIDTH, POOL, BATCH = 5, 4, 32


@dataclass(frozen=True)
class Design:
    """The hyperparameters of a convolutional network."""

    blocks: int = 2
    filters: int = 8  # of the first block; each further one has twice as many
    width: int = 16  # of the first block's filters
    places: int = 1  # the parts of the window that the dense layers can tell apart
    units: int = 64
    dropout: float = 0.1
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    emphasis: float = 1.0  # the share of the sample before that is taken off each sample
    shift: float = 1.0  # the share of its length by which a training window may be rolled
    gain_spread: float = 0.1
    steps: int = 600


def describe_network(design: Design, windows: Windows) -> net.ConvolutionalNetworkModel:
    """Filters and pools shrink to what a short window leaves room for."""
    window = windows.values.shape[1]
    layers, places = list[net.Layer](), window - 1
    for block in range(design.blocks):
        stride = -(-places // MOST_PLACES)
        width = max(min(LATER_WIDTH if block else design.width, places // 2), stride)
        places = (places - width) // stride + 1
        layers.append(net.ConvolutionLayer(filters=design.filters * 2**block, width=width, stride=stride))
        if (pool := min(POOL, places // 8)) > 1:
            layers.append(net.PoolingLayer(width=pool, keeps="largest"))
            places //= pool
    if (pool := places // design.places) > 1:
        layers.append(net.PoolingLayer(width=pool, keeps="mean"))
    layers += [
        net.StatisticsLayer(),
        net.DenseLayer(units=design.units, activation="rectifier"),
        net.DropoutLayer(share=float(design.dropout)),
        net.DenseLayer(units=len(windows.levels), activation="softmax"),
    ]
    channels = [_channel(name, windows.values[..., k], design.emphasis) for k, name in enumerate(windows.channels)]
    return net.ConvolutionalNetworkModel(
        name=windows.metric,
        window=window,
        learningRate=design.learning_rate,
        weightDecay=design.weight_decay,
        shift=float(design.shift),
        gainSpread=float(design.gain_spread),
        batchSize=BATCH,
        steps=design.steps,
        channels=channels,
        classes=[net.Text(value=name) for name in windows.levels],
        layers=layers,
    )


def _channel(name: str, values: Array, emphasis: float) -> net.Channel:
    """The emphasis on change keeps a loud, slow tone from drowning a faint, quick one.

    The scale is a typical window's, so that a few steps don't set it; unless most windows are still.
    """
    swings = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    sizes = np.sqrt(np.square(swings[:, 1:] - emphasis * swings[:, :-1]).mean(axis=1))
    centre = np.float32(values.mean(dtype=np.float64))  # as training and ONNX hold it, or a faint swing would shift
    scale = max(np.median(sizes), QUIET * sizes.mean()) or values.std(dtype=np.float64) or 1
    return net.Channel(name=name, centre=float(centre), scale=float(scale), emphasis=float(emphasis))
