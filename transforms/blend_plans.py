"""Blends the learners that the rules before it offered, and prints their leaderboard."""

from mm2nn.learning.blend import fit_blend
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "blend_plans"


def blend_plans(state: SearchState) -> SearchState:
    """Stacking: offers the weighted mean of the candidates so far."""
    if len(state.plans) == 1:
        return state
    blend, error = fit_blend(state.plans, state.trial, state.random(RULE)), state.trial.error
    ranked = sorted(zip(state.plans, blend.weights.tolist(), strict=True), key=lambda pair: error(pair[0].held_out))
    board = [(plan.name, f"{error(plan.held_out):.4g}", f"{weight:.0%}") for plan, weight in ranked]
    text = "the leaderboard gives " + ", ".join(f"{plan.name} {weight:.0%}" for plan, weight in ranked if weight)
    return state.planning(blend, Decision(RULE, text, table=(("learner", "held-out error", "weight"), *board)))
