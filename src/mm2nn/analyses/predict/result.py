"""Runs a prediction job and gathers its files."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from mm2nn.analyses.job import Content, Result
from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.parts import family_parts
from mm2nn.analyses.predict.profile import profile
from mm2nn.analyses.predict.summary import summary
from mm2nn.analyses.predict.suspects import suspects
from mm2nn.data import write_csv
from mm2nn.data.sources import for_new_data
from mm2nn.generators import charts, pfa, pmml
from mm2nn.generators.pages import render
from mm2nn.generators.process_diagram import process_diagram
from mm2nn.generators.scripts import PROFILER, script
from mm2nn.pipeline.memory import remembered
from mm2nn.pipeline.validation import validated_fit
from mm2nn.transforms.emit_network import reduced_table

VERIFICATION_ROWS = 8

progress = logging.getLogger(__name__)


def result(job: PredictJob) -> Result:
    task, table = job.task, job.dataset.table
    fitted, validation = validated_fit(task, job.rows, job.schemes)
    progress.info("%s: writing the exports and the report", task.metric.name)
    predictor = replace(fitted.predictor, reading=for_new_data(job.dataset.query.reading))
    inputs, score = list(fitted.preparation.inputs), validation.leading
    found, suspect_rows = suspects(job.dataset, task.metric.name, task.inputs, validation.planned)
    parts = family_parts(job, fitted)
    importance, profiled = profile(fitted, table)
    facts = summary(job, fitted, validation, found) | parts.facts | {"importance": importance}

    examples = table.iloc[np.linspace(0, len(table) - 1, VERIFICATION_ROWS).astype(int)]
    files: dict[str, Content] = {
        "model.pmml": pmml.render(predictor, examples),
        "model.pfa": pfa.render(predictor),
        "data.csv": partial(write_csv, reduced_table(task, inputs, job.dataset)[0]),
        **parts.files,
        **remembered(
            fitted, job.rows, job.dataset.query, score.confusion.macro_f1 if score.is_category else score.rmse
        ),
        **({"profiler.json": profiled} if profiled else {}),
    }
    figures = dict(parts.figures)
    if not task.metric.levels:
        measured, predicted = score.measured[:, 0], score.predicted[:, 0]
        figures["scatter"] = charts.predicted_against_measured(
            task.metric, measured, predicted, suspect_rows[score.rows]
        )
    if not task.members:
        figures["process"] = process_diagram(
            job.model, task.metric.name, task.inputs, [*inputs, *fitted.settings.inputs]
        )
    profiler = {"profile": profiled, "script": script(*PROFILER)} if profiled else {}
    files["report.html"] = render(
        "predict.html", summary=facts, figures=figures, files=list(files), **profiler
    ).encode()
    return Result(facts, files, render("predict.txt", summary=facts))
