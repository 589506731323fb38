"""Blends the learners that the rules before it offered, and prints their leaderboard."""

from mm2nn.learning.blend import blended
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "blend_plans"


def blend_plans(draft: SearchState) -> SearchState:
    if len(draft.plans) == 1:
        return draft
    blend, error = blended(draft.plans, draft.trial, draft.random(RULE)), draft.trial.error
    ranked = sorted(zip(draft.plans, blend.weights.tolist(), strict=True), key=lambda pair: error(pair[0].held_out))
    board = [(plan.name, f"{error(plan.held_out):.4g}", f"{weight:.0%}") for plan, weight in ranked]
    text = "the leaderboard gives " + ", ".join(f"{plan.name} {weight:.0%}" for plan, weight in ranked if weight)
    return draft.planning(blend, Decision(RULE, text, table=(("learner", "held-out error", "weight"), *board)))
