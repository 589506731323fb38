"""Keras builds and trains the network that a model describes. No seed is global, so threads can train side by side."""

from typing import Any

import numpy as np

from mm2nn.analyses.classify.learners import Windows
from mm2nn.ir.convolution import STATISTICS
from mm2nn.learning.network.continual import Member
from mm2nn.learning.network.convolution import ConvolutionalStructure
from mm2nn.learning.network.keras_trainer import ACTIVATIONS, load_keras
from mm2nn.metamodels import network as net


def train(description: net.ConvolutionalNetworkModel, windows: Windows, seed: int) -> Member:
    """Trains the described network, and returns it in a form that runs and learns on without Keras."""
    return train_with_keras(description, windows, seed)[0]


def train_with_keras(description: net.ConvolutionalNetworkModel, windows: Windows, seed: int) -> tuple[Member, Any]:
    """Each class is drawn as often as any other. The Keras model takes decomposed windows, and has no softmax.

    Keras lists each layer's kernel and then its bias, which is the order of a structure's weights.
    """
    keras, _ = load_keras()
    random, structure = np.random.default_rng(seed), ConvolutionalStructure.of(description, windows.values)
    model = _keras_model(description, random)
    chances = 1 / np.bincount(windows.classes)[windows.classes]
    draws = random.choice(len(windows), (description.steps, description.batchSize), p=chances / chances.sum())
    rate = keras.optimizers.schedules.CosineDecay(description.learningRate, description.steps)
    optimizer = keras.optimizers.AdamW(rate, weight_decay=description.weightDecay, global_clipnorm=1.0)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, jit_compile=False)
    for rows in draws:
        model.train_on_batch(structure.decomposed(windows.values[rows], random), windows.classes[rows])
    weights = np.concatenate([part.ravel() for part in model.get_weights()], dtype=np.float64)
    return Member.fresh(structure, weights), model


def _keras_model(description: net.ConvolutionalNetworkModel, random: np.random.Generator) -> Any:
    keras, _ = load_keras()
    layers = keras.layers
    shapes = keras.Input((description.window - 1, len(description.channels)))
    values, statistics = shapes, keras.Input((STATISTICS * len(description.channels),))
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
            case net.StatisticsLayer():
                step, values = layers.Concatenate(), [layers.Flatten()(values), statistics]
            case net.DenseLayer():
                step = layers.Dense(layer.units, ACTIVATIONS[layer.activation], kernel_initializer=start)
        values = step(values)
    return keras.Model((shapes, statistics), values)
