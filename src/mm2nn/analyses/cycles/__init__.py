"""The `cycles` statement: the shapes that a repeating machine's cycles take."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from collections.abc import Mapping

    from mm2nn.analyses.cycles.job import CyclesJob
    from mm2nn.data import Query


class CyclesAnalysis(Analysis[Any, "CyclesJob"]):
    """Cuts a recording into cycles, and clusters them by shape."""

    kind = "cycles"
    row_name = "cycle"
    answer_columns = ("cluster", "distance", "status")
    feedback_on, markable = "stretch", ("rising_share",)
    model_files = ("cycles.json", "model.pmml")
    only_exports = (("model.pmml", "a result of `cycles`"),)
    solution, task = "mm:ConditionMonitoring", "mm:Clustering"
    outlines_recording = True

    def streamed(self, job: CyclesJob) -> tuple[Query, ...]:
        return job.queries

    def is_markable(self, finding: Mapping[str, Any]) -> bool:
        """A shape that the model calls bad stays so."""
        from mm2nn.analyses.cycles.runtime.model import UNKNOWN
        from mm2nn.analyses.cycles.runtime.watcher import OFF_SIZE

        return super().is_markable(finding) and finding["cluster"] in (UNKNOWN, *OFF_SIZE)


ANALYSIS = CyclesAnalysis()
