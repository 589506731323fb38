"""A lab's file of values, set beside the rows of a soft sensor's log."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data import Query, load
from mm2nn.data.joins.clocks import on_one_clock
from mm2nn.data.times import TimeCells, parse_times, settled_by
from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Program
from mm2nn.scoring.log_schema import Keys, LogSchema


def read_lab(predictor: Predictor, schema: LogSchema, lab: str, seconds: Numbers, keys: Keys) -> dict[str, Numbers]:
    """Each value goes to the first row that is not before its sample, with the time of that."""
    if not schema.lab_clock:
        raise InputError("--lab is for a `reported after` metric that was joined by time; put its column in the log")
    fields = tuple(replace(one, optional=False) for one in predictor.program.reduced_to([predictor.metric.name]).fields)
    samples = load(Query(lab, Program(fields), reading=dict(schema.lab_reading), time=schema.lab_clock))
    assert samples.times
    order = np.argsort(seconds, kind="stable")[: np.count_nonzero(~np.isnan(seconds))]
    written = TimeCells(
        replace(schema.lab_clock, columns=("",)), [samples.times.cells], "", str, np.zeros(len(samples.table), np.intp)
    )
    readers = partial(schema.times, keys), partial(parse_times, written)
    readings = predictor.reading, settled_by(samples.times) | dict(schema.lab_reading) | {"usual zone": ""}
    is_dated = "dates" in (samples.times.notation, predictor.reading.get("times"))
    taken = on_one_clock(readers, readings, lab)[1] if is_dated else samples.times.seconds
    places = np.searchsorted(seconds[order], taken)
    if not (is_within := (places < len(order)) & (taken >= np.nanmin(seconds, initial=np.inf))).any():
        raise InputError(f"no sample in {lab} was taken during this log")
    given = {field.name: samples.table[field.name] for field in fields} | {
        schema.sampled_field: pd.Series(taken / schema.time_unit)
    }
    joined = {name: np.full(len(seconds), np.nan) for name in given}
    for name, column in joined.items():
        column[order[places[is_within]]] = given[name].to_numpy()[is_within]
    return joined
