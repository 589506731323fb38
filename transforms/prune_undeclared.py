"""Expert pruning: the engineer's model says what may matter, and the other columns go."""

from mm2nn.transforms.search_state import Decision, SearchState


def prune_undeclared(state: SearchState) -> SearchState:
    """Notes the columns that the model does not declare as inputs."""
    reason = f"the model does not declare it as an input of {state.task.metric.name}"
    return state.noting(*(Decision("prune_undeclared", reason, column) for column in state.task.unused_columns))
