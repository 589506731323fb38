"""An LSTM autoencoder as a detector. It runs in numpy, so scoring needs no Keras."""

from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.runtime.lstm import lstm_states
from mm2nn.analyses.batches.runtime.residuals import ResidualDetector
from mm2nn.ir.columns import Array, Numbers

STEPS, UNITS = 16, 16
CLIP = 4.0  # so that one wild sensor does not spoil the reconstruction of the others
CALM = 0.1  # added to each error, so that next to none stays next to none


@dataclass(frozen=True, eq=False)
class AutoencoderDetector(ResidualDetector):
    """Scores a batch by its reconstruction error."""

    usual: Numbers  # peer groups × phases × steps × sensors
    spread: Numbers  # phases × 1 × sensors
    networks: Numbers  # for each, the weights that Keras lists, end to end

    WORDS = (("", "takes an unusual course"),)

    def misfits(self, batches: BatchFeatures) -> Numbers:
        """Each network learned from half of the batches, so a training batch is as new to the worse of the two."""
        found = []
        for series, group in zip(batches.series, batches.groups, strict=True):
            shapes = (shapes_of(series, len(self.spread)) - self.usual[group]) / self.spread
            errors = [np.abs(reconstruct(one, network_inputs(shapes)) - shapes).mean(axis=1) for one in self.networks]
            found.append(max(errors, key=np.nansum))
        return np.asarray(np.log(np.array(found)[..., None] + CALM))


def shapes_of(series: Array, phases: int) -> Numbers:
    """Phases × steps × sensors: the means of equal parts of each phase."""
    fine = series.astype(np.float64).reshape(phases, -1, series.shape[-1]).repeat(STEPS, axis=1)
    return np.asarray(fine.reshape(phases, STEPS, -1, series.shape[-1]).mean(axis=2))


def network_inputs(shapes: Numbers) -> Numbers:
    """One network serves all phases, and is told which it sees."""
    which = np.eye(len(shapes))[:, None].repeat(STEPS, axis=1)
    return np.concatenate([np.nan_to_num(shapes).clip(-CLIP, CLIP), which], axis=2)


def reconstruct(network: Numbers, inputs: Numbers) -> Numbers:
    """From sequences × steps × inputs, to sequences × steps × sensors."""
    rows = [inputs.shape[-1], UNITS, 1, UNITS, UNITS, 1]
    *gates, head = np.split(network, 4 * UNITS * np.cumsum(rows))
    gates, head = [part.reshape(-1, 4 * UNITS) for part in gates], head.reshape(UNITS + 1, -1)
    code = lstm_states(inputs, *gates[:3])[:, -1:]
    return np.asarray(lstm_states(code.repeat(STEPS, axis=1), *gates[3:]) @ head[:-1] + head[-1])
