"""The `cycles` statement: the shapes that a repeating machine's cycles take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from pathlib import Path

    from mm2nn.analyses.cycles.job import CyclesJob
    from mm2nn.data import Query
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.result import Result
    from mm2nn.scoring.watcher import Conclusion, Findings, Watcher


class CyclesAnalysis(Analysis["mfg.Cycles", "CyclesJob"]):
    """Cuts a recording into cycles, and clusters them by shape."""

    kind = "cycles"
    row_name = "cycle"
    model_files = ("cycles.json", "model.pmml")
    only_exports = (("model.pmml", "a result of `cycles`"),)
    solution, task = "mm:ConditionMonitoring", "mm:Clustering"
    outlines_recording = True

    @property
    def statement(self) -> Statement[mfg.Cycles]:
        from mm2nn.analyses.cycles.statement import STATEMENT

        return STATEMENT

    def prepare(self, model: CheckedModel, statement: mfg.Cycles, seed: int) -> CyclesJob:
        from mm2nn.analyses.cycles.job import prepare_job

        return prepare_job(model, statement, seed)

    def train(self, job: CyclesJob) -> Result:
        from mm2nn.analyses.cycles.build import build_result

        return build_result(job)

    def streamed(self, job: CyclesJob) -> tuple[Query, ...]:
        return job.queries

    def open_watcher(self, folder: Path) -> Watcher:
        from mm2nn.analyses.cycles.runtime.watcher import open_watcher

        return open_watcher(folder)

    def conclude(self, findings: Findings, folder: Path) -> Conclusion:
        from mm2nn.analyses.cycles.runtime.watcher import conclude

        return conclude(findings, folder)


ANALYSIS = CyclesAnalysis()
