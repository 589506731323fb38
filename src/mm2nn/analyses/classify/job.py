"""A `classify` statement with the query for each of its files."""

from dataclasses import dataclass, replace
from typing import Any

from mm2nn.analyses.classify.learners import ClassifySettings, require
from mm2nn.analyses.classify.statement import takes_curves
from mm2nn.common.errors import InputError
from mm2nn.data import Query, load
from mm2nn.data.intake import group_keys, with_keys
from mm2nn.ir.expressions import Reference
from mm2nn.language import CheckedModel, folder
from mm2nn.language.model import sample_names
from mm2nn.metamodels import manufacturing as mfg

HELD = "hold out"  # no variable of a model can have this name


@dataclass(frozen=True, eq=False)
class ClassifyJob:
    """The recordings to cut into windows, and how to learn and test their classes."""

    folder: str
    queries: tuple[Query, ...]
    metric: str
    channels: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]  # of each channel, where a row is a curve
    takes_curves: bool  # unless the batches turn out to be long recordings
    window: int
    hop: int
    asked: ClassifySettings
    held: str  # what is held out, as the model names it
    held_levels: tuple[str, ...]  # with none, each in turn
    digest: str
    found: Any = None  # its `WindowSet`, if that is made already, as a reused network needs it


def prepare_job(model: CheckedModel, statement: mfg.Classify, seed: int) -> ClassifyJob:
    """Raises InputError if a column or an extra that the statement needs is absent."""
    asked = ClassifySettings(statement.learner, statement.balance, statement.budgetSeconds, seed, statement.trials)
    require(asked := replace(asked, may_be_trees=not statement.eIsSet("learner")))
    variable, column = statement.holdOutVariable, (statement.holdOutColumn or "").strip()
    queries, held = model.queries[folder(statement)], Reference(variable.name) if variable else column
    if queries[0].order_by is not None:
        raise InputError('classify takes no `order by`; to test on a later time, write `hold out period == "2024"`')
    queries = with_keys(queries, group_keys(queries[0]) | ({HELD: held} if held else {}))
    if column:
        load(replace(queries[0], where=()))
    return ClassifyJob(
        folder(statement),
        queries,
        statement.metric.name,
        tuple(one.name for one in statement.signals),
        tuple(sample_names(one) for one in statement.signals if one.lastPosition is not None),
        takes_curves(statement),
        statement.window,
        statement.hop or statement.window,
        asked,
        variable.name if variable else column,
        tuple(statement.holdOutLevels),
        model.digest,
    )
