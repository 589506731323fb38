"""The one fit: rules, sizing and training, from nothing but the rows that it is given."""

from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from mm2nn.core.predictor import Predictor
from mm2nn.learning.mean import train_mean
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import assemble
from mm2nn.transforms.draft import Decision, Draft, Rule, Task
from mm2nn.transforms.drop_constant import drop_constant
from mm2nn.transforms.prune_undeclared import prune_undeclared
from mm2nn.transforms.select_features import select_features
from mm2nn.transforms.size_network import size_network
from mm2nn.transforms.vote_hidden import vote_hidden

INPUT_RULES: tuple[Rule, ...] = (prune_undeclared, drop_constant, select_features)
FAMILY_RULES: dict[str, tuple[Rule, ...]] = {
    "network": (vote_hidden, size_network),
}
NETWORK_MODEL_RULES: tuple[Rule, ...] = (size_network,)


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: Predictor
    trace: tuple[Decision, ...]
    preparation: Preparation  # of the inputs that stayed
    trained: Trained


def fit(task: Task, rows: Rows) -> Fit:
    # On one thread, sums run in one order, so a seed gives the same weights whatever the cores.
    with threadpool_limits(1):
        draft = Draft(task, rows, task.inputs)
        if task.members:
            draft = _through(NETWORK_MODEL_RULES, draft)
        else:
            draft = _through(INPUT_RULES, draft)
            draft = _through(FAMILY_RULES[task.family], draft) if draft.inputs else draft
        trained = (
            draft.plans[-1].train(rows, draft.preparation, draft.random("train")) if draft.plans else train_mean(rows)
        )
    return Fit(assemble(task, draft.preparation, trained), draft.trace, draft.preparation, trained)


def _through(rules: tuple[Rule, ...], draft: Draft) -> Draft:
    for rule in rules:
        draft = rule(draft)
    return draft
