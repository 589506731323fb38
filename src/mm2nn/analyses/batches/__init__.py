"""The `batches` statement: which batch is odd, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from mm2nn.analyses.registry import Analysis
from mm2nn.common.text import listed

if TYPE_CHECKING:
    from mm2nn.analyses.batches.job import BatchesJob
    from mm2nn.analyses.batches.summary import BatchesSummary
    from mm2nn.data import Query
    from mm2nn.results.summary import Summary


class BatchesAnalysis(Analysis[Any, "BatchesJob"]):
    """Detects anomalous batches among their peers, and predicts their lab results."""

    kind = "batches"
    row_name = "batch"
    answer_columns = ("cluster", "anomaly_score", "anomalous", "reason", "status")
    findings_in_rows = ("batch_astray", "anomalous_batch")
    options = frozenset({"write_to"})
    feedback_on, markable = "batch", ("anomalous_batch",)
    model_files = ("batches.json", "*.pmml", "lab_lstm.json")
    shared_files = ("*.pfa", "correlations.csv")
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True

    def streamed(self, job: BatchesJob) -> tuple[Query, ...]:
        return job.queries

    def tell_changes(self, parent: Summary, made: Summary) -> list[str]:
        was, now = (cast("BatchesSummary", one) for one in (parent, made))
        known = {*was.peer_groups, *(one.name for one in now.marked_groups)}
        new = [name for name in now.peer_groups if name not in known and now.compared_by]
        told = f"It now judges {listed(new)} too. Before, those had too few peers, which the trial counts as an alarm."
        return [told] * bool(new)


ANALYSIS = BatchesAnalysis()
