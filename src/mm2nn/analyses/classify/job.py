"""A `classify` statement with the query for each of its files."""

from dataclasses import dataclass, replace

from pyecore.ecore import EObject

from mm2nn.analyses.classify.learners import BALANCERS, LEARNERS, ClassifySettings, require
from mm2nn.analyses.classify.statement import WINDOW
from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.data import Query, load
from mm2nn.data.intake import group_keys, with_keys
from mm2nn.ir.expressions import Reference
from mm2nn.language import CheckedModel, folder

HELD = "hold out"  # no variable of a model can have this name


@dataclass(frozen=True, eq=False)
class ClassifyJob:
    folder: str
    queries: tuple[Query, ...]
    metric: str
    channels: tuple[str, ...]
    window: int
    hop: int
    asked: ClassifySettings
    held: str  # what is held out, as the model names it
    held_levels: tuple[str, ...]  # with none, each in turn
    digest: str


def prepare_job(model: CheckedModel, statement: EObject, seed: int) -> ClassifyJob:
    asked = ClassifySettings(
        statement.learner or ClassifySettings.learner,
        statement.balance or ClassifySettings.balance,
        statement.budgetSeconds,
        seed,
    )
    asked = replace(asked, trials=statement.trials)
    for clause, choice, known in (("using", asked.learner, LEARNERS), ("balance", asked.balance, BALANCERS)):
        if choice not in known:
            raise InputError(f"{clause} takes {', '.join(known)}{did_you_mean(choice, known)}")
    if asked.budget and asked.learner not in ("best", "cnn"):
        raise InputError("budget needs `using best` or `using cnn`")
    require(asked)
    window, variable = statement.window or WINDOW, statement.holdOutVariable
    queries, held = model.queries[folder(statement)], Reference(variable.name) if variable else statement.holdOutColumn
    if queries[0].order_by is not None:
        raise InputError('classify takes no `order by`; to test on a later time, write `hold out period == "2024"`')
    queries = with_keys(queries, group_keys(queries[0]) | ({HELD: held} if held else {}))
    if statement.holdOutColumn:
        load(replace(queries[0], where=()))
    return ClassifyJob(
        folder(statement),
        queries,
        statement.metric.name,
        tuple(one.name for one in statement.signals),
        window,
        statement.hop or window,
        asked,
        variable.name if variable else statement.holdOutColumn or "",
        tuple(statement.holdOutLevels),
        model.digest,
    )
