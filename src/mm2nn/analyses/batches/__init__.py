"""The `batches` statement: which batch is odd, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from pathlib import Path

    from mm2nn.analyses.batches.job import BatchesJob
    from mm2nn.data import Query
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.result import Result
    from mm2nn.scoring.watcher import Conclusion, Findings, Watcher


class BatchesAnalysis(Analysis["mfg.Batches", "BatchesJob"]):
    """Detects anomalous batches among their peers, and predicts their lab results."""

    kind = "batches"
    row_name = "batch"
    findings_in_rows = ("batch_astray", "anomalous_batch")
    options = frozenset({"write_to"})
    feedback_on, markable = "batch", ("anomalous_batch",)
    model_files = ("batches.json", "*.pmml", "lab_lstm.json")
    shared_files = ("*.pfa", "correlations.csv")
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True

    @property
    def statement(self) -> Statement[mfg.Batches]:
        from mm2nn.analyses.batches.statement import STATEMENT

        return STATEMENT

    def prepare(self, model: CheckedModel, statement: mfg.Batches, seed: int) -> BatchesJob:
        from mm2nn.analyses.batches.job import prepare_job

        return prepare_job(model, statement, seed)

    def train(self, job: BatchesJob) -> Result:
        from mm2nn.analyses.batches.build import build_result

        return build_result(job)

    def streamed(self, job: BatchesJob) -> tuple[Query, ...]:
        return job.queries

    def open_watcher(self, folder: Path) -> Watcher:
        from mm2nn.analyses.batches.runtime.watcher import open_watcher

        return open_watcher(folder)

    def conclude(self, findings: Findings, folder: Path) -> Conclusion:
        from mm2nn.analyses.batches.runtime.watcher import conclude

        return conclude(findings, folder)


ANALYSIS = BatchesAnalysis()
