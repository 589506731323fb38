"""Feature selection: keep the inputs without which held-out rows are predicted worse.

Inputs whose shuffling clearly hurts stay. Inputs that stand in for each other, or that matter only a
little each, fail that test one by one, so the rest come back in order for as long as they help together.
A setting that moved in step with those that stay comes back too: the data can't show which of them acts.
"""

from statistics import NormalDist

import numpy as np
from scipy.linalg import orth

from mm2nn.core.columns import Numbers
from mm2nn.learning.relevance import Effect, Panel
from mm2nn.transforms.draft import Decision, Draft

RULE = "select_features"
CERTAIN = 2.5  # standard errors
NOTICEABLE = 0.005  # of the squared error
WORTH_MORE_INPUTS = 0.02
LUCKY_GAIN = 8  # over the rows, as a share of the squared error
SOME_SKILL = 1.65
PAIRED_ROWS = 2_000
IN_STEP = 0.85  # of an input's variance, which one that is kept explains


def select_features(draft: Draft) -> Draft:
    metric = draft.task.metric.name
    forced = [name for name in draft.inputs if name in draft.task.keep]
    if len(forced) == len(draft.inputs):
        return draft.noting(_outcome(forced, forced, metric))

    panel = Panel(draft.rows, draft.preparation, draft.random(RULE))
    effects = {name: max(panel.effects(name), key=_weight) for name in draft.inputs}
    if _anything_predicts(panel, list(effects.values())):
        kept = _enough(panel, effects, forced)
        confounded = _confounded(draft, kept)
        reasons = {name: _why_not(effects[name], metric) for name in draft.inputs if name not in (*kept, *confounded)}
        draft = draft.noting(*(Decision(RULE, _why_both(*pair, metric)) for pair in confounded.items()))
    else:
        reasons = dict.fromkeys(effects.keys() - forced, f"it does not predict {metric}, alone or with the others")
    draft = draft.without({name: reasons[name] for name in draft.inputs if name in reasons}, RULE)
    return draft.noting(_outcome(list(draft.inputs), forced, metric))


def _weight(effect: Effect) -> float:
    """Reaches 1 when an effect is both certain and noticeable."""
    return min(effect.certainty / CERTAIN, effect.share / NOTICEABLE)


def _anything_predicts(panel: Panel, effects: list[Effect]) -> bool:
    beyond_the_luckiest = NormalDist().inv_cdf(1 - 0.002 / len(effects))
    return panel.skill().certainty > SOME_SKILL or any(effect.certainty > beyond_the_luckiest for effect in effects)


def _enough(panel: Panel, effects: dict[str, Effect], forced: list[str]) -> list[str]:
    ranked = sorted(effects, key=lambda name: (name not in forced, -_weight(effects[name])))
    sure, clear, likely = (
        max(sum(name in forced or _weight(effects[name]) >= least for name in ranked), 1) for least in (1.6, 1, 0.4)
    )
    if sure == len(ranked):
        return ranked
    errors = {size: panel.error_with(ranked[:size]) for size in {sure, clear, likely} - {len(ranked)}}
    errors[len(ranked)] = panel.error_with_all
    # Doubtful inputs were ranked on these same rows, so they must gain more than luck would.
    luck = min(LUCKY_GAIN / panel.rows, 2 * WORTH_MORE_INPUTS)
    tolls = {size: 1 + (WORTH_MORE_INPUTS + luck if size > clear else NOTICEABLE * (size > sure)) for size in errors}
    return ranked[: min(sorted(errors), key=lambda size: errors[size] * tolls[size])]


def _confounded(draft: Draft, kept: list[str]) -> dict[str, str]:
    """For each kept setting, the one that followed it most closely, if any did. Scoring must see the two part."""
    task, table = draft.task, draft.rows.sample(PAIRED_ROWS, draft.random(RULE)).table
    read = {field.name for field in task.variables.fields} - task.measured - task.screened
    others, found = [name for name in draft.inputs if name in read and name not in kept], dict[str, str]()
    if not others:
        return found

    def columns(name: str) -> Numbers:
        """A number and its square, or the levels; centred, and of length 1."""
        x = draft.preparation.matrix(
            table, [one for one in draft.preparation.inputs[name].features(False) if one.role != "gap"]
        )
        x = x if table[name].dtype == "category" else np.hstack([x, x**2])
        x = x - x.mean(axis=0)
        return np.asarray(x / (np.linalg.norm(x, axis=0) + 1e-9))

    candidates = {name: columns(name) for name in others}
    for name in (name for name in kept if name in read):
        basis = orth(columns(name), 1e-6)
        luck, shares = basis.shape[1] / len(table), {}
        for other, x in candidates.items():
            explained = ((basis.T @ x) ** 2).sum(axis=0)
            shares[other] = explained.mean() if table[other].dtype == "category" else explained.max()
        closest = max(shares, key=shares.__getitem__)
        found |= {closest: name} if shares[closest] >= luck + (1 - luck) * IN_STEP else {}
    return found


def _why_both(name: str, kept: str, metric: str) -> str:
    return f"{name} moved in step with {kept}, so the data can't tell which of them acts on {metric}; both stay"


def _why_not(effect: Effect, metric: str) -> str:
    if effect.share < NOTICEABLE:
        return f"it makes no difference to the prediction of {metric}"
    return f"the kept inputs predict {metric} just as well without it"


def _outcome(kept: list[str], forced: list[str], metric: str) -> Decision:
    if not kept:
        return Decision(RULE, f"nothing predicts {metric}")
    return Decision(RULE, "kept " + ", ".join(name + (" (by `keep`)" if name in forced else "") for name in kept))
