"""A row that lacks a strong input tells little, and its large error would drown what the complete rows tell."""

from dataclasses import replace

import numpy as np

from mm2nn.common.text import counted, listed
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Numbers
from mm2nn.learning.cross_validation import cross_predict
from mm2nn.learning.preparation import NumberInput
from mm2nn.learning.relevance import train_judges
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "set_aside_gaps"
FEWEST_ROWS, JUDGED_ROWS = 30, 3_000
AT_MOST = 0.25  # of the rows
MUCH_WORSE = 3.0  # times the squared error of the other rows


def set_aside_gaps(state: SearchState) -> SearchState:
    """Learns without the rows whose gap makes them hard to predict. A gap that tells something by itself stays."""
    task, random, gaps = state.task, state.random(RULE), state.rows.table[list(state.inputs)].isna()
    counts = {name: int(count) for name, count in zip(state.inputs, gaps.sum(), strict=True) if count}
    if not counts or len(gaps) < FEWEST_ROWS or task.family == "bayes" or task.screened:
        return state
    numbers = [name for name in counts if isinstance(state.preparation.inputs[name], NumberInput)]
    if not (rare := [name for name in numbers if counts[name] <= AT_MOST * len(gaps)]):
        return state
    rows = state.rows.sample(JUDGED_ROWS, random)
    x, y = state.preparation.matrix(rows.table, state.preparation.features()), rows.targets
    if y.shape[1] == 1 and y.min() > 0:  # a power law, which the judges follow badly, must not hide the gaps' errors
        y = np.log(y) if y.max() > 3 * y.min() else y

    def guesses(split: Split) -> Numbers:
        return np.stack([judge(x[split.test]) for judge in train_judges(x[split.train], y[split.train])], axis=1)

    losses = ((cross_predict(guesses, rows.folds(3, random)) - y[:, None]) ** 2).sum(axis=2)
    losses, empty = losses[:, np.median(losses, axis=0).argmin()], rows.table[rare].isna()
    harmful = [
        name
        for name in rare
        if (own := empty[name].to_numpy()).any() and losses[own].mean() > MUCH_WORSE * losses[~own].mean()
    ]
    is_aside = gaps[harmful].any(axis=1).to_numpy()
    if not harmful or is_aside.mean() > AT_MOST:
        return state
    text = (
        f"not learned from {counted(int(is_aside.sum()), 'row')} in which {listed(harmful, 'or')} is empty or wild, "
        f"since without that {task.metric.name} can't be told well; in new rows a gap is filled with the median"
    )
    return replace(state, rows=state.rows.take(np.flatnonzero(~is_aside)), gaps=counts).noting(Decision(RULE, text))
