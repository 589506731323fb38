"""Which variables are predicted on the way to another, so that a line needs only its settings."""

from collections.abc import Iterable

from pyecore.ecore import EObject

from mm2nn.language.model import (
    MFG,
    analyses_of,
    candidate_inputs,
    data_block,
    derivations,
    process_of,
    reachable,
    suppliers,
    variables_of,
)


def is_outcome(variable: EObject) -> bool:
    return isinstance(variable, MFG.Metric) or bool(variable.measured)


def is_settable(variable: EObject) -> bool:
    return not is_outcome(variable) and not variable.formula and bool(variable.levels or variable.low is not None)


class Line:
    """As one analysis sees it. If `whole`, every outcome is predicted; else those upstream that have a statement."""

    def __init__(self, analysis: EObject, *, whole: bool) -> None:
        root = analysis.eRoot()
        self._analysis, self._whole = analysis, whole
        self._derivations, self._suppliers = derivations(root), suppliers(root)
        alike = (one for one in analyses_of(root, "Predict") if data_block(one) is data_block(analysis))
        self.statements = {
            one.metric: one for one in [*reversed(list(alike)), analysis] if getattr(one, "metric", None)
        }

    def is_predicted(self, variable: EObject) -> bool:
        if not is_outcome(variable):
            return False
        if not self._whole:
            elsewhere = process_of(variable) is not process_of(self._analysis.metric)
            return variable in self.statements and elsewhere and variable not in self._analysis.measured
        return variable in self.statements or not self.is_computable(variable)

    def is_computable(self, variable: EObject) -> bool:
        """From declared variables alone."""
        return bool(variable.formula) and self.parts(variable) == self._derivations[variable]

    def parts(self, variable: EObject) -> list[EObject]:
        """The variables in its formula."""
        return [one for one in self._derivations[variable] if isinstance(one, EObject)]

    def inputs(self, variable: EObject) -> list[EObject]:
        if variable in self.statements:
            return candidate_inputs(self.statements[variable])
        own, is_reading = process_of(variable), isinstance(variable, MFG.Parameter)
        processes = reachable([own], self._suppliers.get)

        def is_known_before(other: EObject) -> bool:
            late = (one for one in reachable([other], self.parts) if is_outcome(one) and process_of(one) is own)
            return not any(is_reading or isinstance(one, MFG.Metric) for one in late)

        return [
            other
            for process in own.eRoot().processes
            for other in (variables_of(process) if process in processes else ())
            if isinstance(other, (MFG.Parameter, MFG.Metric)) and is_known_before(other)
        ]

    def behind(self, variables: Iterable[EObject]) -> list[EObject]:
        """These variables and all that they are computed or predicted from, as declared."""

        def sources(variable: EObject) -> list[EObject]:
            return self.inputs(variable) if self.is_predicted(variable) else self.parts(variable)

        found = reachable(variables, sources)
        return [variable for variable in self._derivations if isinstance(variable, EObject) and variable in found]
