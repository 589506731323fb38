"""The `optimize` statement: the best settings, and the experiments to run next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mm2nn.analyses.registry import Analysis

if TYPE_CHECKING:
    from mm2nn.ir.predictor import Predictor
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.summary import Target


class OptimizeAnalysis(Analysis["mfg.Optimize", Any]):
    """Searches surrogate models for the best settings, and designs the next experiments."""

    kind = "optimize"
    scores = "nothing"
    shared_files = ("choices.csv", "experiments.csv")
    solution, task = "mm:ProcessOptimization", "mm:Optimization"
    advises_settings = True
    needs_data = False

    def drawn_on(self, statement: mfg.Optimize) -> list[mfg.Analysis]:
        from mm2nn.language.lines import Line

        return [statement, *Line(statement, whole=True).statements.values()]

    def train_surrogates(self, job: Any) -> dict[Target, Predictor]:
        from mm2nn.analyses.optimize.train.advisor import train_surrogates

        return train_surrogates(job)


ANALYSIS = OptimizeAnalysis()
