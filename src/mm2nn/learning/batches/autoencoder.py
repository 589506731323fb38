"""Trains the LSTM autoencoder with Keras. One model serves all phases, and is told which it sees."""

import warnings
from typing import Any

import numpy as np

from mm2nn.core.columns import Numbers
from mm2nn.learning.network.keras_trainer import load_keras
from mm2nn.scoring.batches.autoencoder import STEPS, Autoencoder, network_inputs, reconstructed

UNITS, RATE, BATCH = 16, 0.01, 32
ROUNDS, STEPS_IN_ROUND, PATIENCE = 30, 20, 3
MOST_HELD_OUT = 100


def train_autoencoder(shapes: Numbers, seed: int) -> Autoencoder:
    """`shapes` is batch, phase, step, sensor, with gaps for what a batch lacks. It takes two batches or more."""
    keras, _ = load_keras()
    keras.utils.set_random_seed(seed % 2**32)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        usual = np.nan_to_num(np.nanmedian(shapes, axis=0))
        distances = np.abs(shapes - usual)
        typical, mean = (np.nan_to_num(f(distances, axis=(0, 2))) for f in (np.nanmedian, np.nanmean))
    spread = np.maximum(1.48 * typical, mean / 2)[:, None]
    spread[spread == 0] = 1
    random, phases = np.random.default_rng(seed), len(usual)
    halves = [
        np.array(
            [
                network_inputs(shape, phase, phases)
                for batch in (shapes[first::2] - usual) / spread
                for phase, shape in enumerate(batch)
                if not np.isnan(shape).all()
            ],
            np.float32,
        )
        for first in (0, 1)
    ]
    model = keras_model(shapes.shape[-1], phases)
    start = model.get_weights()
    networks = tuple(_trained(model, start, *pair, random) for pair in (halves, halves[::-1]))
    return Autoencoder(usual, spread, networks)


def keras_model(sensors: int, phases: int) -> Any:
    keras, _ = load_keras()
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((STEPS, sensors + phases)),
            layers.LSTM(UNITS),
            layers.RepeatVector(STEPS),
            layers.LSTM(UNITS, return_sequences=True),
            layers.Dense(sensors),
        ]
    )
    model.compile(keras.optimizers.Adam(RATE), "mean_absolute_error", jit_compile=False)
    return model


def _trained(
    model: Any, start: list[Any], learned: Numbers, held_out: Numbers, random: np.random.Generator
) -> tuple[Numbers, ...]:
    """Stops when the other half is reconstructed no better, before it knows its own half by heart."""
    model.set_weights(start)
    for variable in model.optimizer.variables[2:]:  # the moments, after the step count and the rate
        variable.assign(np.zeros(variable.shape))
    sensors, rounds = model.output_shape[-1], []
    while len(rounds) < ROUNDS and (not rounds or len(rounds) - np.argmin([one[0] for one in rounds]) <= PATIENCE):
        for _ in range(STEPS_IN_ROUND):
            inputs = learned[random.integers(len(learned), size=BATCH)]
            model.train_on_batch(inputs, inputs[..., :sensors])
        weights = tuple(part.astype(np.float64) for part in model.get_weights())
        trial = held_out[:: len(held_out) // MOST_HELD_OUT + 1].astype(np.float64)
        rounds.append((np.mean([np.abs(reconstructed(weights, one) - one[:, :sensors]) for one in trial]), weights))
    return min(rounds, key=lambda one: one[0])[1]
