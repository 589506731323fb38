"""Offers a Gaussian process, of the metric or of its logarithm."""

from mm2nn.learning.gaussian import tune_gaussian
from mm2nn.learning.target import TargetScale
from mm2nn.transforms.search_state import SearchState

RULE = "fit_covariance"


def fit_covariance(draft: SearchState) -> SearchState:
    if draft.task.metric.levels:
        return draft
    tried = {"of the metric": tune_gaussian(draft.trial, draft.preparation, draft.random(RULE))}
    if TargetScale.learn(draft.rows, logarithmic=True).origin is not None:
        tried["of its logarithm"] = tune_gaussian(draft.trial, draft.preparation, draft.random(RULE), logarithmic=True)
    return draft.choosing(RULE, "Gaussian process", tried)
