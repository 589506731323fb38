"""The `optimize` statement: the best settings, and the experiments to run next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from mm2nn.analyses.optimize.job import OptimizeJob
    from mm2nn.language import CheckedModel
    from mm2nn.language.statement import Statement
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.result import Result


class OptimizeAnalysis(Analysis["mfg.Optimize", "OptimizeJob"]):
    """Searches surrogate models for the best settings, and designs the next experiments."""

    kind = "optimize"
    scores = "nothing"
    shared_files = ("choices.csv", "experiments.csv")
    solution, task = "mm:ProcessOptimization", "mm:Optimization"
    advises_settings = True
    needs_data = False

    @property
    def statement(self) -> Statement[mfg.Optimize]:
        from mm2nn.analyses.optimize.statement import STATEMENT

        return STATEMENT

    def prepare(self, model: CheckedModel, statement: mfg.Optimize, seed: int) -> OptimizeJob:
        from mm2nn.analyses.optimize.job import prepare_job

        return prepare_job(model, statement, seed)

    def drawn_on(self, statement: mfg.Optimize) -> list[mfg.Analysis]:
        from mm2nn.language.lines import Line

        return [statement, *Line(statement, whole=True).statements.values()]

    def train(self, job: OptimizeJob) -> Result:
        from mm2nn.analyses.optimize.build import build_result

        return build_result(job)


ANALYSIS = OptimizeAnalysis()
