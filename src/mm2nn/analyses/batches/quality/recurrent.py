"""The LSTM's part: one network for all lab results that are numbers, trained anew on each shared fold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mm2nn.analyses.batches.quality.problems import Lab, Posed
from mm2nn.core.columns import Numbers
from mm2nn.learning.batches.lab_lstm import train_lab_lstm
from mm2nn.learning.spreading import spread
from mm2nn.pipeline.schemes import Scheme
from mm2nn.pipeline.scores import Score
from mm2nn.scoring.batches.lab_lstm import Course, LabLstm


@dataclass(frozen=True, eq=False)
class Recurrent:
    names: list[str]
    final: LabLstm
    folds: dict[tuple[Scheme, int], LabLstm]

    @classmethod
    def train(cls, lab: Lab, courses: Mapping[int, Course], phases: int, schemes: set[Scheme]) -> "Recurrent":
        table = lab.dataset.table[[metric.name for metric in lab.metrics]].select_dtypes("number")
        results, shared = table.to_numpy(np.float64), lab.folds()
        measured = np.flatnonzero(np.isfinite(results).any(axis=1))
        parts = {(scheme, k): split.train for scheme in sorted(schemes) for k, split in enumerate(shared[scheme])}
        calls = [
            (train_lab_lstm, [courses[batch] for batch in rows], results[rows], lab.units[rows], phases, lab.seed)
            for rows in (np.intersect1d(part, measured) for part in (measured, *parts.values()))
        ]
        final, *folds = spread(calls, locally=True)  # starting Keras in each worker costs more than it saves
        return cls(list(table.columns), final, dict(zip(parts, folds, strict=True)))

    def held_out(self, posed: Posed, score: Score, courses: Mapping[int, Course]) -> Numbers:
        """For the score's batches, each by the network that did not see it."""
        place, shared = self.names.index(posed.problem.task.metric.name), posed.folds[score.scheme]
        tested = zip(posed.batches[score.rows], score.fold, strict=True)
        return np.array([[self.folds[score.scheme, shared[fold]](courses[batch])[place]] for batch, fold in tested])
