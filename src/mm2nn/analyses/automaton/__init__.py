"""The `automaton` statement: a machine's normal behaviour, as a hybrid timed automaton."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from pathlib import Path

    from mm2nn.analyses.automaton.job import AutomatonJob
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.result import Result
    from mm2nn.scoring.watcher import Conclusion, Findings, Watcher


class AutomatonAnalysis(Analysis["mfg.Automaton", "AutomatonJob"]):
    """Learns a hybrid timed automaton with OTALA, and alarms on what does not fit it."""

    kind = "automaton"
    row_name = "finding"
    alarm_columns = ("time", "kind", "state", "equipment", "message")
    model_files = ("automaton.json",)
    shared_files = ("automaton.txt", "automaton.xmi")
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True

    @property
    def statement(self) -> Statement[mfg.Automaton]:
        from mm2nn.analyses.automaton.statement import STATEMENT

        return STATEMENT

    def prepare(self, model: CheckedModel, statement: mfg.Automaton, seed: int) -> AutomatonJob:
        from mm2nn.analyses.automaton.job import prepare_job

        return prepare_job(model, statement, seed)

    def train(self, job: AutomatonJob) -> Result:
        from mm2nn.analyses.automaton.build import build_result

        return build_result(job)

    def open_watcher(self, folder: Path) -> Watcher:
        from mm2nn.analyses.automaton.runtime.watcher import open_watcher

        return open_watcher(folder)

    def conclude(self, findings: Findings, folder: Path) -> Conclusion:
        from mm2nn.analyses.automaton.runtime.watcher import conclude

        return conclude(findings, folder)


ANALYSIS = AutomatonAnalysis()
