"""All that the profiler needs in a browser: the program, and a slider for each field."""

from typing import Any

import numpy as np
import orjson
import pandas as pd

from mm2nn.generators.browser import print_program
from mm2nn.ir.predictor import OK, STATUS, Predictor
from mm2nn.ir.program import Field, Program
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.importance import importance
from mm2nn.results.summary import Importance
from mm2nn.scoring.background import Background
from mm2nn.scoring.response import spectra_of
from mm2nn.scoring.shapley import orders_of

STARTS, TRIED, NEIGHBOURS = 2_000, 10, 5


def build_profile(
    fitted: Fit, table: pd.DataFrame, background: Background | None = None
) -> tuple[list[Importance], bytes]:
    """The inputs' importance, and profiler.json, in which they stand in that order. Both are empty without inputs.

    A spectrum counts as one input, and has no profiler: its columns can't be moved one by one.
    """
    predictor, units = fitted.predictor, fitted.task.units
    labels = {field.name: field.name if field.name in units else field.column for field in predictor.program.fields}
    if not labels:
        return [], b""
    labels |= {field: name for name, fields in spectra_of(predictor).items() for field in fields}
    ranking = importance(predictor, table, labels, fitted.task.seed)
    if fitted.spectra:
        return ranking, b""
    order = [entry.name for entry in ranking]
    fields = tuple(sorted(predictor.program.fields, key=lambda field: order.index(labels[field.name])))
    start, target = _find_start(predictor, table[list(labels)]), predictor.metric
    upstream = [{"name": stage.task.metric.name, "unit": stage.task.metric.unit} for stage in fitted.upstream]
    idle = {labels[field.name] for field in fields if field.optional}
    return [entry for entry in ranking if entry.name not in idle], orjson.dumps(
        {
            "metric": {"unit": target.unit, "levels": target.levels, "upstream": upstream, "spec": fitted.task.spec},
            "bad": fitted.task.inspection.is_bad(target.levels).tolist(),
            "inputs": [
                {"label": labels[field.name], "unit": field.unit, **_slider(table[field.name], start[field.name])}
                for field in fields
            ],
            "why": _why(background or Background.make(predictor, table, units), fields),
            "program": print_program(Program(fields, predictor.program.steps), predictor.outputs),
        }
    )


def _why(background: Background, fields: tuple[Field, ...]) -> dict[str, Any]:
    """What the browser needs to find the effects that `score --explain` gives. An input is its slider's place."""
    names = [field.name for field in fields]
    places = np.array([names.index(own) for (own,) in background.players.values()], np.intp)
    return {
        "names": {str(place): name for place, name in zip(places, background.players, strict=True)},
        "rows": [[row.get(name) for name in names] for row in background.rows],
        "offsets": {str(place): own for place, own in zip(places, background.offsets, strict=True)},
        "orders": [places[orders].tolist() for orders in orders_of(len(places), len(background.rows))],
    }


def _find_start(predictor: Predictor, table: pd.DataFrame) -> "pd.Series[Any]":
    """The middle of the data or, where training saw no such row, that of the rows around an ordinary one.

    So it is no training row, unless many rows share those very settings.
    """
    rows = table.iloc[:: len(table) // STARTS + 1].reset_index(drop=True)
    numbers, levels = rows.select_dtypes("number"), rows.select_dtypes("category")
    ranks = numbers.rank(pct=True).fillna(0.5).to_numpy()
    codes = np.array([values.cat.codes for _, values in levels.items()]).reshape(-1, len(rows)).T
    middles = [_middle(rows)]
    for centre in np.argsort(((ranks - 0.5) ** 2).sum(axis=1), kind="stable")[:TRIED]:
        distances = ((ranks - ranks[centre]) ** 2).sum(axis=1) + (codes != codes[centre]).sum(axis=1)
        middles.append(_middle(rows.iloc[np.argsort(distances, kind="stable")[:NEIGHBOURS]]))
    starts = pd.DataFrame(middles).astype(rows.dtypes)
    return starts.iloc[int((predictor.evaluate(starts)[STATUS] == OK).to_numpy().argmax())]


def _middle(rows: pd.DataFrame) -> dict[Any, Any]:
    def middle(values: "pd.Series[Any]") -> Any:
        if values.dtype == "category":
            return next(iter(values.mode()), np.nan)
        if not len(known := (numbers := values.to_numpy(float))[~np.isnan(numbers)]):
            return np.nan
        low, median, high = np.quantile(known, [0.1, 0.5, 0.9])
        if (known == median).sum() >= NEIGHBOURS:  # a set point
            return median
        return inner.mean() if len(inner := known[(low <= known) & (known <= high)]) else np.nan

    return {name: middle(values) for name, values in rows.items()}


def _slider(values: "pd.Series[Any]", start: Any) -> dict[str, Any]:
    if values.dtype == "category":
        levels = [level for level, count in values.value_counts().items() if count] or [""]
        return {"levels": levels, "start": levels[0] if pd.isna(start) else start}
    known = values.dropna().to_numpy() if values.count() else np.zeros(1)
    low, high, start = float(known.min()), float(known.max()), float(np.median(known) if pd.isna(start) else start)
    whole = bool((known % 1 == 0).all())
    short = round(start, 0 if whole else 3 - int(np.floor(np.log10(high - low or 1))))  # so that it fits its box
    return {"low": low, "high": high, "whole": whole, "start": short if low <= short <= high else start}
