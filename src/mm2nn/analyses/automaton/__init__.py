"""The `automaton` statement: a machine's normal behaviour, as a hybrid timed automaton."""

from typing import Any

from mm2nn.analyses.registry import Analysis


class AutomatonAnalysis(Analysis[Any, Any]):
    """Learns a hybrid timed automaton with OTALA, and alarms on what does not fit it."""

    kind = "automaton"
    row_name = "finding"
    alarm_columns = ("time", "kind", "state", "equipment", "message")
    model_files = ("automaton.json",)
    shared_files = ("automaton.txt", "automaton.xmi")
    solution, task = "mm:ConditionMonitoring", "mm:AnomalyDetection"
    outlines_recording = True


ANALYSIS = AutomatonAnalysis()
