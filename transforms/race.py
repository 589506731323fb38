"""Runs rules in turn for as long as the time budget lasts."""

from time import monotonic

from mm2nn.common.text import counted
from mm2nn.transforms.search_state import Decision, Rule, SearchState

TRYING = 0.3  # share of the budget after which no rule starts: one may be under way, and training is still to come


def race(*rules: Rule) -> Rule:
    """The quickest come first. One always runs."""

    def raced(state: SearchState) -> SearchState:
        for place, rule in enumerate(rules):
            if state.plans and state.task.budget and monotonic() - state.started > TRYING * state.task.budget:
                skipped = counted(len(rules) - place, "more kind")
                return state.noting(Decision("race", f"the time budget left no room for {skipped} of model"))
            state = rule(state)
        return state

    return raced
