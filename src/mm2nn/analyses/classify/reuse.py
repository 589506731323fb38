"""The part of `classify` in the knowledge base: the fingerprint of its data, and jobs that reuse a stored result."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mm2nn.analyses.classify.dataset import WindowSet, load_windows
from mm2nn.analyses.classify.job import ClassifyJob, prepare_job
from mm2nn.analyses.classify.learners import require
from mm2nn.analyses.classify.runtime.features import shapes_on_offer
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.summary import ClassifySummary
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.common.errors import InputError
from mm2nn.language import CheckedModel
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.continual.warm_start import NotReusable, WarmStart
from mm2nn.signals.fingerprints import of_windows
from mm2nn.signals.spectra import features


@dataclass(frozen=True)
class ClassifyReuser:
    """Turns a job into one that starts from a stored classifier's weights or choices."""

    job: ClassifyJob

    @property
    def is_open(self) -> bool:
        return self.job.asked.learner == "network"

    @property
    def digest(self) -> str:
        return self._loaded.intake.digest

    @cached_property
    def table(self) -> pd.DataFrame:
        windows = self._loaded.windows
        return rows_of(windows, list(shapes_on_offer(windows.channels, windows.values.shape[1]))).table

    def with_start(self, start: WarmStart, summary: ClassifySummary) -> ClassifyJob | None:
        job, setup = self.job, self._loaded.setup
        fits = setup.whole == summary.whole and (setup.whole or job.window == summary.window)
        return replace(job, asked=replace(job.asked, start=start)) if fits else None

    def with_pipeline(self, summary: ClassifySummary, search: bool) -> ClassifyJob:
        """`best` races the families, each with a search of its settings; a CNN searches its designs anyway."""
        learner = "best" if search and summary.learner != "cnn" else summary.learner
        asked = replace(self.job.asked, learner=learner, balance=summary.balance or self.job.asked.balance)
        try:
            require(asked)
        except InputError as error:
            raise NotReusable(str(error)) from None
        return replace(self.job, asked=asked)

    def figure(self, summary: ClassifySummary) -> tuple[str, float]:
        return "macro_f1", summary.headline_scores["macro_f1"]

    @cached_property
    def _loaded(self) -> WindowSet:
        return load_windows(self.job)


def fingerprint_data(model: CheckedModel, statement: mfg.Classify) -> dict[str, Any]:
    """The spectra and statistics of a statement's windows."""
    windows = load_windows(prepare_job(model, statement, 0)).windows
    return of_windows(features(windows.values), windows.channels)


def fingerprint_result(folder: Path) -> dict[str, Any]:
    """The spectra and statistics of the windows that a result was trained on."""
    if (stored := ClassifySummary.read(folder).fingerprint) is not None:
        return stored
    setup = WindowClassifier.read(folder)  # format 1 kept windows in place of prototypes
    return of_windows(setup.familiar.examples, setup.channels) if setup.familiar else {}
