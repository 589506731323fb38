"""Runs a prediction job and gathers its files."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.families import add_family_parts
from mm2nn.analyses.predict.report.figures import draw_parity_plot, draw_process
from mm2nn.analyses.predict.report.inspection import describe_inspection, draw_inspection
from mm2nn.analyses.predict.report.profile import build_profile
from mm2nn.analyses.predict.report.soft_sensor import add_soft_sensor, in_steady_state
from mm2nn.analyses.predict.report.summarize import summarize
from mm2nn.analyses.predict.report.suspects import find_suspects
from mm2nn.analyses.predict.report.verdict import write_verdict
from mm2nn.analyses.predict.soft_sensor_job import SoftSensorJob
from mm2nn.common.text import titled
from mm2nn.comparing.baseline import Baseline
from mm2nn.data import write_csv
from mm2nn.data.sources import for_new_data
from mm2nn.feedback.control import wander_of
from mm2nn.generators import pfa, pmml
from mm2nn.ir.predictor import Predictor
from mm2nn.learning.outliers import without_outliers
from mm2nn.learning.rows import Rows
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.continual.checkpoint import checkpoint_files
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.leakage import find_leaks
from mm2nn.pipeline.logs.fit import LogFit
from mm2nn.pipeline.logs.validation import fit_and_validate_log
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation, fit_and_validate
from mm2nn.reporting.rendering import PROFILER, bundle_script
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.results.summary import Importance, Scores
from mm2nn.scoring.background import Background
from mm2nn.transforms.emit_network import reduced_table

progress = logging.getLogger(__name__)


def build_result(job: PredictJob) -> Result:
    """Cross-validates and trains the job's model, and makes its exports and report."""
    task = job.task
    fitted, validation = _fit_and_validate(job)
    progress.info("%s: writing the exports and the report", task.metric.name)
    inputs, score = list(fitted.preparation.inputs), validation.leading
    found, suspect_rows = find_suspects(job.dataset, fitted, validation)
    if isinstance(fitted, LogFit):
        predictor, learned = fitted.sensor, fitted.rows
        used = replace(job.dataset, table=learned.table, order=np.arange(len(learned)))
        background = Background.make(predictor, learned.table, task.units)
        steady, readings = in_steady_state(fitted)
        importance, profiled = build_profile(steady, readings)
        # A cause, once delayed and filtered, should reproduce the metric. Only one that does so as it is read may leak.
        as_read = replace(learned, table=learned.table.assign(**readings[list(fitted.history.dynamics.sensors)]))
    else:
        predictor, learned, used = fitted.predictor, without_outliers(job.rows, fitted.outliers), job.dataset
        background = Background.make(predictor, learned.table, task.units)
        importance, profiled = build_profile(fitted, learned.table, background)
        as_read = learned
    table = learned.table
    leaks = find_leaks(task, as_read, _rank_inputs(fitted, importance), validation.planned.r2)
    parts = add_family_parts(job, fitted, summarize(job, fitted, table, validation, found, leaks))
    parts.summary.importance = importance
    if not score.is_category:
        when = score.rows if job.rows.order is None else job.rows.order[score.rows]
        parts.summary.validation.wander = wander_of((score.measured - score.predicted)[when.argsort(kind="stable"), 0])
    if task.spec:
        parts.summary.spec = task.spec
    if inspected := describe_inspection(score, fitted.decision_weights):
        parts.summary.inspection = inspected
        parts.figures.update(draw_inspection(score, inspected))
    if task.log and isinstance(fitted, LogFit):
        add_soft_sensor(fitted, validation, task.log.clock[job.rows.table.index], job.dataset.times, parts)
    else:
        promised = score.confusion.macro_f1 if score.is_category else score.rmse
        parts.files.update(checkpoint_files(fitted, job.rows, job.dataset.query, promised))

    predictor = replace(predictor, reading={**for_new_data(job.dataset.query.reading), **predictor.reading})
    predictor = background.stored_in(predictor)
    files: dict[str, Content] = {
        "model.pmml": pmml.render(predictor, pmml.examples_of(table)),
        "model.pfa": pfa.render(predictor),
        "data.csv": partial(write_csv, reduced_table(fitted.task, [*inputs, *fitted.watched.inputs], used)),
        **_baseline(job, predictor, learned, score, parts.summary.validation).as_files(),
        **parts.files,
        **({"profiler.json": profiled} if profiled else {}),
    }
    figures = dict(parts.figures)
    if not task.metric.levels:
        title, measured = titled(task.metric.name, task.metric.unit), score.measured[:, 0]
        figures["scatter"] = draw_parity_plot(title, measured, score.predicted[:, 0], suspect_rows[score.rows])
    if isinstance(job.model, mfg.ManufacturingModel):
        kept = [*inputs, *fitted.settings.inputs]
        figures["process"] = draw_process(job.model, task.metric.name, task.inputs, kept)
    profiler: dict[str, Any] = {"profile": profiled, "script": bundle_script(*PROFILER)} if profiled else {}
    verdict = write_verdict(job, fitted, validation, leaks, sum(one.count for one in found))
    return make_result(parts.summary, verdict, files, figures=figures, **profiler)


def _baseline(job: PredictJob, predictor: Predictor, learned: Rows, score: Score, scores: Scores) -> Baseline:
    """A soft sensor was validated with the lab's correction, which `compare` leaves out."""
    table = learned.table if learned.order is None else learned.table.iloc[np.argsort(learned.order, kind="stable")]
    if isinstance(job, SoftSensorJob):
        return Baseline.make(predictor, table, replace(job.dataset.query, where=job.where), job.task.units, scores)
    held_out = pd.DataFrame(score.measured - score.predicted, job.rows.table.index[score.rows])
    return Baseline.make(predictor, table, job.dataset.query, job.task.units, scores, held_out)


def _fit_and_validate(job: PredictJob) -> tuple[Fit, Validation]:
    if isinstance(job, SoftSensorJob):
        splits = job.schemes["later"]
        return fit_and_validate_log(job.variables, job.schema, job.task, job.rows, splits, job.network_file)
    return fit_and_validate(job.task, job.rows, job.schemes, job.network_file)


def _rank_inputs(fitted: Fit, importance: list[Importance]) -> list[str]:
    changes = {one.name: one.change for one in importance}
    together = fitted.in_spectra  # a spectrum is meant to give the metric away
    return sorted(
        (name for name in fitted.settings.inputs if name not in together), key=lambda name: -changes.get(name, 0)
    )
