"""What a stored network is taught: the new rows and, with replay, what it keeps of the earlier ones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Array, Numbers
from mm2nn.learning.network.continual import Member, TrainingSet
from mm2nn.learning.network.expansion import grow_network, widen_inputs, widen_scale
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import WINDOW

BLENDS = 4  # for each row of the buffer
BLEND_SHARE = 0.5  # of an earlier task's draws
RAREST = 1e-4  # of all draws


def expand_network(checkpoint: Checkpoint, rows: Rows, wider: bool, random: np.random.Generator) -> Checkpoint:
    """Adds inputs and outputs for new levels and, if `wider`, hidden neurons; its predictions stay."""
    preparation, outputs = widen_inputs(checkpoint.preparation, rows.table), len(rows.metric.levels) or 1
    domain = checkpoint.domain_with(rows)
    return replace(
        checkpoint,
        task=replace(checkpoint.task, metric=rows.metric),
        preparation=preparation,
        scale=widen_scale(checkpoint.scale, rows.targets, domain),
        domain=domain,
        watched=widen_inputs(checkpoint.watched, rows.table),
        members=tuple(grow_network(member, preparation, outputs, wider, random) for member in checkpoint.members),
    )


def training_sets(
    before: Checkpoint, expanded: Checkpoint, rows: Rows, replay: bool, random: np.random.Generator
) -> Iterator[tuple[tuple[Member, ...], TrainingSet]]:
    """One for each run of members that have one structure. `expanded` is `before` after `expand_network`."""
    for structure, alike in groupby(zip(before.members, expanded.members, strict=True), lambda pair: pair[1].structure):
        teachers, students = zip(*alike, strict=True)
        training_set = plain_training_set(expanded, rows, structure)
        if replay:
            training_set = _with_replay(training_set, before, expanded, teachers, structure, random)
        yield students, _balanced(training_set) if expanded.is_convolutional else training_set


def plain_training_set(checkpoint: Checkpoint, rows: Rows, structure: Structure) -> TrainingSet:
    """The new rows alone, with no replay."""
    x = matrix(checkpoint, rows.table, structure)
    return TrainingSet(
        x, checkpoint.scale.encode(rows.targets), np.full(len(x), 1 / len(x)), checkpoint.scale.encoded_censoring
    )


def matrix(checkpoint: Checkpoint, table: pd.DataFrame, structure: Structure) -> Array:
    """The features or the windows of a table, as the stored network reads them."""
    if checkpoint.is_convolutional:
        return np.stack(table[WINDOW].tolist())
    return checkpoint.preparation.matrix(table, structure.features)


def decay(checkpoint: Checkpoint, rows: Rows) -> float:
    """The build's weight penalty, spread over all the rows that have shaped the network."""
    return checkpoint.penalty / (len(rows) + sum(one.rows for one in checkpoint.experiences))


def weigh_by_share(amounts: Numbers) -> tuple[float, ...]:
    """As in a build, a rarer class counts more when one is chosen. A class that was not shown gets no such help."""
    rarity = np.where(amounts > 0, amounts.max() / np.maximum(amounts, RAREST), 1)
    return tuple(np.sqrt(rarity).round(1).tolist())


def _balanced(training_set: TrainingSet) -> TrainingSet:
    """As in its build, a convolutional network draws all classes equally often."""
    classes = training_set.y.argmax(axis=-1).ravel()
    return replace(training_set, shares=training_set.shares / np.bincount(classes, training_set.shares)[classes])


def _with_replay(
    new: TrainingSet,
    before: Checkpoint,
    expanded: Checkpoint,
    teachers: tuple[Member, ...],
    structure: Structure,
    random: np.random.Generator,
) -> TrainingSet:
    """Every task is drawn equally often. Lest the few stored rows be learned by heart, blends of two of them
    join in, with what the network said of those before."""
    parts = [new]
    for earlier in before.experiences:
        rows, count = expanded.rows([earlier.buffer]), BLENDS * len(earlier.buffer)
        stored = matrix(expanded, rows.table, structure), expanded.scale.encode(rows.targets)
        parts.append(TrainingSet(*stored, earlier.shares * (1 - BLEND_SHARE)))
        one, other = random.choice(len(rows), (2, count), p=earlier.shares / earlier.shares.sum())
        blends, along = rows.table.iloc[one].reset_index(drop=True), random.uniform(0, 0.5, count)
        for name in [*blends.select_dtypes("number"), *[WINDOW] * before.is_convolutional]:
            values = rows.table[name].to_numpy()
            blends[name] = values[one] + along * np.nan_to_num(values[other] - values[one])
        x = matrix(before, blends, teachers[0].structure)
        said = np.array([teacher.network(x) for teacher in teachers])
        if before.scale.origin != expanded.scale.origin:
            said = expanded.scale.encode(replace(before.scale, smearing=1.0).decode(said))
        said = np.pad(said, ((0, 0), (0, 0), (0, new.y.shape[1] - said.shape[2])))
        parts.append(TrainingSet(matrix(expanded, blends, structure), said, np.full(count, BLEND_SHARE / count)))
    y = np.concatenate([np.broadcast_to(part.y, (len(teachers), *part.y.shape[-2:])) for part in parts], axis=1)
    x, shares = np.concatenate([part.x for part in parts]), np.concatenate([part.shares for part in parts])
    return TrainingSet(x, y, shares, new.censoring)
