"""Offers a Gaussian process, of the numbers as they are, and one of their logarithms."""

from mm2nn.learning.gaussian import FREE_FROM_ROWS, View, tune_gaussian
from mm2nn.transforms.search_state import SearchState

RULE = "fit_covariance"
BOTH_VIEWS_ROWS = 1_000


def fit_covariance(state: SearchState) -> SearchState:
    """Offers Gaussian processes with the likeliest kernels. Many rows can tell which view is better."""
    is_teacher = state.task.family == "network"
    if state.task.metric.levels or (state.directions and not is_teacher):  # it can't be held to a direction
        return state
    random = state.random(RULE)
    views = [
        View(state.trial, state.preparation, logs, is_teacher, int(random.integers(2**31))) for logs in (False, True)
    ]
    if views[1].scale(state.rows).origin is None and all(one.role != "log" for one in views[1].features):
        views = views[: 1 + (len(state.rows) < FREE_FROM_ROWS)]
    elif len(state.rows) > BOTH_VIEWS_ROWS:
        views = [min(views, key=lambda view: view.surprise)]
    for view in views:
        state = state.planning(tune_gaussian(view, random))
    return state
