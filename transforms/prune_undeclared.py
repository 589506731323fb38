"""Expert pruning: the engineer's model says what may matter, and the other columns go."""

from mm2nn.transforms.search_state import Decision, SearchState


def prune_undeclared(draft: SearchState) -> SearchState:
    reason = f"the model does not declare it as an input of {draft.task.metric.name}"
    return draft.noting(*(Decision("prune_undeclared", reason, column) for column in draft.task.unused_columns))
