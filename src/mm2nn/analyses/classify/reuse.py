"""The part of `classify` in the knowledge base: the fingerprint of its data, and jobs that reuse a stored result."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.classify.dataset import FEWEST_WINDOWS, WindowSet, load_kept_windows, load_windows
from mm2nn.analyses.classify.job import ClassifyJob, prepare_job
from mm2nn.analyses.classify.learners import ClassifySettings, require
from mm2nn.analyses.classify.runtime.features import shapes_on_offer
from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.summary import ClassifySummary
from mm2nn.analyses.classify.train.cnn.memory import raw_rows
from mm2nn.common.errors import InputError
from mm2nn.data import Dataset, load_if_any
from mm2nn.data.dataset import Loaded
from mm2nn.data.lots import by_file, concatenate, unseen
from mm2nn.language import CheckedModel
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.pipeline.continual.warm_start import Comparison, NotReusable, WarmStart
from mm2nn.signals.fingerprints import of_windows
from mm2nn.signals.spectra import features


@dataclass(frozen=True)
class ClassifyReuser:
    """Turns a job into one that starts from a stored classifier's weights or choices."""

    job: ClassifyJob

    @property
    def is_open(self) -> bool:
        return self.job.asked.learner in ("network", "cnn")

    @property
    def digest(self) -> str:
        return self._loaded.intake.digest

    @cached_property
    def table(self) -> pd.DataFrame:
        windows = self._loaded.windows
        return raw_rows(windows, list(shapes_on_offer(windows.channels, windows.values.shape[1]))).table

    def like(self, stored: Path) -> "ClassifyReuser":
        """Whole curves are brought to its length and span, and a CNN gets its own signals, in its order."""
        job, theirs = self.job, WindowClassifier.read(stored)
        if theirs.reader == "cnn" and set(theirs.channels) <= set(job.channels):
            columns = tuple(job.columns[job.channels.index(name)] for name in theirs.channels) if job.columns else ()
            job = replace(job, channels=theirs.channels, columns=columns)
        if theirs.whole and job.takes_curves and (not theirs.span or bool(theirs.columns) == bool(job.columns)):
            with suppress(InputError):  # they are recordings after all
                job = replace(job, found=_as_curves(job, theirs))
        return self if job.channels == self.job.channels and not job.found else ClassifyReuser(job)

    def with_start(self, start: WarmStart, summary: ClassifySummary) -> ClassifyJob | None:
        job, found = self.job, self._loaded
        if found.setup.whole != summary.whole or not (summary.whole or job.window == summary.window):
            return None
        if summary.learner == "cnn" and summary.whole and not job.found:
            return None
        return replace(job, asked=self._asked(summary.learner, start=start), found=found)

    def with_pipeline(self, summary: ClassifySummary, search: bool) -> ClassifyJob:
        """`best` races the families, each with a search of its settings; a CNN searches its designs anyway."""
        if len(self._loaded.windows) < FEWEST_WINDOWS:
            raise NotReusable("its weights don't fit, and there is too little data for its pipeline")
        learner = "best" if search and summary.learner != "cnn" else summary.learner
        return replace(self.job, asked=self._asked(learner, balance=summary.balance or self.job.asked.balance))

    def with_earlier_rows(self, job: ClassifyJob, earlier: Dataset) -> ClassifyJob | None:
        """Those of the job's own classes. Whole curves are left out, since each fold settles their length."""
        setup, own = self._loaded.setup, concatenate(list(filter(None, map(load_if_any, job.queries))))
        if (
            setup.whole
            or not {*job.channels, job.metric} <= set(earlier.table)
            or not len((rest := unseen(earlier, own)).table)
        ):
            return None
        try:
            stored = load_kept_windows(setup, [replace(job.queries[0], path=Loaded(part)) for part in by_file(rest)])
        except InputError:
            return None
        windows = stored.take(np.flatnonzero(stored.classes < len(setup.levels)))
        return replace(job, asked=replace(job.asked, earlier=windows)) if len(windows) else None

    def figures(self, reused: ClassifySummary, scratch: ClassifySummary) -> Comparison:
        """By runs, where one takes whole curves and the other windows of them."""
        ours, theirs = (one.per_window if reused.whole == scratch.whole else one.per_run for one in (reused, scratch))
        assert ours and theirs and scratch.per_run
        runs, noun = sum(map(sum, scratch.per_run.confusion)), "curve" if scratch.whole else "run"
        return Comparison("macro_f1", ours.macro_f1 or 0, theirs.macro_f1 or 0, runs, noun)

    def _asked(self, learner: str, **changes: Any) -> ClassifySettings:
        if self.job.asked.learner == "cnn" != learner:
            raise NotReusable("it is no convolutional network, which the statement asks for")
        asked = replace(self.job.asked, learner=learner, **changes)
        try:
            require(asked)
        except InputError as error:
            raise NotReusable(str(error)) from None
        return asked

    @cached_property
    def _loaded(self) -> WindowSet:
        found: WindowSet = self.job.found or load_windows(self.job)
        return found


def _as_curves(job: ClassifyJob, theirs: WindowClassifier) -> WindowSet:
    """Without the recorded curves, so that no fold settles another length."""
    found, length = load_windows(job, whole=True), theirs.windowing.length
    setup = replace(found.setup, windowing=replace(found.setup.windowing, length=length, hop=length), span=theirs.span)
    assert found.windows.curves is not None
    values = np.array([setup.resampled(*curve) for curve in found.windows.curves])
    return replace(found, setup=setup, windows=replace(found.windows, values=values, curves=None))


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
