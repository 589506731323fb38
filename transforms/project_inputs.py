"""A wide table either has many columns that tell a little each, as a spectrum has, or a few that matter.

The first kind gets a latent-variable model. Of the second, only the columns that act beyond chance go on to selection.
"""

from dataclasses import replace

import numpy as np

from mm2nn.common.text import counted, listed
from mm2nn.ir.columns import Numbers
from mm2nn.learning.forest import ExtraTrees
from mm2nn.learning.latent.plan import LatentCandidate, latent_trial, tune_latent
from mm2nn.learning.latent.spectrum import SHORTEST, Spectra, spectra_among
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.learning.rows import InnerFolds
from mm2nn.learning.stepwise import Stepwise
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "project_inputs"
WIDE, TOO_MANY = 64, 200  # columns: to try latent variables even if they are no curve; to judge one by one
FEWEST_ROWS, TREES, SOME_SKILL = 12, 24, 2.0
RELATED = 0.02
# Times the latent model's error, for a few columns to win. Among related ones they do so by luck, and hold less well.
IN_A_CURVE, IF_RELATED, IF_UNRELATED = 0.85, 0.92, 1.05
SPREAD_COLUMNS, FAVOURITES, SCREENED_CELLS = 60, 5, 10_000_000


def project_inputs(state: SearchState) -> SearchState:
    """Plans a latent-variable model where it does better on held-out rows than a few columns do."""
    task, dtypes = state.task, state.rows.table.dtypes.to_dict()
    numbers = [name for name in task.settings(state.inputs) if dtypes[name] != "category"]
    is_asked = task.family == "latent"
    if not numbers or not (
        is_asked or (len(numbers) >= SHORTEST and task.is_stated and len(state.rows) >= FEWEST_ROWS)
    ):
        return state
    spectra = Spectra.learn(spectra_among(numbers, task.groups), state.rows.table)
    if not (is_asked or spectra.has_curve or len(spectra.columns) >= WIDE):
        return state
    if is_asked or task.may_be_latent:
        members = set(spectra.columns)
        others = Preparation.learn(
            state.rows.table, (one for one in state.inputs if one not in members), state.rows.targets
        )
        trial = latent_trial(state.rows, spectra, state.random(RULE))
        plan = tune_latent(spectra, others.features(), trial, others, state.random(RULE))
        errors = {"latent variables": trial.error(plan.held_out)}
        if not is_asked:
            errors["a few columns"] = trial.error(_by_few_columns(spectra, others, trial, task.seed))
        table = (("model", "held-out error"), *((name, f"{error:.4g}") for name, error in errors.items()))
        own, rival = errors["latent variables"], errors.get("a few columns", np.inf)
        kinship = max(part.kinship for part in spectra.parts)
        margin = IN_A_CURVE if spectra.has_curve else IF_RELATED if kinship > RELATED else IF_UNRELATED
        if is_asked or (own * margin < rival and _has_skill(plan)):
            names = listed((part.name for part in spectra.parts), most=6)
            text = f"the {counted(len(members), 'column')} of {names} are read through latent variables"
            inputs = dict(others.inputs)
            for part in spectra.parts:
                inputs.update(part.inputs(state.rows.table))
            whole = Preparation({name: inputs[name] for name in state.inputs})
            state = replace(state, task=replace(task, family="latent"), own_trial=trial, own_preparation=whole)
            return state.planning(plan, Decision(RULE, text, table=table), *_described(plan))
        state = state.noting(Decision(RULE, "latent variables do no better than a few columns", table=table))
    return _screened(state, spectra) if len(spectra.columns) > TOO_MANY else state


def _has_skill(plan: LatentCandidate) -> bool:
    rows = plan.trial.rows.take(plan.trial.held_out)
    gains = ((rows.targets - rows.targets.mean(axis=0)) ** 2 - (rows.targets - plan.held_out) ** 2).sum(axis=1)
    return clustered_t_statistic(gains, rows.groups) > SOME_SKILL or gains.mean() > rows.targets.var(axis=0).sum() / 3


def _by_few_columns(spectra: Spectra, others: Preparation, trial: InnerFolds, seed: int) -> Numbers:
    """Held-out estimates of the better of forward selection and its mean with trees on the columns that it found."""
    table, y = trial.rows.table, trial.rows.targets
    x = np.hstack([spectra.centred(table), others.matrix(table, others.features())])
    stepwise, lines, trees = Stepwise(x), [], []
    for split in trial.splits:
        found = stepwise.select(y, split.train, pairs=0 if spectra.has_curve else 1)
        own = x[:, found.columns or [0]]
        lines.append(found.estimates[split.test])
        trees.append(ExtraTrees(own[split.train], y[split.train], TREES, seed, min_samples_leaf=2)(own[split.test]))
    line, tree = np.concatenate(lines), np.concatenate(trees)
    return min((line, tree, (line + tree) / 2), key=trial.error)


def _screened(state: SearchState, spectra: Spectra) -> SearchState:
    """Of a curve, evenly spread columns go on too: they are chosen blindly, so they can't look good by luck."""
    rows = state.rows.sample(max(SCREENED_CELLS // len(spectra.columns), 2_000), state.random(RULE))
    members = set(spectra.columns)
    others = Preparation.learn(rows.table, (name for name in state.inputs if name not in members), rows.targets)
    x = np.hstack([spectra.centred(rows.table), others.matrix(rows.table, others.features())])
    places = Stepwise(x).select(rows.targets, np.arange(len(rows))).columns
    places += np.linspace(0, len(members) - 1, SPREAD_COLUMNS * spectra.has_curve).astype(int).tolist()
    passed = {*state.task.keep, *(spectra.columns[place] for place in places if place < len(members))}
    reason = f"among so many columns, it tells no more of {state.task.metric.name} than luck would"
    return state.without({name: reason for name in spectra.columns if name not in passed}, RULE)


def _described(plan: LatentCandidate) -> list[Decision]:
    used = sorted((one for one in plan.tried if one.shares.any()), key=lambda one: -one.shares.sum())
    best = used[0]
    size = counted(int(best.shares.argmax()) + 1, "component")
    text = f"a mean of PLS models, led by one of {size} ({best.pretreatment.label})"
    table = [
        (
            one.pretreatment.label,
            str(one.errors.argmin() + 1),
            f"{np.sqrt(one.errors.min()):.4g}",
            f"{one.shares.sum():.0%}",
        )
        for one in plan.tried
    ]
    found = [Decision(RULE, text, table=(("pretreatment", "components", "held-out error", "weight"), *table))]
    return found + [Decision(RULE, "small networks add the bends that PLS misses")] * bool(plan.bend)
