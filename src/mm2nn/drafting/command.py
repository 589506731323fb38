"""`init`: one survey of the data, a proposal from each analysis, and the best of these as text."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import Fault, InputError, did_you_mean
from mm2nn.common.files import replace_file
from mm2nn.common.text import counted, listed
from mm2nn.data import DataError
from mm2nn.data.errors import quoted
from mm2nn.data.frames import Data, path_of
from mm2nn.data.sources import as_settings
from mm2nn.drafting.column import Column
from mm2nn.drafting.designs import factors_of
from mm2nn.drafting.joins import join_tables
from mm2nn.drafting.opening import find_metric, list_columns
from mm2nn.drafting.proposal import NO_TIMES, Evidence, Proposal, UnfitError
from mm2nn.drafting.roles import (
    BATCH,
    CLOCK,
    TIMESTAMP,
    holds_classes,
    is_coded,
    numbers_batches,
    why_no_input,
    why_only_bookkeeping,
)
from mm2nn.drafting.shape import SHORTEST_LOG, Shape
from mm2nn.drafting.survey import Survey, survey
from mm2nn.drafting.writing import write_draft
from mm2nn.language.source import MOST_BYTES
from mm2nn.learning.experiments.recognition import FEWEST_RUNS
from mm2nn.pipeline.problem import FEWEST_ROWS, MOST_CLASSES


def init(
    data: Data,
    metric: str | int | None = None,
    output: Path | str | None = None,
    *,
    analysis: str | None = None,
    join: Data | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    database_env: str | None = None,
) -> str:
    """Drafts a model of the data and returns its text. With `output`, it also writes that file, which must be new.

    `metric` is the column to predict, by its heading or its position from 1. `analysis` is what `--for` takes, and
    `join` a second file, such as the lab's. With `database_env`, the data is a SQL query.
    """
    _refuse_existing(output)
    drafters = {name: drafter for one in analyses().values() for name, drafter in one.drafters().items()}
    if analysis is not None and analysis not in drafters:
        choices = did_you_mean(analysis, drafters) or f"; it takes {listed(drafters, 'or')}"
        raise InputError(f"`--for` does not know {quoted(analysis)}{choices}")
    data = path_of(data)
    given = as_settings(
        encoding, header_row, sheet=sheet, decimal=decimal, separator=separator, dates=dates, database=database_env
    )
    try:
        found = _surveyed(data, None if join is None else path_of(join), None if metric is None else str(metric), given)
        shape, proposals, needs = Shape(found), dict[str, Proposal](), dict[str, str]()
        for name, drafter in drafters.items():
            try:
                proposals[name] = drafter(shape)
            except UnfitError as error:
                needs[name] = str(error)
        asked = proposals.get(analysis or "")
        if not analysis or (asked and "metric" in asked.roles.values()):  # else `--metric` names a signal
            _refuse_lone_metric(found)
        chosen = proposals.pop(_choose(proposals, needs, analysis, shape))
        others = _suggested(proposals, shape.is_continuous or NO_TIMES in chosen.settings)
        text = write_draft(found, chosen, others, Path(output or "model.mfg").parent)
    except DataError as error:
        raise InputError(*map(_with_options, error.faults)) from None
    if len(text.encode()) > MOST_BYTES:
        raise InputError(f"{data} has too many columns for a model, whose limit is {MOST_BYTES // 1000} kB")
    if output is not None:
        _refuse_existing(output)  # again, since a survey can take minutes
        replace_file(Path(output), text.encode())
    return text


def _refuse_existing(output: Path | str | None) -> None:
    if output is not None and os.path.lexists(output):
        raise InputError(f"{output} exists already; give the draft another name")


def _suggested(proposals: Mapping[str, Proposal], is_recording: bool) -> list[str]:
    """Where the rows show no sign of being a recording, nothing is suggested that takes them for one."""
    likely = {name: one for name, one in proposals.items() if one.evidence > Evidence.AGAINST}
    return [name for name, one in likely.items() if is_recording or NO_TIMES not in one.settings]


def _choose(proposals: Mapping[str, Proposal], needs: Mapping[str, str], asked: str | None, shape: Shape) -> str:
    if asked and asked in needs:
        others = _suggested(proposals, shape.is_continuous)
        instead = f". `--for` can draft {listed(others, 'or')} from it" if others else ""
        raise InputError(f"{shape.survey.pattern}: {asked} needs {needs[asked]}{instead}")
    best = asked or max(proposals, key=lambda name: proposals[name].evidence, default=None)
    if best is None or (not asked and proposals[best].evidence <= Evidence.NONE):
        others = _suggested(proposals, is_recording=True)
        other = f". If its rows were recorded in turn, `--for` can draft {listed(others, 'or')}" if others else ""
        raise InputError(
            f"{shape.survey.pattern} shows no batches, no curves and no log of {SHORTEST_LOG} rows or more, "
            "so say what to predict with `--metric`"
            + f": it has {list_columns(shape.usable)}" * bool(shape.usable)
            + other
        )
    return best


def _surveyed(data: str, second: str | None, metric: str | None, given: Mapping[str, str]) -> Survey:
    found = _judged(survey(data, None if second else metric, given))
    if second:
        found = join_tables(found, _judged(_second_survey(second, given)))
        added = [column for column in found.columns if column.is_joined and not column.left_out]
        lone = added[0].heading if len(added) == 1 else None  # a lab's only result
        if wanted := metric or lone:
            found = replace(found, metric=find_metric(found.columns, wanted, f"{data}, with {second},"))
    if found.metric:
        _judge_metric(found.metric, found)
    return found


def _second_survey(pattern: str, given: Mapping[str, str]) -> Survey:
    """The options are for the first file, unless the second can't be read without them."""
    shared = {name: value for name, value in given.items() if name in ("dates", "encoding")}
    try:
        return survey(pattern, None, shared)
    except DataError:
        if shared == given:
            raise
        return survey(pattern, None, {name: value for name, value in given.items() if name != "database"})


