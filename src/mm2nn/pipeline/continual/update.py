"""One more experience: from a checkpoint and new rows to the next checkpoint."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.parallel import one_thread
from mm2nn.data.files import natural_key
from mm2nn.ir.columns import Indices, Numbers, level_key
from mm2nn.learning.network.continual import Member, train_on, with_fisher
from mm2nn.learning.preparation import CategoryInput
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.continual.experience import Experience, fingerprints, split_off_test_rows
from mm2nn.pipeline.continual.replay import decay, expand_network, matrix, training_sets, weigh_by_share
from mm2nn.pipeline.problem import FEWEST_ROWS, MOST_CLASSES, MOST_LEVELS

STRATEGIES = {
    "replay": "replay",
    "ewc": "elastic weight consolidation",
    "si": "synaptic intelligence",
    "transfer": "transfer (plain fine-tuning)",
}
STRENGTH = 100.0  # λ; a published study of milling found 102 best
MOSTLY_DISTINCT = 0.9


def respell_levels(checkpoint: Checkpoint, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that the checkpoint keeps, with known levels spelled as they first were."""
    inputs = {**checkpoint.preparation.inputs, **checkpoint.watched.inputs}
    known = {name: one.levels for name, one in inputs.items() if isinstance(one, CategoryInput)}
    table = table.filter(checkpoint.columns).copy()
    for name, levels in (known | {checkpoint.task.metric.name: checkpoint.task.metric.levels}).items():
        if levels and name in table:
            first = {level_key(level): level for level in levels}
            spellings = {level: first.get(level_key(level), level) for level in table[name].cat.categories}
            table[name] = table[name].astype(object).map(spellings).astype("category")
    return table


def find_unseen_rows(checkpoint: Checkpoint, table: pd.DataFrame) -> Indices:
    """The rows that no earlier task had. Where rows repeat anyway, a repeat says nothing."""
    prints, earlier = fingerprints(table), [one.prints for one in checkpoint.experiences]
    telling = [one for one in earlier if len(np.unique(one)) >= MOSTLY_DISTINCT * len(one)]
    if any(np.array_equal(prints, one) for one in earlier):
        return np.zeros(0, np.intp)
    return np.flatnonzero(~np.isin(prints, np.concatenate([prints[:0], *telling])))


def continue_training(
    checkpoint: Checkpoint, name: str, rows: Rows, strategy: str, strength: float | None, seed: int
) -> Checkpoint:
    """The table of `rows` is respelled. Those of its rows that are held out shape nothing but the list of classes."""
    random = np.random.default_rng([seed, len(checkpoint.experiences)])
    rows = replace(rows, metric=replace(checkpoint.task.metric, levels=_levels(checkpoint, rows.table)))
    split = split_off_test_rows(rows, random)
    if not len(split.test):
        raise InputError(
            "the new data can't be both learned from and tested on, since runs and groups are never split: "
            "bring at least two of them" + (", of one class" if rows.metric.levels else "")
        )
    experience, rows = Experience.of(name, rows, split, random), rows.take(split.train)
    with one_thread():
        before = _weighed(checkpoint) if len(checkpoint.experiences) == 1 else checkpoint
        # A new neuron has no importance, so nothing would hold it back from spoiling the earlier tasks.
        expanded = expand_network(before, rows, checkpoint.may_grow and strategy not in ("ewc", "si"), random)
        members, shares = list[Member](), list[Numbers]()
        for students, training_set in training_sets(before, expanded, rows, strategy == "replay", random):
            stiffness = (strength or STRENGTH) * np.array([_importance(pupil, strategy) for pupil in students])
            trained = train_on(students, training_set, stiffness, decay(checkpoint, rows), random)
            members += [with_fisher(member, training_set.x[: len(rows)]) for member in trained]
            shares.append(training_set.shares @ training_set.y.reshape(-1, *training_set.y.shape[-2:])[0])
    favour = weigh_by_share(shares[0]) if rows.metric.levels and not checkpoint.is_convolutional else ()
    if (inspection := checkpoint.task.inspection).has_costs:
        odds = inspection.escape_cost / inspection.reject_cost
        favour = tuple(np.where(inspection.is_bad(rows.metric.levels), odds, 1).tolist())
    return replace(
        expanded, members=tuple(members), decision_weights=favour, experiences=(*checkpoint.experiences, experience)
    )


def _levels(checkpoint: Checkpoint, table: pd.DataFrame) -> tuple[str, ...]:
    metric = checkpoint.task.metric
    if len(table) < FEWEST_ROWS:
        raise InputError(f"{metric.name} has a value in {len(table)} new rows; learning needs at least {FEWEST_ROWS}")
    for name, count in table.select_dtypes("category").nunique().items():
        if count > MOST_LEVELS:
            raise InputError(f"{name} has {count:,} levels and the limit is {MOST_LEVELS:,}; is it an id or a number?")
    if not metric.levels:
        return ()
    levels = tuple(dict.fromkeys([*metric.levels, *sorted(table[metric.name].unique(), key=natural_key)]))
    if len(levels) > MOST_CLASSES:
        raise InputError(f"{metric.name} would have {len(levels):,} levels; at most {MOST_CLASSES} can be predicted")
    return levels


def _weighed(checkpoint: Checkpoint) -> Checkpoint:
    """The importances for the first build's task, from its buffer.

    A build records no path for synaptic intelligence. Half the curvature stands in, which is what the path gives
    on a quadratic loss.
    """
    members = list[Member]()
    for structure, alike in groupby(checkpoint.members, lambda member: member.structure):
        x = matrix(checkpoint, checkpoint.experiences[0].buffer, structure)
        members += [with_fisher(member, x) for member in alike]
    return replace(checkpoint, members=tuple(replace(member, synaptic=member.fisher / 2) for member in members))


def _importance(member: Member, strategy: str) -> Numbers:
    return {"ewc": member.fisher, "si": 2 * member.synaptic}.get(strategy, np.zeros_like(member.weights))
