"""The rows that a prediction is explained against. They are made up, so that no training row leaves with them.

Each input's sorted values are cut into equal parts, whose means it takes. Those are then dealt out to the rows so that
the inputs correlate about as they did. So few rows miss the mean prediction of training, and each input's effects
then miss a mean of 0; its offset mends both. The background travels among the reading settings of the model's exports.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Numbers, take_rows
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.row_evaluator import as_column
from mm2nn.results.folder import require_manifest
from mm2nn.results.sharing import FEWEST_AVERAGED
from mm2nn.scoring.response import Response, players_of, read_training_rows
from mm2nn.scoring.shapley import Columns, Players, mean_shares

KEY = "background"
MOST_ROWS, FEWEST_ROWS, CELLS = 24, 8, 240  # wide models get fewer rows, since each costs two predictions an input
MOST_RANKED = 20_000  # rows
FEWEST_WALKED, MOST_CELLS = 200, 30_000  # training rows, and rows times inputs, from which the offsets are found


@dataclass(frozen=True, eq=False)
class Background:
    """Made-up rows, each of which gets a prediction, and the variables to which their fields belong."""

    players: Players
    rows: list[dict[str, Any]]  # by field, with None for a gap
    offsets: list[list[float]]  # inputs × outputs: the mean effects over training, against these rows alone

    @classmethod
    def make(cls, predictor: Predictor, table: pd.DataFrame, declared: Collection[str]) -> "Background":
        """`table` has the training rows under the names of the core's fields."""
        players, response = players_of(predictor, declared), Response.of(predictor)
        count = min(int(np.clip(CELLS // max(len(players), 1), FEWEST_ROWS, MOST_ROWS)), len(table) // FEWEST_AVERAGED)
        table, count = table.reindex(columns=[field.name for field in response.fields]), max(count, 1)
        keys = np.array([_sort_key(table[names[0]]) for names in players.values()]).reshape(len(players), len(table))
        rows: list[dict[str, Any]] = [{} for _ in range(count)]
        for names, key, places in zip(players.values(), keys, _deal(keys, count), strict=True):
            parts = np.array_split(np.argsort(key, kind="stable")[: np.count_nonzero(~np.isnan(key))], count)
            own = table[list(names)]
            for row, place in zip(rows, places.tolist(), strict=True):
                row.update(_middles(own.iloc[parts[place]] if len(parts[-1]) >= FEWEST_AVERAGED else own))
        made = cls(players, rows, [])
        is_predicted = np.isfinite(response(made.columns(response), count).sum(axis=1))
        made = replace(made, rows=[row for row, kept in zip(rows, is_predicted, strict=True) if kept])
        offsets = made._offsets(response, table).tolist()
        return replace(made, offsets=[[float(f"{one:.10g}") for one in own] for own in offsets])

    @classmethod
    def of(cls, predictor: Predictor, folder: Path | None) -> "Background":
        """The one that the model holds. A result that holds none gives it from its training rows."""
        response = Response.of(predictor)
        fields = response.fields
        if KEY in predictor.reading:
            try:
                found = cls(**json.loads(predictor.reading[KEY]))
                found.columns(response)
                found.offset_array(response)
                if sorted(name for names in found.players.values() for name in names) != sorted(f.name for f in fields):
                    raise ValueError
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise InputError(
                    "this model can't be explained from this file; name its result folder, or else build it again"
                ) from None
            return found
        if folder is None or not isinstance(seen := require_manifest(folder).stored.get("training_inputs"), dict):
            raise InputError(
                "this model knows no usual rows to be explained against; name a result folder of `predict`"
            )
        table = read_training_rows(folder, fields)
        for name in (field.name for field in fields if field.name not in table):
            try:
                table[name] = _like(seen[name], len(table) or MOST_RANKED)
            except (LookupError, TypeError, ValueError):
                raise InputError(
                    f"this result does not hold the usual values of {name}; build it again to explain it"
                ) from None
        return cls.make(predictor, table, seen)

    def stored_in(self, predictor: Predictor) -> Predictor:
        return replace(predictor, reading={**predictor.reading, KEY: json.dumps(vars(self), separators=(",", ":"))})

    def columns(self, response: Response) -> Columns:
        return {
            one.name: as_column([row[one.name] for row in self.rows], one.kind != "number") for one in response.fields
        }

    def offset_array(self, response: Response) -> Numbers:
        return np.array(self.offsets, np.float64).reshape(len(self.players), len(response.predictor.outputs))

    def _offsets(self, response: Response, table: pd.DataFrame) -> Numbers:
        """They add up to the mean prediction over training, less that over these rows."""
        none = np.zeros((len(self.players), len(response.predictor.outputs)))
        if not (self.rows and self.players):
            return none
        usual = self.columns(response)
        start = usual, response(usual, len(self.rows))
        empty = {name: take_rows(column, np.zeros(len(table), np.intp)) for name, column in usual.items()}
        columns = {**empty, **response.columns_of(table.dropna(axis=1, how="all"))}
        outputs = response(columns, len(table))
        if not len(kept := np.flatnonzero(np.isfinite(outputs).all(axis=1))):
            return none
        missed = outputs[kept].mean(axis=0) - start[1].mean(axis=0)
        if (np.abs(missed) <= 1e-6 * outputs[kept].std(axis=0)).all():  # as in a linear model
            return none
        kept = np.random.default_rng(0).permutation(kept)[: max(MOST_CELLS // len(self.players), FEWEST_WALKED)]
        end = {name: take_rows(column, kept) for name, column in columns.items()}, outputs[kept]
        found = mean_shares(response, self.players, start, end, max(FEWEST_WALKED, len(self.players)))
        sizes = np.abs(found) / np.maximum(np.abs(found).sum(axis=0), np.finfo(np.float64).tiny)
        return np.asarray(found + sizes * (missed - found.sum(axis=0)))  # what a sample of the rows leaves over


def _like(seen: Mapping[str, Any], count: int) -> Any:
    """Values in no order, from an input's deciles or levels in summary.json."""
    shares, ends = np.random.default_rng(list(str(seen).encode())).permutation(count) / count, np.cumsum(seen["shares"])
    if "levels" in seen:
        return pd.Categorical.from_codes(ends[:-1].searchsorted(shares, "right"), seen["levels"])
    return np.interp(shares, [0, *ends], [seen["low"], *seen["deciles"], seen["high"]])


def _sort_key(values: "pd.Series[Any]") -> Numbers:
    """A number as it is, or the code of a level."""
    if values.dtype != "category":
        return values.to_numpy(np.float64)
    return np.where(values.isna(), np.nan, values.cat.codes)


def _middles(rows: pd.DataFrame) -> dict[str, float | str | None]:
    """Of the fields of one input, which are a category or numbers."""
    if rows.dtypes.iloc[0] == "category":
        known = rows.iloc[:, 0].dropna()
        return {rows.columns[0]: str(known.iloc[len(known) // 2]) if len(known) else None}
    return {str(name): float(f"{mean:.10g}") if mean == mean else None for name, mean in rows.mean().items()}


def _deal(keys: Numbers, count: int) -> list[Indices]:
    """For each input, the part that each row gets. Rows swap parts while that nears the data's rank correlations."""
    ranks = pd.DataFrame(keys[:, :: keys.shape[1] // MOST_RANKED + 1].T).rank(pct=True).fillna(0.5).to_numpy()
    ranks = (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9) if ranks.size else ranks
    scores = (np.arange(count) - (count - 1) / 2) / (np.arange(count).std() * count**0.5 or 1)
    random, dealt = np.random.default_rng(0), list[Indices]()
    for own in ranks.T:
        places, others = random.permutation(count), scores[np.array(dealt, np.intp).reshape(-1, count)]
        wanted = own @ ranks[:, : len(dealt)] / len(own)
        apart = others[:, :, None] - others[:, None, :]
        for _ in range(2 * count):
            miss = others @ scores[places] - wanted
            swapped = ((miss[:, None, None] - apart * (scores[places, None] - scores[places])) ** 2).sum(axis=0)
            if swapped.min() >= miss @ miss - 1e-9:
                break
            pair = list(divmod(int(swapped.argmin()), count))
            places[pair] = places[pair[::-1]]
        dealt.append(places)
    return dealt
