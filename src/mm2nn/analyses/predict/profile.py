"""All that the profiler needs in a browser: the program, a slider for each field, and where the data lies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd

from mm2nn.core.predictor import Predictor
from mm2nn.core.program import Field, Program
from mm2nn.generators.browser import packed, printed
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.importance import importance
from mm2nn.pipeline.support import Support

FAR = 1.5  # times the support's reach, which one training row in ten exceeds itself
MOST_LEVELS, MOST_COORDINATES = 30, 200_000  # of a category that counts in the distance; of the rows in a page
STARTS = 2_000


def profile(fitted: Fit, table: pd.DataFrame) -> tuple[list[dict[str, Any]], bytes]:
    """The inputs' importance, and profiler.json, in which they stand in that order. Both are empty without inputs."""
    predictor, units = fitted.predictor, fitted.task.units
    labels = {field.name: field.name if field.name in units else field.column for field in predictor.program.fields}
    if not labels:
        return [], b""
    ranking = importance(predictor, table, labels, fitted.task.seed)
    order = [entry["name"] for entry in ranking]
    fields = tuple(sorted(predictor.program.fields, key=lambda field: order.index(labels[field.name])))
    start, metric = _start(predictor, table[list(labels)]), predictor.metric
    upstream = [{"name": stage.task.metric.name, "unit": stage.task.metric.unit} for stage in fitted.upstream]
    return ranking, orjson.dumps(
        {
            "metric": {"unit": metric.unit, "levels": metric.levels, "upstream": upstream},
            "inputs": [
                {"label": labels[field.name], "unit": field.unit, **_slider(table[field.name], start[field.name])}
                for field in fields
            ],
            "program": printed(Program(fields, predictor.program.steps), predictor.outputs),
            "support": _support(fields, table),
        }
    )


def _start(predictor: Predictor, table: pd.DataFrame) -> "pd.Series[Any]":
    """The most ordinary training row that gets a prediction. The medians together may lie where no row does."""
    rows = table.iloc[:: len(table) // STARTS + 1]
    oddness = predictor.evaluate(rows)[predictor.metric.predicted].isna().to_numpy() * 10.0 * rows.shape[1]
    for _, values in rows.items():
        if values.dtype == "category":
            odd = (1 - values.astype(object).map(values.value_counts(normalize=True))) / 10
        else:
            odd = (values.rank(pct=True) - 0.5) ** 2
        oddness += odd.fillna(1).to_numpy(np.float64)
    return rows.iloc[int(oddness.argmin())]


def _slider(values: "pd.Series[Any]", start: Any) -> dict[str, Any]:
    if values.dtype == "category":
        levels = [level for level, count in values.value_counts().items() if count] or [""]
        return {"levels": levels, "start": levels[0] if pd.isna(start) else start}
    known = values.dropna().to_numpy() if values.count() else np.zeros(1)
    low, high, start = float(known.min()), float(known.max()), float(np.median(known) if pd.isna(start) else start)
    short = round(start, 3 - int(np.floor(np.log10(high - low or 1))))  # so that it fits its box
    whole = bool((known % 1 == 0).all())
    return {"low": low, "high": high, "whole": whole, "start": short if low <= short <= high else start}


def _support(fields: Sequence[Field], table: pd.DataFrame) -> dict[str, Any] | None:
    widths = {field.name: table[field.name].nunique() if field.kind == "category" else 1 for field in fields}
    widths = {name: width for name, width in widths.items() if 0 < width <= MOST_LEVELS}
    if not widths:
        return None
    rows = table[list(widths)].drop_duplicates()
    support = Support(rows.iloc[:: len(rows) * sum(widths.values()) // MOST_COORDINATES + 1], list(widths))
    steps = support.steps
    return {
        "program": printed(Program(tuple(fields), steps), steps[-1].gives),
        "places": packed(support.rows, "<f4"),
        "reach": FAR * support.reach,
    }
