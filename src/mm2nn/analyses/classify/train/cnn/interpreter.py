"""Keras builds and trains the network that a model describes. No seed is global, so threads can train side by side."""

from dataclasses import replace
from typing import Any

import numpy as np

from mm2nn.analyses.classify.learners import Windows
from mm2nn.analyses.classify.runtime.convolution import Convolution, ConvolutionalNetwork, Dense, Pooling
from mm2nn.ir.columns import Array, Numbers
from mm2nn.learning.network.keras_trainer import ACTIVATIONS, load_keras
from mm2nn.metamodels import network as net


def train(description: net.ConvolutionalNetworkModel, windows: Windows, seed: int) -> ConvolutionalNetwork:
    """Trains the described network, and returns it in a form that runs without Keras."""
    return network_of(description, train_with_keras(description, windows, seed))


def train_with_keras(description: net.ConvolutionalNetworkModel, windows: Windows, seed: int) -> Any:
    """Each class is drawn as often as any other. The Keras model takes scaled windows, and leaves out the softmax."""
    keras, _ = load_keras()
    random, (centre, scale) = np.random.default_rng(seed), _scaling(description)
    model = _keras_model(description, random)
    chances = 1 / np.bincount(windows.classes)[windows.classes]
    draws = random.choice(len(windows), (description.steps, description.batchSize), p=chances / chances.sum())
    rate = keras.optimizers.schedules.CosineDecay(description.learningRate, description.steps)
    optimizer = keras.optimizers.AdamW(rate, weight_decay=description.weightDecay, global_clipnorm=1.0)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, jit_compile=False)
    for rows in draws:
        values = _varied(windows.values[rows], description, random)
        model.train_on_batch(((values - centre) / scale).astype(np.float32), windows.classes[rows])
    return model


def _varied(values: Array, description: net.ConvolutionalNetworkModel, random: np.random.Generator) -> Numbers:
    """Or the network would know the few training runs by their phase and loudness."""
    reach = int(description.shift * description.window / 2)
    rolled = np.array([np.roll(window, random.integers(-reach, reach + 1), axis=0) for window in values])
    level = rolled.mean(axis=1, keepdims=True)
    return np.asarray(level + (rolled - level) * random.lognormal(0, description.gainSpread, (len(values), 1, 1)))


def network_of(description: net.ConvolutionalNetworkModel, model: Any) -> ConvolutionalNetwork:
    """The emphasis becomes part of the first filters, which grow by one sample."""
    weights = (part.astype(np.float64) for part in model.get_weights())
    layers = list[Convolution | Pooling | Dense]()
    for layer in description.layers:
        match layer:
            case net.ConvolutionLayer():
                layers.append(Convolution(next(weights), next(weights), layer.stride))
            case net.PoolingLayer():
                layers.append(Pooling(layer.width, layer.keeps == "largest"))
            case net.DenseLayer():
                layers.append(Dense(next(weights), next(weights), layer.activation == "rectifier"))
    first = layers[0]
    assert isinstance(first, Convolution)
    late, early = (np.pad(first.kernel, (ends, (0, 0), (0, 0))) for ends in ((1, 0), (0, 1)))
    layers[0] = replace(first, kernel=late - _emphasis(description)[:, None] * early)
    return ConvolutionalNetwork(*_scaling(description), tuple(layers))


def _scaling(description: net.ConvolutionalNetworkModel) -> tuple[Numbers, Numbers]:
    centre, scale = np.array([(channel.centre, channel.scale) for channel in description.channels]).T
    return centre, scale


def _emphasis(description: net.ConvolutionalNetworkModel) -> Array:
    return np.array([channel.emphasis for channel in description.channels], np.float32)


def _keras_model(description: net.ConvolutionalNetworkModel, random: np.random.Generator) -> Any:
    keras, _ = load_keras()
    layers = keras.layers
    given = keras.Input((description.window, len(description.channels)))
    values = given[:, 1:] - given[:, :-1] * _emphasis(description)
    for layer in description.layers:
        seed = int(random.integers(2**31))
        start = keras.initializers.HeUniform(seed)
        match layer:
            case net.ConvolutionLayer():
                step = layers.Conv1D(
                    layer.filters, layer.width, layer.stride, activation="relu", kernel_initializer=start
                )
            case net.PoolingLayer():
                step = (layers.MaxPooling1D if layer.keeps == "largest" else layers.AveragePooling1D)(layer.width)
            case net.DropoutLayer():
                step = layers.Dropout(layer.share, seed=seed)
            case net.DenseLayer():
                values = layers.Flatten()(values)
                step = layers.Dense(layer.units, ACTIVATIONS[layer.activation], kernel_initializer=start)
        values = step(values)
    return keras.Model(given, values)
