"""A many-to-many LSTM, which gives all lab results after every step of a batch. It is trained anew on each fold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.quality.problems import Lab, LabProblem
from mm2nn.analyses.batches.runtime.lstm import FARTHEST, BatchSequence, LabLstm, Steps
from mm2nn.common.parallel import parallel_map
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.learning.network.keras_trainer import load_keras
from mm2nn.pipeline.schemes import Scheme
from mm2nn.pipeline.scores import Score

USUAL_STEPS, MOST_STEPS = 32, 128
CELLS, BATCHES_AT_ONCE = 24, 32
ROUNDS, UPDATES_IN_A_ROUND, PATIENCE = 40, 20, 8
PADDING = 2 * FARTHEST  # no step can have this value
WATCHED_SHARE = 0.2

Blank: TypeAlias = Callable[[int, int, int], tuple[Any, list[tuple[Any, Numbers]]]]  # a model, and its untrained state


def train_lab_lstm(
    courses: Sequence[BatchSequence], results: Numbers, groups: Indices, phases: int, seed: int, blank: Blank
) -> LabLstm:
    """`results` is batch by lab result, with gaps. A fifth of the groups is only watched, to tell when to stop."""
    keras, tf = load_keras()
    steps, (centre, scale), random = _steps(courses, phases), _standard(results), np.random.default_rng(seed)
    x, y = pad_sequences([steps(course) for course in courses], (results - centre) / scale)
    group = np.unique(groups if len(np.unique(groups)) >= 5 else np.arange(len(x)), return_inverse=True)[1]
    watched = random.permutation(group.max() + 1)[group] < max(WATCHED_SHARE * (group.max() + 1), 1)
    draws = random.choice(np.flatnonzero(~watched), (ROUNDS * UPDATES_IN_A_ROUND, BATCHES_AT_ONCE))
    inputs, targets = tf.constant(x), tf.constant(y)

    model, start = blank(x.shape[2], results.shape[1], seed)
    for variable, value in start:
        variable.assign(value)
    model.fit(
        tf.data.Dataset.from_tensor_slices(draws).map(lambda rows: (tf.gather(inputs, rows), tf.gather(targets, rows))),
        epochs=ROUNDS,
        steps_per_epoch=UPDATES_IN_A_ROUND,
        validation_data=(x[watched], y[watched]),
        validation_batch_size=512,
        callbacks=[keras.callbacks.EarlyStopping(patience=PATIENCE, restore_best_weights=True)],
        shuffle=False,
        verbose=0,
    )
    kernel, recurrent, bias, head, offset = (weights.astype(np.float64) for weights in model.get_weights())
    return LabLstm(steps, kernel, recurrent, bias, head * scale, offset * scale + centre)


def _compiled(inputs: int, results: int, seed: int) -> tuple[Any, list[tuple[Any, Numbers]]]:
    keras, _ = load_keras()
    keras.utils.set_random_seed(seed % 2**32)
    model = build_keras_model(inputs, results)
    optimizer = keras.optimizers.AdamW(0.01, weight_decay=0.05, global_clipnorm=1.0)
    optimizer.build(model.trainable_variables)
    model.compile(optimizer, _loss, steps_per_execution=UPDATES_IN_A_ROUND, jit_compile=False)
    return model, [(one, one.numpy()) for one in (*model.variables, *optimizer.variables)]


def build_keras_model(inputs: int, results: int) -> Any:
    """The untrained Keras model."""
    keras, _ = load_keras()
    layers = keras.layers
    cells = layers.LSTM(CELLS, return_sequences=True)
    cells.supports_masking = True  # else Keras 3.16 drops the mask before the loss, and warns
    return keras.Sequential([keras.Input((None, inputs)), layers.Masking(PADDING), cells, layers.Dense(results)])


def pad_sequences(sequences: Sequence[Numbers], results: Numbers) -> tuple[Any, Any]:
    """The inputs; and for each step the results, followed by their weights, which grow as the batch goes on."""
    shape = (len(sequences), max(map(len, sequences)))
    x = np.full((*shape, sequences[0].shape[1]), PADDING, np.float32)
    y = np.zeros((*shape, 2, results.shape[1]), np.float32)
    for own_x, own_y, sequence, wanted in zip(x, y, sequences, results, strict=True):
        weights = np.arange(1, len(sequence) + 1) ** 2.0
        own_x[: len(sequence)], own_y[:, 0] = sequence, np.nan_to_num(wanted)
        own_y[: len(sequence), 1] = np.outer(weights / weights.mean(), np.isfinite(wanted))
    return x, y.reshape(*shape, -1)


def _loss(wanted: Any, given: Any) -> Any:
    from keras import ops

    results, weights = ops.split(wanted, 2, axis=-1)
    return ops.mean(weights * ops.square(given - results), axis=-1)


def _steps(courses: Sequence[BatchSequence], phases: int) -> Steps:
    lengths = [len(course.values) for course in courses]
    stride = math.ceil(max(float(np.median(lengths)) / USUAL_STEPS, max(lengths) / MOST_STEPS))
    return Steps(stride, phases, *_standard(np.concatenate([Steps.means(one, stride, phases) for one in courses])))


def _standard(values: Numbers) -> tuple[Numbers, Numbers]:
    frame = pd.DataFrame(values)
    return frame.mean().fillna(0).to_numpy(), frame.std(ddof=0).where(frame.max() > frame.min(), 1).to_numpy()


@dataclass(frozen=True, eq=False)
class Recurrent:
    """The LSTM trained on all batches, and the one of each fold."""

    names: list[str]
    final: LabLstm
    folds: dict[tuple[Scheme, int], LabLstm]

    @classmethod
    def train(cls, lab: Lab, courses: Mapping[int, BatchSequence], phases: int, schemes: set[Scheme]) -> "Recurrent":
        table = lab.dataset.table[[metric.name for metric in lab.metrics]].select_dtypes("number")
        results, shared = table.to_numpy(np.float64), lab.folds()
        measured = np.flatnonzero(np.isfinite(results).any(axis=1))
        parts = {(scheme, k): split.train for scheme in sorted(schemes) for k, split in enumerate(shared[scheme])}
        train = partial(train_lab_lstm, blank=cache(_compiled))  # Keras takes longer to compile it than to train it
        calls = [
            (train, [courses[batch] for batch in rows], results[rows], lab.groups[rows], phases, lab.seed)
            for rows in (np.intersect1d(part, measured) for part in (measured, *parts.values()))
        ]
        final, *folds = parallel_map(calls, locally=True)  # starting Keras in each worker costs more than it saves
        return cls(list(table.columns), final, dict(zip(parts, folds, strict=True)))

    def held_out(self, posed: LabProblem, score: Score, courses: Mapping[int, BatchSequence]) -> Numbers:
        """For the score's batches, each by the network that did not see it."""
        place, shared = self.names.index(posed.problem.task.metric.name), posed.folds[score.scheme]
        tested = zip(posed.batches[score.rows], score.fold, strict=True)
        return np.array([[self.folds[score.scheme, shared[fold]](courses[batch])[place]] for batch, fold in tested])
