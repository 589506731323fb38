"""Blends the learners that the rules before it offered, and prints their leaderboard."""

from mm2nn.learning.blend import BlendCandidate, fit_blend
from mm2nn.learning.rows import InnerFolds
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "blend_plans"
DOUBT = 2.5  # over the root of the rows: few can't tell learners apart, so their weights are evened out


def blend_plans(state: SearchState) -> SearchState:
    """Stacking: offers the weighted mean of the candidates so far."""
    if len(state.plans) == 1:
        return state
    blend = fit_blend(state.plans, state.trial, state.random(RULE), DOUBT / len(state.trial.held_out) ** 0.5)
    return state.planning(blend, leaderboard(RULE, blend, state.trial))


def leaderboard(rule: str, blend: BlendCandidate, trial: InnerFolds) -> Decision:
    """Each candidate's held-out error and its weight."""
    error = trial.error
    ranked = sorted(zip(blend.plans, blend.weights.tolist(), strict=True), key=lambda pair: error(pair[0].held_out))
    board = [(plan.name, f"{error(plan.held_out):.4g}", f"{weight:.0%}") for plan, weight in ranked]
    shares = ", ".join(f"{plan.name} {weight:.0%}" for plan, weight in ranked if weight)
    text = f"the best blend of models is {shares}"
    return Decision(rule, text, table=(("kind of model", "held-out error", "share"), *board))
