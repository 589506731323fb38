"""Decides whether the response surface is a plane or has squares and products too, and whether it is of a logarithm."""

from mm2nn.learning.linear import WORTH_PRODUCTS, tune_linear
from mm2nn.transforms.search_state import SearchState

SHAPES = ("a plane", "a surface with squares and products")


def shape_surface(state: SearchState) -> SearchState:
    """Offers the ridge regression, linear or quadratic, that does best on held-out rows."""
    # Alone, it keeps the inputs' own units so that its equation can be read. In a blend it must not run away.
    features = state.preparation.linear_features() if state.task.family == "linear" else state.preparation.features()
    rows, tried, tolls = state.rows, {}, {}
    is_tally = (rows.domain.is_count or rows.censoring.low == 0) and rows.targets.min() >= 0
    for logarithmic in (False, True)[: 1 + is_tally]:
        plans = tune_linear(features, state.trial, state.preparation, logarithmic=logarithmic)
        for is_curved, plan in enumerate(plans):
            name = SHAPES[is_curved] + " for the logarithm (Poisson regression)" * logarithmic
            tried[name], tolls[name] = plan, WORTH_PRODUCTS ** -(is_curved + logarithmic)
    chosen = min(tried, key=lambda name: tolls[name] * state.trial.error(tried[name].held_out))
    return state.choosing("shape_surface", "response surface", tried, chosen)
