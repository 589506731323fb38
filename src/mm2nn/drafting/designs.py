"""A table that is a designed experiment."""

from collections.abc import Sequence

import pandas as pd

from mm2nn.drafting.column import Column
from mm2nn.learning.experiments.recognition import MOST_RUNS, recognise


def factors_of(metric: Column, inputs: Sequence[Column]) -> list[Column]:
    """The inputs that were set on purpose; none unless the rows are a designed experiment."""
    if metric.kind != "number" or metric.is_flag or len(metric.filled) > MOST_RUNS or not inputs:
        return []
    table = pd.DataFrame({column.name: column.values for column in inputs}).loc[metric.filled.index].dropna()
    table = table.astype({column.name: "category" for column in inputs if column.kind == "category"})
    design = recognise(table, list(table.columns), (), ())
    return [one for one in inputs if design and one.name in design.factors and design.factors[one.name].degree]
