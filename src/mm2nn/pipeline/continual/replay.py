"""What a stored network is taught: the new rows and, with replay, what it keeps of the earlier ones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers
from mm2nn.learning.network.continual import Member, TrainingSet
from mm2nn.learning.network.expansion import grown, widened, widened_scale
from mm2nn.learning.network.structure import Structure
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint

BLENDS = 4  # for each row of the buffer
BLEND_SHARE = 0.5  # of an earlier task's draws
RAREST = 1e-4  # of all draws


def expand_network(memory: Checkpoint, rows: Rows, wider: bool, random: np.random.Generator) -> Checkpoint:
    preparation, outputs = widened(memory.preparation, rows.table), len(rows.metric.levels) or 1
    domain = memory.domain_with(rows)
    return replace(
        memory,
        task=replace(memory.task, metric=rows.metric),
        preparation=preparation,
        scale=widened_scale(memory.scale, rows.targets, domain),
        domain=domain,
        watched=widened(memory.watched, rows.table),
        members=tuple(grown(member, preparation, outputs, wider, random) for member in memory.members),
    )


def training_sets(
    before: Checkpoint, roomy: Checkpoint, rows: Rows, replay: bool, random: np.random.Generator
) -> Iterator[tuple[tuple[Member, ...], TrainingSet]]:
    """One for each run of members that have one structure. `roomy` is `before`, `with_room` for the rows."""
    for structure, alike in groupby(zip(before.members, roomy.members, strict=True), lambda pair: pair[1].structure):
        teachers, pupils = zip(*alike, strict=True)
        lesson = plain_training_set(roomy, rows, structure)
        yield pupils, _with_replay(lesson, before, roomy, teachers, structure, random) if replay else lesson


def plain_training_set(memory: Checkpoint, rows: Rows, structure: Structure) -> TrainingSet:
    x = matrix(memory, rows.table, structure)
    return TrainingSet(
        x, memory.scale.encode(rows.targets), np.full(len(x), 1 / len(x)), memory.scale.encoded_censoring
    )


def matrix(memory: Checkpoint, table: pd.DataFrame, structure: Structure) -> Numbers:
    return memory.preparation.matrix(table, structure.features)


def decay(memory: Checkpoint, rows: Rows) -> float:
    """The build's weight penalty, spread over all the rows that have shaped the network."""
    return memory.penalty / (len(rows) + sum(one.rows for one in memory.experiences))


def emphasis(amounts: Numbers) -> tuple[float, ...]:
    """As in a build, a rarer class counts more when one is chosen. A class that was not shown gets no such help."""
    rarity = np.where(amounts > 0, amounts.max() / np.maximum(amounts, RAREST), 1)
    return tuple(np.sqrt(rarity).round(1).tolist())


def _with_replay(
    new: TrainingSet,
    before: Checkpoint,
    roomy: Checkpoint,
    teachers: tuple[Member, ...],
    structure: Structure,
    random: np.random.Generator,
) -> TrainingSet:
    """Every task is drawn equally often. Lest the few stored rows be learned by heart, blends of two of them
    join in, with what the network said of those before."""
    parts = [new]
    for earlier in before.experiences:
        rows, count = roomy.rows([earlier.buffer]), BLENDS * len(earlier.buffer)
        stored = matrix(roomy, rows.table, structure), roomy.scale.encode(rows.targets)
        parts.append(TrainingSet(*stored, earlier.shares * (1 - BLEND_SHARE)))
        one, other = random.choice(len(rows), (2, count), p=earlier.shares / earlier.shares.sum())
        blends, along = rows.table.iloc[one].reset_index(drop=True), random.uniform(0, 0.5, count)
        for name in blends.select_dtypes("number"):
            values = rows.table[name].to_numpy()
            blends[name] = values[one] + along * np.nan_to_num(values[other] - values[one])
        x = matrix(before, blends, teachers[0].structure)
        said = np.array([teacher.network(x) for teacher in teachers])
        if before.scale.origin != roomy.scale.origin:
            said = roomy.scale.encode(replace(before.scale, smearing=1.0).decode(said))
        said = np.pad(said, ((0, 0), (0, 0), (0, new.y.shape[1] - said.shape[2])))
        parts.append(TrainingSet(matrix(roomy, blends, structure), said, np.full(count, BLEND_SHARE / count)))
    y = np.concatenate([np.broadcast_to(part.y, (len(teachers), *part.y.shape[-2:])) for part in parts], axis=1)
    x, shares = np.concatenate([part.x for part in parts]), np.concatenate([part.shares for part in parts])
    return TrainingSet(x, y, shares, new.censoring)
