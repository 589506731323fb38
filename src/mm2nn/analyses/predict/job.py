"""A prediction that is ready to be trained."""

from dataclasses import dataclass

from pyecore.ecore import EObject

from mm2nn.analyses.job import Result
from mm2nn.pipeline.problem import Problem


@dataclass(frozen=True, eq=False)
class PredictJob(Problem):
    folder: str
    model: EObject  # the manufacturing or network model that asked for this
    digest: str

    def run(self) -> Result:
        from mm2nn.analyses.predict.result import result  # `check` stops short of the trainers and charts

        return result(self)
