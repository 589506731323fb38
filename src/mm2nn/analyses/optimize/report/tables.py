"""The choices and experiments, as the run sheet and the report show them."""

from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.optimize.job import OptimizeJob
from mm2nn.common.text import amount, titled
from mm2nn.data.conversion import conversion
from mm2nn.data.stated_units import split_heading
from mm2nn.language.lines import is_outcome

REASON = "why this run"


def run_sheet(job: OptimizeJob, runs: pd.DataFrame) -> pd.DataFrame:
    """Under the data's own headings and in their units, with empty columns for what is to be measured."""
    sheet: dict[str, Any] = {}
    for name, variable in {**({job.blocks.name: job.blocks} if job.blocks else {}), **job.variables}.items():
        if not variable.formula and (name in runs or is_outcome(variable) or variable is job.blocks or not job.dataset):
            column = variable.column or name
            change = conversion(split_heading(column)[1], variable.unit)
            values = runs[name] if name in runs else pd.Series(np.nan, runs.index)
            sheet[column] = (values - change.shift) / change.factor if change and change.changes else values
    return pd.concat([pd.DataFrame(sheet), runs.filter([REASON])], axis=1)


def as_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """With None for a gap."""
    return [*table.astype(object).where(table.notna(), None).to_dict("records")]


def format_table(job: OptimizeJob, table: pd.DataFrame) -> list[dict[str, Any]]:
    """Numbered, with units, and with each interval in one column. Settings keep their digits."""
    columns: dict[str, Any] = {"no.": range(1, len(table) + 1)}
    settings = [*(axis.name for axis in job.space.axes), *job.space.held]
    for name in table.columns:
        title = titled(name, job.variables[name].unit) if name in job.variables else name
        if name in settings and table[name].dtype.kind == "f":
            columns[title] = [amount(value, digits=7) for value in table[name]]
        elif name.startswith("lower_") and (metric := name.removeprefix("lower_")) in job.predicted:
            ends = zip(table[name], table[f"upper_{metric}"], strict=True)
            columns[f"{metric}, 90% interval"] = [" to ".join(amount(end, digits=4) for end in pair) for pair in ends]
        elif not (name.startswith("upper_") and name.removeprefix("upper_") in job.predicted):
            columns[title] = table[name]
    return as_records(pd.DataFrame(columns))
