"""The `classify` statement: the class of each window and each run of recorded signals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from mm2nn.analyses.classify.job import ClassifyJob
    from mm2nn.analyses.classify.summary import ClassifySummary
    from mm2nn.data import Query
    from mm2nn.language import CheckedModel
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.pipeline.continual.warm_start import Reuser
    from mm2nn.relearning.version import Relearner


class ClassifyAnalysis(Analysis["mfg.Classify", "ClassifyJob"]):
    """Classifies windows or whole curves by their spectra and shapes, or with a convolutional network."""

    kind = "classify"
    row_name, declined_column = "window", "distance"
    answer_columns = ("distance", "status")
    options = frozenset({"rate"})
    feedback_on = "batch"
    model_files = ("classifier.json", "model.pmml", "weights.json")
    shared_files = ("model.onnx", "network.xmi")
    only_exports = (("model.onnx", "a convolutional network"),)
    solution, task = "mm:ProcessHealthClassification", "mm:TimeSeriesClassification"
    needs_same_signals = True

    def streamed(self, job: ClassifyJob) -> tuple[Query, ...]:
        return job.queries

    def relearner(self, folder: Path) -> Relearner:
        from mm2nn.analyses.classify.learn import ClassifyRelearner

        return ClassifyRelearner(folder)

    def reuser(self, job: ClassifyJob) -> Reuser[ClassifyJob, ClassifySummary]:
        from mm2nn.analyses.classify.reuse import ClassifyReuser

        return ClassifyReuser(job)

    def fingerprint_data(self, model: CheckedModel, statement: mfg.Classify) -> Mapping[str, Any]:
        from mm2nn.analyses.classify.reuse import fingerprint_data

        return fingerprint_data(model, statement)

    def fingerprint_result(self, folder: Path) -> Mapping[str, Any]:
        from mm2nn.analyses.classify.reuse import fingerprint_result

        return fingerprint_result(folder)


ANALYSIS = ClassifyAnalysis()
