"""Runs a prediction job and gathers its files."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.families import add_family_parts
from mm2nn.analyses.predict.report.figures import draw_parity_plot, draw_process
from mm2nn.analyses.predict.report.profile import build_profile
from mm2nn.analyses.predict.report.summarize import summarize
from mm2nn.analyses.predict.report.suspects import find_suspects
from mm2nn.analyses.predict.report.verdict import write_verdict
from mm2nn.common.text import titled
from mm2nn.data import write_csv
from mm2nn.data.sources import for_new_data
from mm2nn.generators import pfa, pmml
from mm2nn.learning.outliers import without_outliers
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.continual.checkpoint import checkpoint_files
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.leakage import find_leaks
from mm2nn.pipeline.validation import fit_and_validate
from mm2nn.reporting.rendering import PROFILER, bundle_script
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.results.summary import Importance
from mm2nn.transforms.emit_network import reduced_table

progress = logging.getLogger(__name__)


def build_result(job: PredictJob) -> Result:
    """Cross-validates and trains the job's model, and makes its exports and report."""
    task = job.task
    fitted, validation = fit_and_validate(task, job.rows, job.schemes, job.network_file)
    progress.info("%s: writing the exports and the report", task.metric.name)
    predictor = replace(fitted.predictor, reading=for_new_data(job.dataset.query.reading))
    inputs, score = list(fitted.preparation.inputs), validation.leading
    found, suspect_rows = find_suspects(job.dataset, fitted, validation)
    learned = without_outliers(job.rows, fitted.outliers)
    table = learned.table
    importance, profiled = build_profile(fitted, table)
    leaks = find_leaks(task, learned, _rank_inputs(fitted, importance), validation.planned.r2)
    parts = add_family_parts(job, fitted, summarize(job, fitted, validation, found, leaks))
    parts.summary.importance = importance

    files: dict[str, Content] = {
        "model.pmml": pmml.render(predictor, pmml.examples_of(table)),
        "model.pfa": pfa.render(predictor),
        "data.csv": partial(write_csv, reduced_table(task, [*inputs, *fitted.watched.inputs], job.dataset)),
        **parts.files,
        **checkpoint_files(
            fitted, job.rows, job.dataset.query, score.confusion.macro_f1 if score.is_category else score.rmse
        ),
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


def _rank_inputs(fitted: Fit, importance: list[Importance]) -> list[str]:
    changes = {one.name: one.change for one in importance}
    return sorted(fitted.settings.inputs, key=lambda name: -changes.get(name, 0))
