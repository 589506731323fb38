"""A soft sensor's log, with the lab values that were sent as feedback."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted, listed
from mm2nn.data import Dataset, Query, load
from mm2nn.data.conversion import Conversion
from mm2nn.data.kept_query import for_data
from mm2nn.feedback import store as feedback
from mm2nn.feedback.signature import Signature
from mm2nn.feedback.store import FeedbackRow
from mm2nn.ir.columns import Indices, Numbers, level_key
from mm2nn.relearning.feedback import no_feedback
from mm2nn.results.summary import Summary
from mm2nn.scoring import load as load_model
from mm2nn.scoring.log_schema import LogSchema

OUTSIDE, OTHER = "its sample was taken outside this log", "it is of another quantity"
INSTEAD = "put the lab values into the log, and leave out --feedback"


def load_with_lab_values(folder: Path, old: Dataset, data: str, latest: int | None) -> tuple[Dataset, int]:
    """Reads a log as `old` was read. Each value goes to the last row not after its sample, unless that has one.

    Also gives the time of the last feedback that has found its row.
    """
    served = load_model(folder).predictor
    if not (schema := LogSchema.of(served)):
        raise InputError("--data goes with --feedback only for a soft sensor; give one, and then the other")
    if not schema.clock or (metric := served.metric.name) not in old.table:
        cause = "its metric has a history" if schema.clock else "its log has no `time`"
        raise InputError(f"the feedback of {folder} can't be joined to a log, since {cause}; {INSTEAD}")
    told, left_out = _in_units_of(Signature.of(served), folder, latest)
    log = load(_needing_no_lab(for_data(old.query, data), metric))
    rows = _find_rows(log, told)
    left_out[OUTSIDE] = int(np.sum(rows < 0))
    if not (joined := {row: one for row, one in zip(rows.tolist(), told, strict=True) if row >= 0}):
        raise no_feedback(folder, +left_out)
    values = log.table[metric].astype(object).fillna({row: one.value for row, one in joined.items()})
    notes = [f"Joined {counted(len(joined), 'lab value')} from the feedback."]
    notes += [f"Left out {counted(count, 'lab value')} of the feedback: {why}." for why, count in (+left_out).items()]
    return replace(
        log,
        table=log.table.assign(**{metric: values.astype("category" if served.metric.levels else float)}),
        digest=sha256(f"{log.digest}{joined}".encode()).hexdigest(),
        notes=(*log.notes, *notes),
    ), max(one.received for one in joined.values())


def without_lab_values(old: Dataset, summary: Summary) -> Dataset:
    """To know its rows again by. A row of a log is the same without its lab value, which may have come another way."""
    is_log = getattr(summary, "soft_sensor", None)
    return replace(old, table=old.table.drop(columns=summary.metric, errors="ignore")) if is_log else old


def _in_units_of(now: Signature, folder: Path, latest: int | None) -> tuple[list[FeedbackRow], Counter[str]]:
    if not feedback.is_kept(folder):
        raise no_feedback(folder, {})
    with feedback.open_store(folder) as store:
        told = [one for one in store.since(0) if "seconds" in one.arguments][-(latest or 0) :]
        signatures = {version: store.signature(version) or now for version in {one.version for one in told}}
    ways = {version: then.metric_as(now) for version, then in signatures.items()}
    kept = [_converted(one, way) for one in told if (way := ways[one.version])]
    return kept, Counter({OTHER: len(told) - len(kept)})


def _converted(one: FeedbackRow, way: Conversion) -> FeedbackRow:
    return replace(one, corrected=one.value * way.factor + way.shift) if isinstance(one.value, float) else one


def _needing_no_lab(query: Query, metric: str) -> Query:
    """Neither the metric's column nor the lab's file."""
    own = query.variables.reduced_to([metric]).fields
    fields = tuple(replace(one, optional=True) if one in own else one for one in query.variables.fields)
    joins = (one for one in query.joins if not one.nearest or "database" in one.reading or _finds_files(one.path))
    return replace(query, variables=replace(query.variables, fields=fields), joins=tuple(joins))


def _finds_files(path: str) -> bool:
    return bool(set(path) & set("*?{[")) or Path(path).exists()


def _find_rows(log: Dataset, told: Sequence[FeedbackRow]) -> Indices:
    """-1 for a sample outside the log. A stream that is named after one of its batches is looked for in that."""
    assert log.times
    seconds, found = log.times.seconds, np.full(len(told), -1)
    sampled, streams = np.array([one.arguments["seconds"] for one in told], float), defaultdict[str, list[int]](list)
    batches = {} if log.batches is None else {level_key(one): at for at, one in enumerate(log.batches.categories)}
    for place, one in enumerate(told):
        streams[one.id].append(place)
    spans = list[tuple[float, float, str]]()
    for name, own in streams.items():
        batch = batches.get(level_key(name))
        rows = (
            np.arange(len(seconds))
            if log.batches is None or batch is None
            else np.flatnonzero(log.batches.codes == batch)
        )
        found[own] = _last_not_after(rows[np.argsort(seconds[rows], kind="stable")], seconds, sampled[own])
        if batch is None and len(inside := sampled[own][found[own] >= 0]):
            spans.append((inside.min(), inside.max(), name))
    if both := next(((one[2], other[2]) for one, other in pairwise(sorted(spans)) if other[0] <= one[1]), None):
        raise InputError(f"the streams {listed(both)} both have lab values for the time of this log; {INSTEAD}")
    if spans and _has_parts_side_by_side(log):
        raise InputError(f'parts of this log overlap in time, and the stream "{spans[0][2]}" names no batch; {INSTEAD}')
    return found


def _last_not_after(rows: Indices, seconds: Numbers, sampled: Numbers) -> Indices:
    times = seconds[rows]
    end = times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 0)
    return np.where((times[0] <= sampled) & (sampled <= end), rows[times.searchsorted(sampled, "right") - 1], -1)


def _has_parts_side_by_side(log: Dataset) -> bool:
    assert log.times
    parts = log.origin["file"] if log.batches is None else pd.Series(log.batches, log.origin.index)
    spans = log.origin.assign(at=log.times.seconds).groupby(parts, observed=True)["at"].agg(["min", "max"])
    return any(later[0] < earlier[1] for earlier, later in pairwise(sorted(spans.itertuples(index=False))))
