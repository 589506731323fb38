"""The `anomalies` statement: whether each sample of a continuous log is normal."""

from typing import Any

from mm2nn.analyses.registry import Analysis


class AnomaliesAnalysis(Analysis[Any, Any]):
    """Learns the normal behaviour of a log, and alarms on episodes that depart from it."""

    kind = "anomalies"
    row_name = "sample"
    answer_columns = ("anomaly_score", "anomalous", "reason")
    feedback_on, markable = "episode", ("anomaly",)
    model_files = ("anomalies.json",)
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True


ANALYSIS = AnomaliesAnalysis()
