"""Runs rules in turn for as long as the time budget lasts."""

from time import monotonic

from mm2nn.transforms.search_state import Decision, Rule, SearchState

TRYING = 0.3  # share of the budget after which no rule starts: one may be under way, and training is still to come


def race(*rules: Rule) -> Rule:
    """The quickest come first. One always runs."""

    def raced(draft: SearchState) -> SearchState:
        for place, rule in enumerate(rules):
            if draft.plans and draft.task.budget and monotonic() - draft.started > TRYING * draft.task.budget:
                skipped = ", ".join(later.__name__ for later in rules[place:])
                return draft.noting(Decision("race", f"the time budget left no room for {skipped}"))
            draft = rule(draft)
        return draft

    return raced
