"""The part of `classify` in `learn`. Its rows are the features of windows and, for a CNN, their samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.analyses.classify.dataset import load_new_windows
from mm2nn.analyses.classify.job import HELD
from mm2nn.analyses.classify.runtime.model import FILE, NoveltyDetector, WindowClassifier
from mm2nn.analyses.classify.runtime.spectral import MODEL
from mm2nn.analyses.classify.summary import ClassifySummary
from mm2nn.analyses.classify.train.cnn.memory import network_files, raw_rows
from mm2nn.analyses.classify.train.novelty import MARGIN, USUAL, microaggregate
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.common.errors import InputError, require_extra
from mm2nn.common.serialization import dumps
from mm2nn.common.text import counted
from mm2nn.data import Dataset
from mm2nn.generators import pmml
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.program import Program
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.fit import Fit
from mm2nn.results.result import ResultParts
from mm2nn.signals.fingerprints import of_windows
from mm2nn.signals.spectra import feature_names

WHERE_HOLDS = "The `where` of the first build holds for new data too."


@dataclass(frozen=True)
class ClassifyRelearner:
    """Reads new recordings for the classifier in a folder, and writes its next version."""

    folder: Path

    @cached_property
    def setup(self) -> WindowClassifier:
        return WindowClassifier.read(self.folder)

    @property
    def noun(self) -> str:
        return self.setup.noun

    def load_rows(self, checkpoint: Checkpoint, data: str) -> Dataset:
        """With the `where` and `group by` of the first build, but not its `hold out`."""
        if checkpoint.is_convolutional:
            require_extra("deep", "`learn` of a convolutional network", "onnx")
        query = checkpoint.query_for(data)
        fields, steps = query.variables.fields, query.variables.steps
        variables = Program(tuple(f for f in fields if f.name != HELD), tuple(s for s in steps if HELD not in s.gives))
        try:
            found = load_new_windows(self.setup, replace(query, variables=variables))
        except InputError as error:
            raise InputError(*error.faults, *[WHERE_HOLDS] * bool(query.where)) from None
        rows = raw_rows(found.windows) if checkpoint.is_convolutional else rows_of(found.windows, self.setup.shapes)
        origin = found.runs.iloc[found.windows.runs].reset_index(drop=True)
        cut = f"Each row is a window, cut from {counted(len(found.runs), 'run')}."
        cut = "Each row is a whole curve." if self.setup.whole else cut
        reading = len(rows), dict[str, int](), found.intake.digest, (cut, *found.intake.notes)
        return Dataset(checkpoint.query, rows.table, rows.groups, None, origin, (), *reading)

    def find_flagged(self, before: Checkpoint, after: Checkpoint) -> Mask:
        """Both at the old limit, since the new one is set on these very rows."""
        held = self._held(after)
        if (old := self.setup.familiar) is None:
            return np.zeros((len(held), 2), bool)
        return np.column_stack([one.distances(held) > 1 for one in (old, self._with_new_prototypes(old, after))])

    def build_parts(
        self, checkpoint: Checkpoint, fitted: Fit | None, dataset: Dataset, common: Mapping[str, Any]
    ) -> ResultParts[ClassifySummary]:
        levels, parent = checkpoint.task.metric.levels, ClassifySummary.read(self.folder)
        setup = replace(
            self.setup,
            levels=levels,
            decision_weights=checkpoint.decision_weights,
            familiar=self._widen_novelty(checkpoint),
        )
        if fitted:
            files = {MODEL: pmml.render(fitted.predictor, pmml.examples_of(dataset.table))}
        else:
            files = network_files(checkpoint.members[0], setup.metric, levels)
        kept = checkpoint.kept_rows.table[feature_names(setup.channels, setup.windowing.length)].to_numpy()
        summary = ClassifySummary(
            **common,
            **parent.model_dump(include={"learner", "window", "hop", "rate", "whole", "design"}),
            fingerprint=of_windows(kept, setup.channels),
            prototypes=len(setup.familiar.examples) if setup.familiar else 0,
        )
        return ResultParts(summary, {**files, FILE: dumps(setup)})

    def _widen_novelty(self, checkpoint: Checkpoint) -> NoveltyDetector | None:
        """What was learned no longer counts as drift. The held-out runs show how far a new run of it will lie."""
        if (old := self.setup.familiar) is None:
            return None
        wider, held = self._with_new_prototypes(old, checkpoint), self._held(checkpoint)
        return replace(wider, limit=old.limit * max(MARGIN * float(np.quantile(wider.distances(held), USUAL)), 1))

    def _with_new_prototypes(self, old: NoveltyDetector, checkpoint: Checkpoint) -> NoveltyDetector:
        stored = checkpoint.experiences[-1].buffer[self.setup.feature_names].to_numpy()
        has_prototypes = ClassifySummary.read(self.folder).prototypes is not None
        earlier = old.examples if has_prototypes else microaggregate(old.examples, old.scales)
        return replace(old, examples=np.vstack([earlier, microaggregate(stored, old.scales)]))

    def _held(self, checkpoint: Checkpoint) -> Numbers:
        return checkpoint.experiences[-1].held[self.setup.feature_names].to_numpy()
