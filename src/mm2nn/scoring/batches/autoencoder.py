"""An LSTM autoencoder of a phase's course, run in numpy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mm2nn.core.columns import Numbers

STEPS = 16
CLIP = 4.0  # so that one wild sensor does not spoil the reconstruction of the others


@dataclass(frozen=True)
class Autoencoder:
    usual: Numbers  # phase, step, sensor
    spread: Numbers  # phase, 1, sensor
    networks: tuple[tuple[Numbers, ...], ...]  # the weights of each, as Keras lists them

    def misfits(self, phase: int, stretches: Sequence[Numbers]) -> Numbers:
        """For each sensor, the mean error of its reconstruction.

        Each network learned from half of the batches, so the worse of the two is what is left when a batch is new.
        """
        shape = (shape_of(stretches) - self.usual[phase]) / self.spread[phase]
        inputs = network_inputs(shape, phase, len(self.usual))
        errors = [np.abs(reconstructed(weights, inputs) - shape).mean(axis=0) for weights in self.networks]
        return np.asarray(max(errors, key=np.nansum))

    def stored(self) -> dict[str, Any]:
        networks = [[part.tolist() for part in weights] for weights in self.networks]
        return {"usual": self.usual.tolist(), "spread": self.spread.tolist(), "networks": networks}

    @classmethod
    def restored(cls, facts: Mapping[str, Any]) -> "Autoencoder":
        networks = tuple(tuple(map(np.array, weights)) for weights in facts["networks"])
        return cls(np.array(facts["usual"]), np.array(facts["spread"]), networks)


def shape_of(stretches: Sequence[Numbers]) -> Numbers:
    """Each sensor's mean in equal parts of the phase, whatever its length."""
    values = np.concatenate(stretches)
    shape = np.full((STEPS, values.shape[1]), np.nan)
    for sensor, column in enumerate(values.T):
        if len(known := np.flatnonzero(~np.isnan(column))):
            places = np.arange(len(column) + 1)
            sums = np.r_[0, np.interp(places[:-1], known, column[known] - column[known[0]]).cumsum()]
            parts = np.diff(np.interp(np.linspace(0, len(column), STEPS + 1), places, sums))
            shape[:, sensor] = column[known[0]] + parts * STEPS / len(column)
    return shape


def network_inputs(shape: Numbers, phase: int, phases: int) -> Numbers:
    return np.hstack([np.nan_to_num(shape).clip(-CLIP, CLIP), np.tile(np.eye(phases)[phase], (STEPS, 1))])


def reconstructed(weights: Sequence[Numbers], inputs: Numbers) -> Numbers:
    code = _lstm(inputs, *weights[:3])[-1]
    return _lstm(np.tile(code, (STEPS, 1)), *weights[3:6]) @ weights[6] + weights[7]


def _lstm(inputs: Numbers, kernel: Numbers, recurrent: Numbers, bias: Numbers) -> Numbers:
    output = cell = np.zeros(len(recurrent))
    outputs = []
    for sums in inputs @ kernel + bias:
        gates = (sums + output @ recurrent).reshape(4, -1)
        enter, keep, _, show = (1 + np.tanh(gates / 2)) / 2
        cell = keep * cell + enter * np.tanh(gates[2])
        output = show * np.tanh(cell)
        outputs.append(output)
    return np.array(outputs)