def _judged(found: Survey) -> Survey:
    for column in found.columns:
        if column is not found.metric and not column.left_out:
            column.left_out = why_only_bookkeeping(column, found.columns) or why_no_input(column)
            if not column.left_out and is_coded(column):
                column.kind = "category"
    is_log = any(one.left_out in (CLOCK, TIMESTAMP) and 2 * one.distinct > found.rows for one in found.columns)
    for column in found.columns:
        if column is not found.metric and not column.left_out and numbers_batches(column):
            column.left_out = "" if is_log else BATCH  # in a log, a meter does the same
            column.remarks.append("check: it only counts up; if it numbers batches, leave it out")
    return found


def _judge_metric(metric: Column, found: Survey) -> None:
    metric.left_out = ""
    _check_metric(metric, found.pattern)
    inputs = [column for column in found.columns if column is not metric and not column.left_out]
    if len(metric.filled) < FEWEST_ROWS and inputs and not factors_of(metric, inputs):
        raise _too_few_rows(metric, found.pattern)
    if metric.kind == "number" and holds_classes(metric):
        metric.kind = "category"
        metric.remarks += ["check: these are taken for classes, and not for amounts"] * (metric.distinct > 2)


def _refuse_lone_metric(found: Survey) -> None:
    others = [column for column in found.columns if column is not found.metric]
    if found.metric and all(column.left_out for column in others):
        reasons = "; ".join(f"{column.name}: {column.left_out}" for column in others[:5])
        raise InputError(
            f"{found.pattern} has no column to predict {found.metric.name} from" + f" ({reasons})" * bool(others)
        )


def _too_few_rows(metric: Column, pattern: str) -> InputError:
    found = f"the metric {quoted(metric.heading or metric.name)} has a value in {counted(len(metric.filled), 'row')}"
    return InputError(f"{pattern}: {found}; training needs at least {FEWEST_ROWS}, or a designed experiment")


def _check_metric(metric: Column, pattern: str) -> None:
    called = f"{pattern}: the metric {quoted(metric.heading or metric.name)}"
    if len(metric.filled) < FEWEST_RUNS:
        raise _too_few_rows(metric, pattern)
    if metric.distinct == 1:
        raise InputError(f"{called} is the same in every row, so there is nothing to predict")
    if metric.kind == "category" and (metric.distinct > MOST_CLASSES or 2 * metric.distinct > len(metric.filled)):
        raise InputError(
            f"{called} holds {metric.distinct:,} different texts, such as {quoted(metric.filled.iloc[0])}; "
            f"a metric holds numbers, or up to {MOST_CLASSES} labels that repeat"
        )


def _with_options(fault: Fault) -> Fault:
    """There is no data block yet to write a setting in."""
    message = re.sub(
        r'`(?=(?:sheet|decimal|dates|separator|encoding) ")', "`--", fault.message.partition(" (in scoring")[0]
    )
    message = re.sub(r"(write|name) ([\w ]+) in the data block, as in", r"give \2, as in", message)
    message = message.replace("`header row ", "`--header-row ")
    return replace(fault, message=message.replace("in the data block, write", "run again with"))
