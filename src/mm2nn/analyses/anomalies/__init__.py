"""The `anomalies` statement: whether each sample of a continuous log is normal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from pathlib import Path

    from mm2nn.analyses.anomalies.job import AnomaliesJob
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.result import Result
    from mm2nn.scoring.watcher import Conclusion, Findings, Watcher


class AnomaliesAnalysis(Analysis["mfg.Anomalies", "AnomaliesJob"]):
    """Learns the normal behaviour of a log, and alarms on episodes that depart from it."""

    kind = "anomalies"
    row_name = "sample"
    feedback_on, markable = "episode", ("anomaly",)
    model_files = ("anomalies.json",)
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True

    @property
    def statement(self) -> Statement[mfg.Anomalies]:
        from mm2nn.analyses.anomalies.statement import STATEMENT

        return STATEMENT

    def prepare(self, model: CheckedModel, statement: mfg.Anomalies, seed: int) -> AnomaliesJob:
        from mm2nn.analyses.anomalies.job import prepare_job

        return prepare_job(model, statement, seed)

    def train(self, job: AnomaliesJob) -> Result:
        from mm2nn.analyses.anomalies.build import build_result

        return build_result(job)

    def open_watcher(self, folder: Path) -> Watcher:
        from mm2nn.analyses.anomalies.runtime.watcher import open_watcher

        return open_watcher(folder)

    def conclude(self, findings: Findings, folder: Path) -> Conclusion:
        from mm2nn.analyses.anomalies.runtime.watcher import conclude

        return conclude(findings, folder)


ANALYSIS = AnomaliesAnalysis()
