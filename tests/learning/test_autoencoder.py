import numpy as np
import pytest

from mm2nn.analyses.batches.runtime.autoencoder import STEPS, reconstruct, shapes_of
from mm2nn.analyses.batches.train.autoencoder import keras_model, weights_of
from support import needs_keras


def test_a_shape_is_the_mean_of_each_part_of_a_phase():
    shapes = shapes_of(np.r_[np.arange(2.0 * STEPS), np.full(2 * STEPS, np.nan)][:, None], phases=2)
    assert shapes[0, :, 0] == pytest.approx(2 * np.arange(STEPS) + 0.5) and np.isnan(shapes[1]).all()


@needs_keras
@pytest.mark.slow
def test_numpy_reconstructs_as_keras_does():
    random, model = np.random.default_rng(0), keras_model(sensors=3, phases=2)
    model.set_weights([random.normal(0, 0.3, part.shape) for part in model.get_weights()])
    inputs = random.normal(size=(4, STEPS, 5))
    assert reconstruct(weights_of(model), inputs) == pytest.approx(model(inputs).numpy(), abs=1e-5)
