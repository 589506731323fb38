"""Trains and validates a job's classifier, and gathers the files."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.dataset import WindowSet, load_windows
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.report import figures as charts
from mm2nn.analyses.classify.report.summarize import summarize
from mm2nn.analyses.classify.report.verdict import write_verdict
from mm2nn.analyses.classify.runtime.model import FILE
from mm2nn.analyses.classify.train.novelty import fit_novelty_detector
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.analyses.classify.train.validation import Tested, fit_and_validate, folds
from mm2nn.common.serialization import dumps
from mm2nn.data import write_csv
from mm2nn.pipeline.continual.checkpoint import checkpoint_files
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.signals.fingerprints import of_windows
from mm2nn.signals.spectra import features


def build_result(job: ClassifyJob) -> Result:
    """Cross-validates and trains the job's classifier, and makes its files and report."""
    found = load_windows(job)
    windows, seed = found.windows, job.asked.seed
    fit, tested = fit_and_validate(windows, folds(job, found), found.setup, job.asked)
    known = fit_novelty_detector(described := features(windows.values), windows.runs, seed)
    setup = replace(found.setup, reader=fit.reader, decision_weights=fit.decision_weights, familiar=known)
    runs = _run_table(job, found, tested)
    files: dict[str, Content] = {**fit.files, FILE: dumps(setup), "runs.csv": partial(write_csv, runs)}
    if fit.fitted:
        files |= checkpoint_files(fit.fitted, rows_of(windows), job.queries[0], tested.confusion.macro_f1)
    wrong = runs[runs["class"] != runs["predicted"]].to_dict("records")
    spectra = charts.draw_spectra(windows.values, windows.classes, windows.levels, job.channels, setup.windowing.rate)
    summary = summarize(job, found, fit, tested)
    summary.prototypes, summary.fingerprint = len(known.examples), of_windows(described, job.channels)
    return make_result(summary, write_verdict(job, found, tested), files, spectra=spectra, wrong=wrong)


def _run_table(job: ClassifyJob, found: WindowSet, tested: Tested) -> pd.DataFrame:
    runs, levels = tested.by_run(), np.array(found.windows.levels)
    counts = np.bincount(tested.runs)[runs.runs]
    right = np.bincount(tested.runs, tested.chosen == tested.classes)[runs.runs].astype(int)
    table = found.runs.iloc[runs.runs].reset_index(drop=True)
    table = table.drop(columns=["held"] * (not job.held) + ["start"] * found.runs["file"].is_unique)
    figures = {"class": levels[runs.classes], "predicted": levels[runs.chosen], "windows": counts, "right": right}
    return table.rename(columns={"held": "held out"}).assign(**figures)
