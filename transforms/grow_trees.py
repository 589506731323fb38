"""Offers boosted trees, of the size that does best on held-out rows, and for a number extra trees too."""

from mm2nn.learning.boosting import tune_boosting
from mm2nn.learning.class_forest import try_class_forest
from mm2nn.learning.forest import try_forest
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "grow_trees"
MANY_ROWS = 2_500
BOOSTED_FROM_ROWS = 250


def grow_trees(state: SearchState) -> SearchState:
    """Offers gradient-boosted trees and, for a number, extra trees."""
    seed, tried = int(state.random(RULE).integers(2**31)), {}
    shapes = [(12, False), (48, False)] if len(state.rows) >= MANY_ROWS else [(6, False), (16, True)]
    for leaves, random_cuts in shapes:
        plan = tune_boosting(state.trial, state.preparation, seed, leaves=leaves, random_cuts=random_cuts)
        tried[f"{plan.rounds} rounds of trees with {leaves} leaves{', cut at random' * random_cuts}"] = plan
    state = state.choosing(RULE, "boosted trees", tried)
    if state.task.metric.levels:
        return state
    return state.planning(try_forest(state.trial, state.preparation, seed))


def offer_trees(state: SearchState) -> SearchState:
    """For a number's blend, in which other learners make up for their faults: one quick shape of each kind."""
    if state.task.metric.levels:
        return grow_trees(state)
    seed, rows = int(state.random(RULE).integers(2**31)), len(state.rows)
    if rows >= BOOSTED_FROM_ROWS:
        leaves = 32 if rows >= MANY_ROWS else 8
        state = state.planning(
            tune_boosting(state.trial, state.preparation, seed, leaves=leaves, random_cuts=False, is_hasty=True)
        )
    return state.planning(try_forest(state.trial, state.preparation, seed))


def grow_forest(state: SearchState) -> SearchState:
    """Offers extra trees for a category."""
    plan = try_class_forest(state.trial, state.preparation, int(state.random(RULE).integers(2**31)))
    return state.planning(plan, Decision(RULE, "a forest of extra trees"))
