"""Feature selection: keep the inputs without which held-out rows are predicted worse.

Inputs whose shuffling clearly hurts stay. Inputs that stand in for each other, or that matter only a
little each, fail that test one by one, so the rest come back in order for as long as they help together.
"""

from collections.abc import Sequence
from statistics import NormalDist

from mm2nn.learning.experiments.matched import acts_alone
from mm2nn.learning.relevance import Effect, Panel
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "select_features"
CERTAIN = 2.5  # standard errors
NOTICEABLE = 0.005  # of the squared error
WORTH_MORE_INPUTS = 0.02
LUCKY_GAIN = 8  # over the rows, as a share of the squared error
SOME_SKILL = 1.65
SHRINKING, FEW_ROWS = ("network", "best", "gaussian"), 30


def select_features(state: SearchState) -> SearchState:
    """Removes the inputs that have no permutation importance, alone or together."""
    metric = state.task.metric.name
    forced = [name for name in state.inputs if name in state.task.keep]
    if len(forced) == len(state.inputs):
        return state.noting(_outcome(state))

    panel = Panel(state.rows, state.preparation, state.random(RULE))
    effects = {name: max(panel.effects(name), key=_weight) for name in state.inputs}
    if _anything_predicts(panel, list(effects.values()), SOME_SKILL / (1 + 4 * _doubt(state))):
        kept = _enough(state, panel, effects, forced)
        idle = [name for name in state.inputs if name not in kept and not acts_alone(state.rows, name, state.inputs)]
        spared = [name for name in idle if name in state.task.favoured]
        reasons = {name: _why_not(effects[name], metric) for name in idle if name not in spared}
    else:
        spared = []
        reasons = dict.fromkeys(effects.keys() - forced, f"it does not predict {metric}, alone or with the others")
    state = state.without({name: reasons[name] for name in state.inputs if name in reasons}, RULE)
    return state.noting(_outcome(state, spared))


def _doubt(state: SearchState) -> float:
    """Few rows can't show that an input is idle. It gets the benefit, where learners shrink a weak effect anyway."""
    return (FEW_ROWS / len(state.rows)) ** 2 * (state.task.family in SHRINKING and state.task.hidden is None)


def _weight(effect: Effect) -> float:
    """Reaches 1 when an effect is both certain and noticeable."""
    return min(effect.certainty / CERTAIN, effect.share / NOTICEABLE)


def _anything_predicts(panel: Panel, effects: list[Effect], skill: float) -> bool:
    beyond_the_luckiest = NormalDist().inv_cdf(1 - 0.002 / len(effects))
    return panel.skill().certainty > skill or any(effect.certainty > beyond_the_luckiest for effect in effects)


def _enough(state: SearchState, panel: Panel, effects: dict[str, Effect], forced: list[str]) -> list[str]:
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
    tolls[len(ranked)] /= 1 + _doubt(state)
    return ranked[: min(sorted(errors), key=lambda size: errors[size] * tolls[size])]


def _why_not(effect: Effect, metric: str) -> str:
    if effect.share < NOTICEABLE:
        return f"any effect that it has on {metric} is too small to show in these rows"
    return f"the kept inputs predict {metric} just as well without it"


def _outcome(state: SearchState, spared: Sequence[str] = ()) -> Decision:
    task = state.task
    if not state.inputs:
        return Decision(RULE, f"nothing predicts {task.metric.name}")
    causes = {name: task.kept_for.get(name, "`keep`") for name in state.inputs if name in task.keep}
    clauses = [f"kept {', '.join(state.inputs)}"]
    for cause in dict.fromkeys(causes.values()):
        clauses.append(f"{cause} asks for {', '.join(name for name in causes if causes[name] == cause)}")
    clauses += [f"most of the tested models use {', '.join(spared)}"] * bool(spared)
    return Decision(RULE, "; ".join(clauses))
