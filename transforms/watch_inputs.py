"""Of the inputs that were removed, some must still be checked: the data says nothing of what they do elsewhere.

Those are the declared settings, which may be moved beyond what training saw, and inputs that moved in step with one
that stays, since the data can't show which of the two acts.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import orth

from mm2nn.common.text import listed
from mm2nn.ir.columns import Numbers
from mm2nn.learning.preparation import Preparation
from mm2nn.transforms import project_inputs
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "watch_inputs"
PAIRED_ROWS = 2_000
IN_STEP = 0.85  # of an input's variance, which one that is kept explains


def watch_inputs(state: SearchState) -> SearchState:
    """Chooses the removed inputs that `status` still compares with training."""
    task, table = state.task, state.rows.sample(PAIRED_ROWS, state.random(RULE)).table
    readable = [name for name in task.settings(task.inputs) if name in task.units and table[name].notna().any()]
    kept, removed = (
        [one for one in readable if one in state.inputs],
        [one for one in readable if one not in state.inputs],
    )
    if not state.inputs or not removed:
        return state
    screened = {one.removed for one in state.trace if one.rule == project_inputs.RULE}  # too many to pair
    free = {field.name for field in task.variables.fields} - task.measured - screened
    twins = _twins(table, [one for one in kept if one in free], [one for one in removed if one in free])
    settings = {*task.settable, *(task.design.factors if task.design else ())}
    if not (watched := tuple(name for name in removed if name in settings or name in twins)):
        return state
    told = (f"{name} (it moved in step with {twins[name]})" if name in twins else name for name in watched)
    return replace(state, watched=watched).noting(Decision(RULE, f"the status still checks {listed(told)}"))


def _twins(table: pd.DataFrame, kept: list[str], removed: list[str]) -> dict[str, str]:
    """For each kept input, the removed one that followed it most closely, if any did."""
    preparation, found = Preparation.learn(table, [*kept, *removed]), dict[str, str]()

    def columns(name: str) -> Numbers:
        """A number and its square, or the levels; centred, and of length 1."""
        x = preparation.matrix(table, [one for one in preparation.inputs[name].features(False) if one.role != "gap"])
        x = x if table[name].dtype == "category" else np.hstack([x, x**2])
        x = x - x.mean(axis=0)
        return np.asarray(x / (np.linalg.norm(x, axis=0) + 1e-9))

    candidates = {name: columns(name) for name in removed}
    for name in kept if removed else ():
        basis = orth(columns(name), 1e-6)
        luck, shares = basis.shape[1] / len(table), {}
        for other, x in candidates.items():
            explained = ((basis.T @ x) ** 2).sum(axis=0)
            shares[other] = explained.mean() if table[other].dtype == "category" else explained.max()
        closest = max(shares, key=shares.__getitem__)
        found |= {closest: name} if shares[closest] >= luck + (1 - luck) * IN_STEP else {}
    return found
