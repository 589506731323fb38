"""From the gathered batches to what was known of each, at its end and at the end of each phase."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import ORDER, BatchesJob
from mm2nn.analyses.batches.quality.assessment import PhaseSnapshot, QualityAssessment, assess
from mm2nn.analyses.batches.quality.problems import Lab
from mm2nn.analyses.batches.runtime.judgement import group_name
from mm2nn.analyses.batches.runtime.lstm import BatchSequence
from mm2nn.analyses.batches.runtime.quality import (
    PRODUCT,
    SequenceEncoder,
    first_ends,
    input_names,
    inputs_of,
    part_means,
)
from mm2nn.data import Clock, Dataset, write_csv
from mm2nn.data.cells.sort_keys import sort_keys
from mm2nn.data.intake import GROUP
from mm2nn.data.joins.keys import combine_keys
from mm2nn.ir.columns import Indices, Numbers, level_key
from mm2nn.ir.predictor import Metric

MOST_SNAPSHOTS = 8
MOST_LEVELS = 50  # of a category that the LSTM sees


def assess_quality(job: BatchesJob, batches: BatchSet) -> QualityAssessment:
    """Trains the models of the lab results, for finished batches and for each phase's end."""
    lab, layout = _lab(job, batches), batches.layout
    categories = lab.given.select_dtypes("category").items()
    levels = {str(name): list(map(level_key, one.cat.categories[:MOST_LEVELS])) for name, one in categories}
    courses, given = SequenceEncoder(layout, levels), batches.facts.join(lab.given.filter([PRODUCT])).to_dict("index")
    phases = layout.phases[:-1]
    if len(phases) > MOST_SNAPSHOTS:
        phases = tuple(phases[round(place)] for place in np.linspace(0, len(phases) - 1, MOST_SNAPSHOTS))

    rows: dict[str, dict[int, Numbers]] = {phase: {} for phase in phases}
    seen: dict[str | None, dict[int, BatchSequence]] = {phase: {} for phase in (None, *phases)}
    names, count = input_names(layout), len(layout.features)
    values = np.pad(batches.values, ((0, 0), (0, len(names) - count)))
    for batch, run in batches.runs():
        values[batch, count:] = part_means(layout, run)
        facts: dict[Any, Any] = given[batch]
        ends, whole = first_ends(run), courses.of(run, facts) if job.quality.lstm else None
        if whole:
            seen[None][batch] = whole
        for phase in phases:
            if end := ends.get(level_key(phase)):
                rows[phase][batch] = inputs_of(layout, run.until(end), facts)
                if whole:
                    seen[phase][batch] = BatchSequence(whole.values[:end], whole.phases[:end], whole.given)

    early = [
        PhaseSnapshot(phase, pd.DataFrame(list(own.values()), list(own), names).sort_index(), seen[phase])
        for phase, own in rows.items()
        if own
    ]
    features = pd.DataFrame(values, columns=names, copy=False)
    found = assess(lab, PhaseSnapshot(None, features, seen[None]), early, courses)
    used = list(dict.fromkeys(one.name for result in found.facts for one in result.importance))
    table = pd.concat([pd.DataFrame({"batch": batches.names}), lab.given.filter(used), features.filter(used)], axis=1)
    found.files["lab_inputs.csv"] = partial(write_csv, table)
    return found


def _lab(job: BatchesJob, batches: BatchSet) -> Lab:
    facts, query = batches.facts, batches.reader.query
    assert query
    columns = {one.name: one.column for one in query.variables.fields}
    metrics = tuple(Metric(name, columns.get(name, name), job.units[name] or "") for name in job.metrics)
    given = _typed(facts[[name for name in job.parameters if name != job.compare]]).select_dtypes("category")
    if job.compare:
        given[PRODUCT] = _levels(facts[job.compare])
    keys = [pd.factorize(_levels(facts[name]))[0] for name in job.quality.keys if name.startswith(GROUP)]
    groups = combine_keys(keys, len(facts)) if keys else None
    table, origin = _typed(facts[list(job.metrics)]), pd.DataFrame(index=facts.index)
    dataset = Dataset(query, table, groups, _order(job, batches), origin, (), len(facts), {}, batches.intake.digest)
    return Lab(dataset, metrics, given, PRODUCT if job.compare else None, job.quality.family, job.seed)


def _order(job: BatchesJob, batches: BatchSet) -> Indices | None:
    query = job.queries[0]
    if query.order_by is None:
        return None
    keys = batches.timing["second"] if isinstance(query.order_by, Clock) else batches.facts[ORDER]
    if keys.dtype.kind != "f":
        keys = pd.Series(sort_keys(list(keys), str(query.order_by), query.reading, lambda row: batches.names[row])[0])
    return np.unique(keys.to_numpy(), return_inverse=True)[1]


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{str(name): _levels(one) for name, one in table.items() if one.dtype.kind != "f"})


def _levels(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Files may spell one level in several ways."""
    names = pd.Series([group_name(value) for value in column], column.index)
    return names.groupby(names.map(level_key)).transform("first").where(names != "").astype("category")
