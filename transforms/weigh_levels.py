"""Left to the highest probability, a rare level would hardly ever be predicted. This gives it more weight."""

from dataclasses import replace

import numpy as np

from mm2nn.common.text import amount
from mm2nn.ir.columns import Numbers
from mm2nn.learning.confusion import Confusion
from mm2nn.transforms.search_state import Decision, SearchState

POWERS = (0.5, 0.25, 0.75, 0.0, 1.0)  # of a level's rarity; the earlier wins a tie


def weigh_levels(state: SearchState) -> SearchState:
    """Sets the decision weights that cost least on held-out rows, or else give the best F1 and balanced accuracy."""
    levels, classes = state.task.metric.levels, state.trial.rows.classes
    if classes is None or not state.plans:
        return state
    if (inspection := state.task.inspection).has_costs:
        is_bad = inspection.is_bad(levels)
        chances = state.plans[-1].held_out[:, is_bad].sum(axis=1)
        threshold = inspection.threshold(chances, is_bad[classes[state.trial.held_out]])
        text = f"at these costs, a part is rejected from a chance of {amount(100 * threshold, digits=2)}% of being bad"
        weights = np.where(is_bad, (1 - threshold) / threshold, 1).tolist()
        return replace(state, decision_weights=tuple(weights)).noting(Decision("weigh_levels", text))
    counts = np.bincount(classes, minlength=len(levels))
    rarity, probabilities = counts.max() / np.maximum(counts, 1), state.plans[-1].held_out

    def merit(weights: Numbers) -> float:
        found = Confusion.of(classes[state.trial.held_out], (probabilities * weights).argmax(axis=1), len(levels))
        return found.macro_f1 + found.balanced_accuracy

    weights = max(((rarity**power).round(1) for power in POWERS), key=merit).tolist()
    named = zip(map(state.task.metric.called, levels), weights, strict=True)
    raised = ", ".join(f"{level} ({weight:g} times)" for level, weight in named if weight > 1)
    text = (
        f"in choosing a level, the probabilities of rarer ones count more: {raised}"
        if raised
        else "the likeliest level is chosen"
    )
    return replace(state, decision_weights=tuple(weights)).noting(Decision("weigh_levels", text))
