"""The one fit: rules, sizing and training, from nothing but the rows that it is given."""

from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from mm2nn.core.predictor import Predictor
from mm2nn.learning.mean import train_mean
from mm2nn.learning.plan import Trained
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import assemble
from mm2nn.transforms.blend_plans import blend_plans
from mm2nn.transforms.draft import Decision, Draft, Rule, Task
from mm2nn.transforms.drop_constant import drop_constant
from mm2nn.transforms.fit_covariance import fit_covariance
from mm2nn.transforms.grow_trees import grow_trees
from mm2nn.transforms.prune_undeclared import prune_undeclared
from mm2nn.transforms.race import race
from mm2nn.transforms.select_features import select_features
from mm2nn.transforms.shape_bayes import shape_bayes
from mm2nn.transforms.shape_surface import shape_surface
from mm2nn.transforms.size_network import size_network
from mm2nn.transforms.vote_hidden import vote_hidden
from mm2nn.transforms.weigh_levels import weigh_levels

INPUT_RULES: tuple[Rule, ...] = (prune_undeclared, drop_constant, select_features)
FAMILY_RULES: dict[str, tuple[Rule, ...]] = {
    "network": (vote_hidden, size_network),
    "linear": (shape_surface,),
    "trees": (grow_trees, blend_plans),
    "gaussian": (fit_covariance,),
    "bayes": (shape_bayes,),
    "best": (race(shape_surface, grow_trees, vote_hidden, size_network, fit_covariance), blend_plans),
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
        draft = weigh_levels(draft)
        trained = (
            draft.plans[-1].train(rows, draft.preparation, draft.random("train")) if draft.plans else train_mean(rows)
        )
    return Fit(assemble(task, draft.preparation, trained, draft.emphasis), draft.trace, draft.preparation, trained)


def _through(rules: tuple[Rule, ...], draft: Draft) -> Draft:
    for rule in rules:
        draft = rule(draft)
    return draft
