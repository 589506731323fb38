"""Offers a Gaussian process, of the metric or of its logarithm."""

from mm2nn.learning.gaussian import tune_gaussian
from mm2nn.learning.target import TargetScale
from mm2nn.transforms.search_state import SearchState

RULE = "fit_covariance"


def fit_covariance(state: SearchState) -> SearchState:
    """Offers a Gaussian process with the kernel of the highest marginal likelihood."""
    if state.task.metric.levels or state.directions:  # it can't be held to a direction
        return state
    tried = {"of the metric": tune_gaussian(state.trial, state.preparation, state.random(RULE))}
    if TargetScale.learn(state.rows, logarithmic=True).origin is not None:
        tried["of its logarithm"] = tune_gaussian(state.trial, state.preparation, state.random(RULE), logarithmic=True)
    return state.choosing(RULE, "Gaussian process", tried)
