"""What `compare` needs to know of training: how its data was read, and how the model erred on it.

A result holds it as baseline.json, which has training rows and so stays at home.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.serialization import dumps, loads
from mm2nn.data import Query
from mm2nn.data.kept_query import QUERY_PARTS, for_keeping
from mm2nn.ir.columns import Array, Numbers, level_key
from mm2nn.ir.predictor import Metric, Predictor
from mm2nn.ir.program import Field, Program
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.results.folder import CHECKPOINT
from mm2nn.results.summary import Scores, Summary
from mm2nn.scoring.response import Response, players_of, read_training_rows

BASELINE = "baseline.json"
MOST_ROWS = 50_000  # the latest


@dataclass(frozen=True, eq=False)
class Baseline:
    """Its rows are in the order of time, where that is known. Single precision keeps them small."""

    query: Query
    units: Mapping[str, str]  # of the declared variables
    inputs: pd.DataFrame  # the first field of each
    measured: Array  # rows × outputs
    residuals: Array  # as on unseen rows
    optimism: float  # how much greater the squared errors are on unseen rows than on those that were learned
    knows_metric: bool = True  # else the query has only its name or heading, and no formula or join

    @classmethod
    def make(
        cls,
        predictor: Predictor,
        table: pd.DataFrame,
        query: Query,
        units: Mapping[str, str],
        scores: Scores | None,
        held_out: pd.DataFrame | None = None,
    ) -> "Baseline":
        """`table` has the training rows in order, under the names of the core's fields and of the metric.

        `held_out` has validation's residuals under the same index. The other rows' own are scaled up to its `scores`.
        """
        idle = [field.name for field in predictor.core.program.fields if field.optional]
        table = table.drop(columns=idle, errors="ignore").iloc[-MOST_ROWS:]
        response, measured = Response.of(predictor), measured_values(predictor.metric, table)
        residuals = measured - response(response.columns_of(table), len(table))
        kept = np.isfinite(residuals.sum(axis=1))
        table, measured, residuals = table[kept], measured[kept], residuals[kept]
        learned = float((residuals**2).sum()) / max(len(table), 1)
        optimism = max(((scores and scores.rmse) or 0) ** 2 / (learned or 1), 1.0)
        residuals *= optimism**0.5
        if held_out is not None:
            tested = held_out[~held_out.index.duplicated()].reindex(table.index).to_numpy()
            residuals = np.where(np.isnan(tested), residuals, tested)
        inputs = table.filter([own[0] for own in players_of(predictor, units).values()]).reset_index(drop=True)
        numbers = measured.astype(np.float32), residuals.astype(np.float32)
        return cls(for_keeping(query), dict(units), single_precision(inputs), *numbers, optimism)

    def as_files(self) -> dict[str, bytes]:
        return {BASELINE: dumps(self)}

    @classmethod
    def read(cls, folder: Path, summary: Summary, predictor: Predictor) -> "Baseline":
        """That of a result folder. One that holds none gives it from its other files, as far as they tell."""
        try:
            if BASELINE in summary.files:
                found: Baseline = loads((folder / BASELINE).read_bytes(), (cls, *QUERY_PARTS))
                return found
            query = Checkpoint.read((folder / CHECKPOINT).read_bytes()).query if CHECKPOINT in summary.files else None
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{folder} is damaged; build it again") from None
        metric, fields = predictor.metric, predictor.program.fields
        markers = tuple(set.intersection(*(set(field.missing) for field in fields))) if fields else ()
        target = Field(metric.name, metric.column, "category" if metric.levels else "number", metric.unit, markers)
        table = read_training_rows(folder, wanted := [*Response.of(predictor).fields, target])
        if any(field.name not in table for field in wanted):
            advice = "name the folder that `build` wrote, and not a package; or build it again"
            raise InputError(f"{folder} lacks the training rows that `compare` needs; {advice}")
        units = {name: seen.unit for name, seen in summary.training_inputs.items()} | {metric.name: metric.unit}
        plain = Query("", Program((*fields, target)), reading=predictor.reading, time=getattr(summary, "time", None))
        made = cls.make(predictor, table, query or plain, units, summary.validation)
        return replace(made, query=query or plain, knows_metric=bool(query))

    def share_among(self, inputs: pd.DataFrame, measured: Numbers) -> float:
        """The share of these rows that training had too. It is 0 where rows are so coarse that they repeat anyway."""
        own = _hash_rows(self.inputs, self.measured)
        is_telling = len(np.unique(own)) > 0.9 * len(own)
        return float(np.isin(_hash_rows(single_precision(inputs), measured), own).mean()) if is_telling else 0.0


def measured_values(metric: Metric, table: pd.DataFrame) -> Numbers:
    """Rows × outputs: the number, or 1 under the level that it has. A row with no value has gaps."""
    values = table[metric.name]
    if not metric.levels:
        return values.to_numpy(np.float64)[:, None]
    keys = np.array([*map(level_key, values.cat.categories), ""])[values.cat.codes]
    return np.where(values.isna().to_numpy()[:, None], np.nan, keys[:, None] == list(map(level_key, metric.levels)))


def single_precision(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("number"), np.float32))


def _hash_rows(inputs: pd.DataFrame, measured: Array) -> Array:
    table = pd.concat([inputs.reset_index(drop=True), pd.DataFrame(measured.astype(np.float32))], axis=1)
    return pd.util.hash_pandas_object(table, index=False).to_numpy()
