"""Trains and validates a job's classifier, and gathers the files."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.dataset import WindowSet, load_windows
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.report.figures import draw_classes
from mm2nn.analyses.classify.report.summarize import summarize
from mm2nn.analyses.classify.report.verdict import write_verdict
from mm2nn.analyses.classify.runtime.model import FILE
from mm2nn.analyses.classify.runtime.spectral import MODEL
from mm2nn.analyses.classify.train.cnn.memory import first_checkpoint
from mm2nn.analyses.classify.train.novelty import fit_novelty_detector
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.analyses.classify.train.validation import Tested, fit_and_validate, with_fit
from mm2nn.common.serialization import dumps
from mm2nn.data import write_csv
from mm2nn.generators import pmml
from mm2nn.pipeline.continual.checkpoint import checkpoint_files
from mm2nn.reporting.report import make_result
from mm2nn.results.folder import CHECKPOINT
from mm2nn.results.result import Content, Result
from mm2nn.signals.fingerprints import of_windows


def build_result(job: ClassifyJob) -> Result:
    """Cross-validates and trains the job's classifier, and makes its files and report."""
    found = job.found or load_windows(job)
    windows, seed = found.windows, job.asked.seed
    fit, tested, false_drift = fit_and_validate(job, found)
    setup = with_fit(found.setup, fit)
    rows = rows_of(windows, setup.shapes)
    described = rows.table.drop(columns=job.metric)
    known = fit_novelty_detector(setup, described, windows.runs, seed)
    setup = replace(setup, familiar=known)
    runs = _run_table(job, found, tested)
    files: dict[str, Content] = {**fit.files, FILE: dumps(setup), "runs.csv": partial(write_csv, runs)}
    if fit.fitted:
        files[MODEL] = pmml.render(fit.fitted.predictor, pmml.examples_of(rows.table))
        files |= checkpoint_files(fit.fitted, rows, job.queries[0], tested.confusion.macro_f1)
    elif fit.member:
        files[CHECKPOINT] = dumps(first_checkpoint(fit.member, windows, job, tested.confusion.macro_f1))
    wrong = runs[runs["class"] != runs["predicted"]].to_dict("records")
    summary = summarize(job, found, fit, tested)
    summary.prototypes, summary.false_drift = len(known.examples), false_drift
    summary.fingerprint = of_windows(described.to_numpy()[:, : described.shape[1] - len(setup.shapes)], job.channels)
    verdict, chart = write_verdict(job, found, tested, false_drift), draw_classes(windows, setup.windowing.rate)
    return make_result(summary, verdict, files, classes=chart, wrong=wrong)


def _run_table(job: ClassifyJob, found: WindowSet, tested: Tested) -> pd.DataFrame:
    runs, levels = tested.by_run(), np.array(found.windows.levels)
    counts = np.bincount(tested.runs)[runs.runs]
    right = np.bincount(tested.runs, tested.chosen == tested.classes)[runs.runs].astype(int)
    table = found.runs.iloc[runs.runs].reset_index(drop=True)
    needless = {"held": not job.held, "batch": not found.setup.by_batch, "start": found.runs["file"].is_unique}
    table = table.drop(columns=[name for name, is_needless in needless.items() if is_needless])
    figures = {"class": levels[runs.classes], "predicted": levels[runs.chosen]}
    figures |= {} if found.setup.whole else {"windows": counts, "right": right}
    return table.rename(columns={"held": "held out"}).assign(**figures)
