"""`trainer keras`: the same networks and the same loss, trained by Keras on TensorFlow."""

import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mm2nn.common.errors import require_extra
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import Network
from mm2nn.learning.domain import UNBOUNDED, Domain
from mm2nn.learning.network.adam import MEMORY, MOMENTUM, batch_size, centre, schedule
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.network.trainers import adam_steps, suits_marquardt

ACTIVATIONS = {"identity": None, "tanh": "tanh", "logistic": "sigmoid", "rectifier": "relu", "softmax": None}
SMALL_NETWORK_STEPS = 4_000  # their penalty was chosen for weights that have settled
ENVIRONMENT = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",  # it announces itself at any log level
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
}


def require_keras(asker: str = "trainer keras") -> None:
    """Raises InputError, with what to install, if Keras is absent."""
    require_extra("deep", f"`{asker}`", "keras", "tensorflow")


def load_keras() -> tuple[Any, Any]:
    """Keras and TensorFlow, quiet and on one thread."""
    os.environ.update(ENVIRONMENT)
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    return keras, tf


def train_with_keras(
    structure: Structure,
    x: NDArray[Any],
    y: Numbers,
    members: int,
    penalty: float,
    random: np.random.Generator,
    censoring: Domain = UNBOUNDED,
) -> list[Network]:
    """The members are slices of one Keras model, and each has its own first weights and batches."""
    keras, tf = load_keras()
    steps = max(adam_steps(len(x), thorough=True), SMALL_NETWORK_STEPS * suits_marquardt(structure, len(x)))
    shift, seed, shape = centre(structure, x), int(random.integers(2**31)), (batch_size(len(x)), members)
    inputs, targets = tf.constant(x - shift, tf.float32), tf.constant(y, tf.float32)
    rates = tf.constant(schedule(steps), tf.float32)

    def batch(step: Any) -> tuple[Any, Any]:
        rows = tf.random.stateless_uniform(shape, [seed, step], 0, len(x), tf.int32)
        return tf.gather(inputs, rows), tf.gather(targets, rows)

    def loss(measured: Any, sums: Any) -> Any:
        if structure.activations[-1] == "softmax":
            return members * keras.losses.categorical_crossentropy(measured, sums, from_logits=True)
        if censoring.is_bounded:
            beyond = (tf.maximum(sums, measured) <= censoring.low) | (tf.minimum(sums, measured) >= censoring.high)
            sums = tf.where(beyond, measured, sums)
        return members * keras.losses.mean_squared_error(measured, sums) / 2

    weights = np.array([structure.initial(random) for _ in range(members)])
    model = _model(structure, weights, penalty / len(x))
    optimizer: Any = keras.optimizers.Adam(lambda: rates[optimizer.iterations % steps], MOMENTUM, MEMORY)
    model.compile(optimizer, loss, steps_per_execution=steps, jit_compile=False)
    model.fit(tf.data.Dataset.range(steps).map(batch), shuffle=False, verbose=0)

    layers = structure.layers(weights)
    for layer, trained in zip(layers, model.layers, strict=True):
        layer[:, :-1], layer[:, -1] = trained.get_weights()
    layers[0][:, -1] -= shift @ layers[0][:, :-1]
    return [structure.network(member) for member in weights]


def _model(structure: Structure, weights: Numbers, penalty: float) -> Any:
    """A softmax is left to the loss."""
    import keras

    members = len(weights)
    model = keras.Sequential([keras.Input((members, len(structure.features)))])
    decays = structure.layers(structure.decay(penalty))
    bounds = zip(*(structure.layers(np.where(structure.present, end, 0)) for end in structure.bounds), strict=True)
    for layer, (least, most), decay, activation in zip(
        structure.layers(weights), bounds, decays, structure.activations, strict=True
    ):
        dense = keras.layers.EinsumDense(
            "rmi,mio->rmo",  # row, member, input, output
            (members, layer.shape[-1]),
            ACTIVATIONS[activation],
            bias_axes="mo",
            kernel_initializer="zeros",
            kernel_regularizer=keras.regularizers.L2(decay[0, 0] / 2),
            bias_regularizer=keras.regularizers.L2(decay[-1, 0] / 2),
            kernel_constraint=partial(keras.ops.clip, x_min=least[:-1], x_max=most[:-1]),
            bias_constraint=partial(keras.ops.clip, x_min=least[-1], x_max=most[-1]),
        )
        model.add(dense)
        dense.set_weights([layer[:, :-1], layer[:, -1]])
    return model
