"""A data set as a log: in the order of its times, on a clock, and with the variables that look back worked out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, isfinite

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.text import duration
from mm2nn.data import Clock, Dataset, Query
from mm2nn.data.conversion import conversion
from mm2nn.data.history import LOOKING_BACK, batch_column
from mm2nn.data.loader import SHARED_ROWS
from mm2nn.data.row_faults import WHERE_FALSE
from mm2nn.data.stated_units import stated_unit
from mm2nn.data.zones import NAME_THE_CLOCK, wall_clock
from mm2nn.ir.columns import Mask, Numbers, from_table, to_table
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, claim_name
from mm2nn.ir.program import Define, Field, Program, Stateful, Step
from mm2nn.ir.stateful import MOST_TICKS, Lag, Tap, Ticks
from mm2nn.learning.dynamics.course import Log, usual_wait
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.signals.log_order import order_log

SECONDS, ADVANCE, TICK_TIME = "row.seconds", "row.advance", "row.tick_time"
LONGEST_DELAY = MOST_TICKS // 2
TICKS_IN_A_LAB_DELAY = 1_000
UNIT_WORDS = {"min": "min", "minute": "min", "hour": "h", "hr": "h", "day": "d", "milli": "ms", "millisecond": "ms"}


@dataclass(frozen=True, eq=False)
class LogData:
    """A log, with all that it takes to read another like it."""

    log: Log
    dataset: Dataset  # its rows in the same order
    variables: Program  # from the fields and the time
    schema: LogSchema
    passes: Mask  # `where`


def make_log(
    dataset: Dataset, query: Query, dead_times: Mapping[str, tuple[float, float]], reported_after: float | None
) -> LogData:
    """`query` is as the model states it, and `dataset` what `without_history` gave. Times are in seconds."""
    assert dataset.times
    _require_time_unit(query, dataset.times.notation)
    seconds, files = dataset.times.seconds, np.asarray(dataset.origin["file"].cat.codes, np.intp)
    recordings = order_log(
        seconds, files, None if dataset.batches is None else np.asarray(dataset.batches.codes, np.intp)
    )
    period = _find_period([seconds[rows] for rows in recordings], reported_after or 0)
    schema = _schema_of(dataset, query, reported_after)
    if (np.diff(order := np.concatenate(recordings)) != 1).any():
        dataset = replace(dataset.only(order, ""), left_out=dataset.left_out)
    assert dataset.times
    columns = from_table(dataset.table) | {schema.time_field: dataset.times.seconds / schema.time_unit}
    ends = np.cumsum([0, *map(len, recordings)])

    def run(steps: Iterable[Step], names: Iterable[str]) -> None:
        program = Program((), tuple(step for step in steps if step.gives[0] not in columns))
        table = to_table(columns, dataset.table.index).filter(
            list({need for step in program.steps for need in step.needs})
        )
        parts = [table.iloc[start:stop] for start, stop in pairwise(ends)]
        found = [to_table(program.run(from_table(part), len(part)), part.index)[list(names)] for part in parts]
        columns.update(
            from_table(pd.concat(found).astype(dict.fromkeys(found[0].select_dtypes("category"), "category")))
        )

    clock: list[Step] = [
        Define(SECONDS, call("*", Reference(schema.time_field), schema.time_unit)),
        Stateful((ADVANCE, TICK_TIME), Ticks(period), (SECONDS,)),
    ]
    run(clock, (SECONDS, ADVANCE, TICK_TIME))
    advance = np.asarray(columns[ADVANCE])
    own = {step.gives: step for step in dataset.query.variables.steps}  # with the conversions of stated units
    stated = [step for step in query.variables.steps if step.gives not in own]
    conditions = [Define(f"row.where.{k}", condition) for k, condition in enumerate(query.where)]
    zone = dataset.times.zone
    wall = wall_clock(Reference(SECONDS), zone, dataset.times.seconds.min()) if zone else Reference(SECONDS)
    moments = [Define(name, wall) for name, other in query.moments if other == query.time]
    read = {need for step in query.variables.steps for need in step.needs}
    if any(moment.name in read for moment in moments) and not zone:
        dataset = _on_one_clock(dataset)
    lowered = _lower([*stated, *conditions], period, usual_wait(np.cumsum(advance)))
    if late := [step.gives[0] for step in (*stated, *conditions)]:
        run([*clock, *lowered], late)
    passes = np.all([np.asarray(columns.pop(one.name)) == 1 for one in conditions] or [np.ones(len(advance), bool)], 0)

    time_column = Field(schema.time_field, schema.clock_fields[0].column if schema.clock else "time", unit=_unit(query))
    variables = Program((time_column, *dataset.query.variables.fields), (*clock, *moments, *own.values(), *lowered))
    is_even = (
        np.mean(np.abs(np.asarray(columns.pop(SECONDS)) - np.asarray(columns.pop(TICK_TIME))) < period / 100) > 0.99
    )
    # A value is taken to be of its tick, so off the grid it must wait for one more.
    delay = (
        0
        if reported_after is None
        else max(ceil(reported_after / period - 1e-6), 1)
        + (not is_even or (bool(schema.lab_clock) and not dataset.is_joined_exactly))
    )
    del columns[ADVANCE]
    bounds = {
        name: (_ticks(low, period), _ticks(high, period) if isfinite(high) else LONGEST_DELAY)
        for name, (low, high) in dead_times.items()
    }
    table = to_table(columns, dataset.table.index)
    return LogData(Log(table, advance, period, bounds, delay), replace(dataset, table=table), variables, schema, passes)


def rows_to_learn_from(data: LogData, metric: str) -> Dataset:
    """Those that have the metric and pass `where`. They keep their places in the log as their index."""
    known, dataset = data.log.table[metric].notna().to_numpy(), data.dataset
    places = np.flatnonzero(known & data.passes)
    reasons = {
        WHERE_FALSE: int((known & ~data.passes).sum()),
        f"{metric} is empty, so it is only history": int((~known).sum()),
    }
    left_out = {**dataset.left_out, **{reason: count for reason, count in reasons.items() if count}}
    dataset = replace(dataset.only(places, ""), left_out=left_out, groups=None, order=np.arange(len(places)))
    notes = tuple(note for note in dataset.notes if note != SHARED_ROWS)
    return replace(dataset, table=dataset.table.set_axis(places), notes=notes)


def _on_one_clock(dataset: Dataset) -> Dataset:
    """For a model that reads the time of day and knows no zone. New rows must then count as these do."""
    assert dataset.times
    if dataset.times.offsets.any():
        raise InputError(f"these times give an offset from UTC, which summer time may change; {NAME_THE_CLOCK}")
    if dataset.times.in_utc:
        return dataset
    return replace(dataset, query=replace(dataset.query, reading={**dataset.query.reading, "clock": "plain"}))


def _require_time_unit(query: Query, notation: str) -> None:
    """Numbers count as seconds, but hardly under a heading such as "minute"."""
    if query.time and not query.time.unit and notation == "numbers":
        words = re.findall("[a-z]+", heading := str(query.time.columns[0]).lower())
        unit = next((UNIT_WORDS[word] for word in (one.removesuffix("s") for one in words) if word in UNIT_WORDS), "")
        if unit and not stated_unit(heading, ""):
            raise InputError(f'say in which unit the times are, as in: time "{query.time.columns[0]}" [{unit}]')


def _find_period(recordings: list[Numbers], reported_after: float) -> float:
    """The usual time between rows; or a multiple, where a lab is very slow beside that."""
    steps = np.concatenate([np.diff(seconds) for seconds in recordings])
    if not len(steps := steps[steps > 0]):
        raise InputError("a soft sensor needs rows whose times differ, and within each batch these are all the same")
    usual = float(np.quantile(steps, 0.5, method="lower"))
    period = float(f"{usual:.{7 if np.mean(np.abs(steps / usual - 1) < 1e-3) > 0.5 else 2}g}")
    return period * max(ceil(reported_after / period / TICKS_IN_A_LAB_DELAY), 1)


def _ticks(seconds: float, period: float) -> int:
    if (ticks := round(seconds / period)) > LONGEST_DELAY:
        raise InputError(
            f"{duration(seconds)} is {ticks:,} times the {duration(period)} between two rows, "
            f"and a soft sensor can look back {LONGEST_DELAY:,} times that"
        )
    return ticks


def _unit(query: Query) -> str:
    return (query.time and query.time.unit) or "s"


def _schema_of(dataset: Dataset, query: Query, reported_after: float | None) -> LogSchema:
    taken, to_seconds = {*dataset.query.variables.names(), *query.variables.names()}, conversion(_unit(query), "s")
    assert to_seconds and dataset.times
    schema = LogSchema(claim_name("time", taken), to_seconds.factor, query.time, query.rate, batch_column(query))
    schema = replace(schema, batch_by_file=query.batch_by_file, example_time=dataset.times.written(0))
    if reported_after is None:
        return schema
    schema = replace(schema, reported_after=reported_after, sampled_field=claim_name("sampled_at", taken))
    for join in query.joins if query.time else ():
        assert query.time
        same = [Clock((right,)) for left, right in join.on if (left,) == query.time.columns]
        for clock in [join.nearest.right] if join.nearest and join.nearest.way == "before" else same:
            lab_clock = replace(clock, unit=query.time.unit, format=clock.format or (query.time.format if same else ""))
            schema = replace(schema, lab_clock=lab_clock, lab_reading=tuple(join.reading.items()))
    return schema


def _lower(steps: Iterable[Step], period: float, patience: int) -> list[Step]:
    """With an operator for each call that looks back."""
    lowered: list[Step] = []

    def lower(expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        arguments = tuple(map(lower, expression.arguments))
        if expression.function not in LOOKING_BACK:
            return replace(expression, arguments=arguments)
        (value, span), name = arguments, f"row.history.{len(lowered)}"
        assert isinstance(span, Constant)
        if not (ticks := _ticks(float(span.value), period)) or abs(ticks * period / float(span.value) - 1) > 0.1:
            raise InputError(f"{duration(float(span.value))} is no multiple of the {duration(period)} between two rows")
        lag = Lag((Tap(ticks) if expression.function == "delay" else Tap(window=ticks),), max(patience, ticks // 2))
        lowered.append(Define(f"{name}.reading", value))
        lowered.append(Stateful((name, f"{name}.span", f"{name}.still"), lag, (f"{name}.reading", ADVANCE)))
        return Reference(name)

    for step in steps:
        assert isinstance(step, Define)
        lowered.append(Define(step.name, lower(step.expression)))
    return lowered
