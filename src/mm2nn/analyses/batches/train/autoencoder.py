"""Trains the LSTM autoencoder with Keras."""

import warnings
from typing import Any

import numpy as np

from mm2nn.analyses.batches.runtime.autoencoder import STEPS, UNITS, network_inputs, reconstruct
from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.learning.network.keras_trainer import load_keras

RATE, SEQUENCES_IN_STEP, MOST_HELD_OUT = 0.01, 32, 500
ROUNDS, STEPS_IN_ROUND, PATIENCE = 30, 20, 3


def scaling(shapes: Numbers, groups: Indices, count: int) -> tuple[Numbers, Numbers]:
    """The usual course of each of `count` groups, and the spread around it."""
    with warnings.catch_warnings(action="ignore"):
        usual = np.array([np.nanmedian(shapes[groups == group], axis=0) for group in range(count)])
        distances = np.abs(shapes - usual[groups])
        spread = np.fmax(1.48 * np.nanmedian(distances, axis=(0, 2)), np.nanmean(distances, axis=(0, 2)) / 2)
        least = np.fmax(1e-4 * np.nanmax(np.abs(usual), axis=(0, 2)), 1e-12)
    return usual, np.fmax(spread, least)[:, None]


def train_autoencoders(scaled: Numbers, seed: int) -> Numbers:
    """A network for each half of batches × phases × steps × sensors."""
    load_keras()[0].utils.set_random_seed(seed % 2**32)
    halves = [
        np.concatenate([network_inputs(shapes) for shapes in scaled[first::2]]).astype(np.float32) for first in (0, 1)
    ]
    model, random = keras_model(sensors=scaled.shape[3], phases=scaled.shape[1]), np.random.default_rng(seed)
    start = model.get_weights()
    return np.array([_train(model, start, halves[own], halves[1 - own], random) for own in (0, 1)])


def keras_model(sensors: int, phases: int) -> Any:
    """The untrained encoder and decoder."""
    keras, _ = load_keras()
    model = keras.Sequential(
        [
            keras.Input((STEPS, sensors + phases)),
            keras.layers.LSTM(UNITS),
            keras.layers.RepeatVector(STEPS),
            keras.layers.LSTM(UNITS, return_sequences=True),
            keras.layers.Dense(sensors),
        ]
    )
    model.compile(keras.optimizers.Adam(RATE), "mean_absolute_error", jit_compile=False)
    return model


def weights_of(model: Any) -> Numbers:
    """A Keras model's weights, end to end."""
    return np.concatenate([part.ravel() for part in model.get_weights()], dtype=np.float64)


def _train(model: Any, start: Any, learned: Array, held_out: Array, random: np.random.Generator) -> Numbers:
    """Stops when the other half is reconstructed no better, before it knows its own half by heart."""
    model.set_weights(start)
    for moment in model.optimizer.variables[2:]:  # after the count of steps and the rate
        moment.assign(np.zeros(moment.shape))
    sensors, held_out = model.output_shape[-1], random.permutation(held_out)[:MOST_HELD_OUT]
    networks, errors = list[Numbers](), list[float]()
    while len(errors) < ROUNDS and (not errors or len(errors) - np.argmin(errors) <= PATIENCE):
        for _ in range(STEPS_IN_ROUND):
            inputs = learned[random.integers(len(learned), size=SEQUENCES_IN_STEP)]
            # Stretched copies, or a batch just past the largest so far would be reconstructed badly.
            inputs[..., :sensors] *= random.uniform(0.5, 2, (SEQUENCES_IN_STEP, 1, 1))
            model.train_on_batch(inputs, inputs[..., :sensors])
        networks.append(weights_of(model))
        errors.append(np.abs(reconstruct(networks[-1], held_out) - held_out[..., :sensors]).mean())
    return networks[np.argmin(errors)]
