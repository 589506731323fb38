"""An input that never changes, or is never there, has nothing to teach."""

from typing import Any

import pandas as pd

from mm2nn.transforms.search_state import SearchState


def drop_constant(state: SearchState) -> SearchState:
    """Removes inputs that have one value, or none."""
    reasons = {name: reason for name in state.inputs if (reason := _flaw(state.rows.table[name]))}
    for name in reasons.keys() & state.task.keep:
        reasons[name] += ", so `keep` cannot hold it"
    return state.without(reasons, "drop_constant")


def _flaw(values: "pd.Series[Any]") -> str:
    if values.dtype == "float64" and (numbers := values.to_numpy()).min() < numbers.max():  # the quick, usual case
        return ""
    known = values.dropna()
    if known.empty:
        return "it is empty in every row"
    first = known.iloc[0]
    if (known != first).any():
        return ""
    shown = f'"{first}"' if isinstance(first, str) else f"{first:g}"
    return f"it is {shown} in every row" + ("" if len(known) == len(values) else " that has a value")
