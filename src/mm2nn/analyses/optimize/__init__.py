"""The `optimize` statement: the best settings, and the experiments to run next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from mm2nn.analyses.registry import Analysis
from mm2nn.common.text import amount, listed

if TYPE_CHECKING:
    from mm2nn.analyses.optimize.summary import OptimizeSummary
    from mm2nn.ir.predictor import Predictor
    from mm2nn.metamodels import manufacturing as mfg
    from mm2nn.results.summary import Summary, Target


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

    def tell_changes(self, parent: Summary, made: Summary) -> list[str]:
        was, now = (cast("OptimizeSummary", one) for one in (parent, made))

        def shown(name: str, value: float | str) -> str:
            return value if isinstance(value, str) else amount(value, now.units.get(name) or "")

        pairs = {
            name: (shown(name, was.held[name]), shown(name, now.held[name])) for name in now.held if name in was.held
        }
        moved = [f"{name} at {new} in place of {old}" for name, (old, new) in pairs.items() if old != new]
        told = f"Its advice holds {listed(moved)}, as is now typical of the data. Write `hold` to fix a value."
        return [told] if moved else []


ANALYSIS = OptimizeAnalysis()
