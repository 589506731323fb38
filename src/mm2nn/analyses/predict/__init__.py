"""The `predict` statement: a metric from the parameters that lead to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from mm2nn.analyses.predict.job import PredictJob
    from mm2nn.analyses.predict.summary import PredictSummary
    from mm2nn.language import CheckedModel
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.pipeline.continual.warm_start import Reuser
    from mm2nn.relearning.version import Relearner
    from mm2nn.results.result import Content


class PredictAnalysis(Analysis["mfg.Predict", "PredictJob"]):
    """Regression or classification on the rows of a table."""

    kind = "predict"
    scores = "rows"
    options = frozenset({"lab", "explain", "level"})
    model_files = ("model.pmml", "bayes.pmml")
    shared_files = ("model.pfa", "network.xmi", "model.bif", "bayes.json", "profiler.json", "terms.csv")
    solution, task, category_task = "mm:PerformancePrediction", "mm:Regression", "mm:Classification"

    def prepare(self, model: CheckedModel, statement: mfg.Predict, seed: int) -> PredictJob:
        from mm2nn.analyses.predict.job import prepare_job
        from mm2nn.analyses.predict.soft_sensor_job import prepare_soft_sensor
        from mm2nn.language.timing import is_soft_sensor

        return (prepare_soft_sensor if is_soft_sensor(statement) else prepare_job)(model, statement, seed)

    def stop_untrained(self, job: PredictJob) -> tuple[dict[str, Content], str] | None:
        from mm2nn.analyses.predict.untrained import untrained_files

        return untrained_files(job)

    def within_weights(self, job: PredictJob, weights: int, folder: str) -> PredictJob:
        from mm2nn.analyses.predict.job import within_weights

        return within_weights(job, weights, folder)

    def takes_file(self, path: Path) -> bool:
        from mm2nn.analyses.predict.job import is_network_model

        return is_network_model(path)

    def prepare_file(self, path: Path, data: str | None, seed: int) -> PredictJob:
        from mm2nn.analyses.predict.job import prepare_network_job

        return prepare_network_job(path, data, seed)

    def relearner(self, folder: Path) -> Relearner:
        from mm2nn.analyses.predict.learn import PredictRelearner

        return PredictRelearner(folder)

    def reuser(self, job: PredictJob) -> Reuser[PredictJob, PredictSummary]:
        from mm2nn.analyses.predict.reuse import PredictReuser

        return PredictReuser(job)

    def fingerprint_data(self, model: CheckedModel, statement: mfg.Predict) -> Mapping[str, Any]:
        from mm2nn.analyses.predict.reuse import fingerprint_data

        return fingerprint_data(model, statement)

    def fingerprint_result(self, folder: Path) -> Mapping[str, Any]:
        from mm2nn.analyses.predict.reuse import fingerprint_result

        return fingerprint_result(folder)


ANALYSIS = PredictAnalysis()
