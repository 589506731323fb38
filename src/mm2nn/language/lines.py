"""Which variables are predicted on the way to another, so that a line needs only its settings."""

from collections.abc import Iterable

from mm2nn.language.model import (
    analyses_of,
    candidate_inputs,
    data_block,
    declared_variables,
    derivations,
    is_block,
    process_of,
    reachable,
    readers,
    spec_of,
    suppliers,
    uses,
    variables_of,
)
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg


def is_outcome(variable: mfg.Variable) -> bool:
    """Whether it follows from the settings: a metric, or a measured parameter."""
    return isinstance(variable, mfg.Metric) or bool(variable.measured)


def is_settable(variable: mfg.Variable) -> bool:
    """Whether it is a setting with a range or with listed levels."""
    is_set = not (is_outcome(variable) or variable.formula or is_block(variable))
    return is_set and bool(variable.levels or variable.low is not None)


class Line:
    """As one analysis sees it. If `whole`, every outcome is predicted; else those upstream that have a statement."""

    def __init__(self, analysis: mfg.Analysis, *, whole: bool) -> None:
        root = analysis.eRoot()
        self._analysis, self._whole = analysis, whole
        self._derivations, self._suppliers = derivations(root), suppliers(root)
        alike = (one for one in analyses_of(root, mfg.Predict) if data_block(one) is data_block(analysis))
        own = [analysis] if isinstance(analysis, mfg.Predict) else []
        self.statements: dict[mfg.Variable, mfg.Predict] = {
            one.metric: one for one in [*reversed(list(alike)), *own] if one.metric
        }

    def is_predicted(self, variable: mfg.Variable) -> bool:
        """Whether a model stands in for its measured value."""
        if not is_outcome(variable):
            return False
        if isinstance(self._analysis, mfg.Predict) and not self._whole:
            elsewhere = process_of(variable) is not process_of(self._analysis.metric)
            return variable in self.statements and elsewhere and variable not in self._analysis.measured
        return variable in self.statements or not self.is_computable(variable)

    def is_computable(self, variable: mfg.Variable) -> bool:
        """From declared variables alone."""
        return bool(variable.formula) and self.parts(variable) == self._derivations[variable]

    def parts(self, variable: mfg.Variable) -> list[mfg.Variable]:
        """The variables in its formula."""
        return [one for one in self._derivations[variable] if isinstance(one, mfg.Variable)]

    def inputs(self, variable: mfg.Variable) -> list[mfg.Variable]:
        """The candidates that it is predicted from. A line runs on settings, so no signal is among them."""
        if variable in self.statements:
            return [one for one in candidate_inputs(self.statements[variable]) if not isinstance(one, mfg.Signal)]
        own, is_reading = process_of(variable), isinstance(variable, mfg.Parameter)
        processes = reachable([own], self._suppliers.get)

        def is_known_before(other: mfg.Variable) -> bool:
            late = (one for one in reachable([other], self.parts) if is_outcome(one) and process_of(one) is own)
            return not any(is_reading or isinstance(one, mfg.Metric) for one in late)

        return [
            other
            for process in own.eRoot().processes
            for other in (variables_of(process) if process in processes else ())
            if isinstance(other, (mfg.Parameter, mfg.Metric)) and not is_block(other) and is_known_before(other)
        ]

    def behind(self, variables: Iterable[mfg.Variable]) -> list[mfg.Variable]:
        """These variables and all that they are computed or predicted from, as declared."""

        def sources(variable: mfg.Variable) -> list[mfg.Variable]:
            return self.inputs(variable) if self.is_predicted(variable) else self.parts(variable)

        found = reachable(variables, sources)
        return [variable for variable in self._derivations if isinstance(variable, mfg.Variable) and variable in found]


def named_variables(analysis: mfg.Optimize) -> list[mfg.Variable]:
    """The variables in its goals and limits; and the metrics with a spec beside them, or with `yield` all of those."""
    expressions = [*(goal.quantity for goal in analysis.goals), *(limit.condition for limit in analysis.limits)]
    reader_of = readers(analysis.eRoot())
    used = (one for expression in expressions for one in uses(expression, reader_of))
    named = [one for one in used if isinstance(one, mfg.Variable)]
    near = analysis.eRoot().processes if has_yield(analysis) else list(map(process_of, named))
    specified = (one for one in declared_variables(analysis.eRoot()) if spec_of(one) and process_of(one) in near)
    return list(dict.fromkeys([*named, *specified]))


def has_yield(analysis: mfg.Optimize) -> bool:
    """Whether a goal or a limit names the share of good parts."""
    return any(isinstance(one, mfg.Operation) and one.operator == "yield" for one in contents(analysis))


def moved_for(metric: mfg.Variable) -> set[mfg.Variable]:
    """The settings that some `optimize` moves while it asks a model of this metric."""
    moved = set[mfg.Variable]()
    for search in analyses_of(metric.eRoot(), mfg.Optimize):
        if metric in (needed := Line(search, whole=True).behind(named_variables(search))):
            moved |= set(filter(is_settable, needed)) - {hold.variable for hold in search.holds}
    return moved
