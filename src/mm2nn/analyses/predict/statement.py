"""The `predict` statement."""

from collections.abc import Iterator
from typing import Any

from mm2nn.data import Query
from mm2nn.data.history import without_history
from mm2nn.ir.predictor import Metric
from mm2nn.language.builder import Builder
from mm2nn.language.checks.directions import refuse_directions
from mm2nn.language.checks.names import check_clear_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.formulas.times import OF_HISTORY
from mm2nn.language.lines import Line
from mm2nn.language.model import (
    Origin,
    analyses_of,
    candidate_inputs,
    column_in_words,
    derivations,
    is_block,
    kind_of,
    possible_inputs,
    process_of,
    processes_used,
    reachable,
    spec_of,
    variables_of,
    with_blocks,
)
from mm2nn.language.queries import keep_unmatched, with_sampled
from mm2nn.language.statement import Statement, can_predict, check_time
from mm2nn.language.timing import is_soft_sensor
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg

HIGHEST_ORDER = 5
UNDIRECTED_FAMILIES = ("gaussian", "bayes", "latent")


def _reads(analysis: mfg.Predict) -> list[mfg.Variable]:
    """An `optimize` statement trains on this data set too, and predicts every outcome on the way."""
    if not analysis.metric:
        return []
    line = Line(analysis, whole=bool(analyses_of(analysis.eRoot(), mfg.Optimize)))
    return with_blocks([analysis.metric, *line.behind(candidate_inputs(analysis))])


def _adapt(analysis: mfg.Predict, query: Query) -> Query:
    """A row of a log is history, even if it has no lab value or fails a `where`."""
    query = with_sampled(query, [analysis.metric] if analysis.metric else [])
    return without_history(keep_unmatched(query)) if is_soft_sensor(analysis) else query


def sensor_inputs(analysis: mfg.Predict) -> list[mfg.Variable]:
    """An upstream metric that another statement predicts is not known in use. What it follows from is read instead."""
    line = Line(analysis, whole=False)
    return [one for one in candidate_inputs(analysis) if not line.is_predicted(one)]


def _expects(analysis: mfg.Predict) -> list[mfg.Variable]:
    variables = (variable for process in processes_used(analysis) for variable in variables_of(process))
    return [variable for variable in variables if isinstance(variable, (mfg.Parameter, mfg.Metric))]


def _check_metric(analysis: mfg.Predict) -> Iterator[ModelFault]:
    """A metric that is not known has its fault already."""
    if not (metric := analysis.metric):
        return
    if not can_predict(analysis.family, kind_of(metric)):
        other = "number" if metric.category else "category"
        message = f'"{metric.name}" is a {kind_of(metric)}, and {analysis.family} predicts only a {other}'
        yield ModelFault(analysis, "category-metric", message, "using")
    if analysis.family == "latent" and is_soft_sensor(analysis):
        yield ModelFault(
            analysis, "conflicting-clauses", "latent reads each row on its own; make each signal a `parameter`", "using"
        )
    yield from _check_inputs(analysis)
    yield from _check_leaks(analysis)
    outputs = Metric(metric.name, "")
    yield from check_clear_of(
        analysis.eRoot(), {outputs.predicted, *outputs.bounds, *[outputs.in_spec] * bool(spec_of(metric))}
    )
    yield from _check_terms(analysis)
    yield from _check_obedience(analysis)


def _check_inputs(analysis: mfg.Predict) -> Iterator[ModelFault]:
    metric, possible = analysis.metric, set(possible_inputs(analysis))
    if not possible:
        message = f'nothing can predict "{metric.name}": give its process a parameter, or a signal under `time`'
        yield ModelFault(analysis, "no-inputs", message)
    if metric.reportedAfterSeconds is not None:
        yield from check_time(analysis)
    in_terms = dict.fromkeys(factor for term in analysis.terms for factor in term.factors)
    named = {"inputs": analysis.inputs, "keep": analysis.keep, "measured": analysis.measured, "terms": in_terms}
    for role, variables in named.items():
        for variable in variables:
            if variable not in possible:
                reason = _why_no_input(variable, analysis)
            elif analysis.inputs and variable not in analysis.inputs:
                reason = 'it is not listed under "inputs"'
            else:
                continue
            message = f'"{variable.name}" can\'t be an input for "{metric.name}": {reason}'
            yield ModelFault(analysis, "not-a-candidate", message, f"{role} {variable.name}")


def _add_terms(builder: Builder, analysis: mfg.Predict, node: Any) -> None:
    for monomial in node.terms:
        term = builder.at(monomial, mfg.Term())
        for power in monomial.powers:
            if factor := builder.variable(power.factor, mfg.Variable):
                builder.at(power.factor, analysis, f"terms {factor.name}")
                term.factors.extend([factor] * min(int(power.exponent or 1), HIGHEST_ORDER + 1))
        analysis.terms.append(term)


def _check_terms(analysis: mfg.Predict) -> Iterator[ModelFault]:
    is_other = analysis.eIsSet("family") and analysis.family != "linear"
    if analysis.terms and (is_other or analysis.vote or analysis.hidden or analysis.trainer):
        yield ModelFault(analysis, "conflicting-clauses", "`terms` is for `using linear`, or no `using`", "terms")
    elif analysis.terms and (analysis.metric.category or is_soft_sensor(analysis)):
        yield ModelFault(analysis, "conflicting-clauses", "`terms` is for a number, and no soft sensor", "terms")
    for term in analysis.terms:
        if len(term.factors) > HIGHEST_ORDER:
            yield ModelFault(term, "bad-setting", f"a term multiplies at most {HIGHEST_ORDER} factors")
        elif any(one.category and list(term.factors).count(one) > 1 for one in term.factors):
            yield ModelFault(term, "bad-setting", "a category has no square")


def _check_obedience(analysis: mfg.Predict) -> Iterator[ModelFault]:
    if is_soft_sensor(analysis):
        why = "a soft sensor can't obey, since it follows the history of its signals"
    elif analysis.terms:
        why = "a polynomial can't obey; leave out `terms`"
    elif analysis.family in UNDIRECTED_FAMILIES:
        why = f"{analysis.family} can't obey; use network, linear, trees or best"
    else:
        return
    yield from refuse_directions(analysis, [analysis.metric], why)


def _why_no_input(variable: mfg.Variable, analysis: mfg.Predict) -> str:
    if variable is (metric := analysis.metric):
        return "it is what is predicted"
    if is_block(variable):
        return "it is a block"
    if isinstance(variable, (mfg.Signal, mfg.State)) and process_of(variable) in processes_used(analysis):
        return "only a parameter, a metric upstream, or a signal in a data block with `time` can"
    if process_of(variable) is process_of(metric):
        return "it is a metric of the same process; if it is known beforehand, make it a measured parameter"
    return f"no flow leads from {process_of(variable).name} to {process_of(metric).name}"


def _check_leaks(analysis: mfg.Predict) -> Iterator[ModelFault]:
    """No input may be derived from the metric, or from an outcome that the metric is derived from."""
    graph, dependants = derivations(analysis.eRoot()), dict[Origin, list[Origin]]()
    for derived, sources in graph.items():
        for source in sources:
            dependants.setdefault(source, []).append(derived)
    metric, possible = analysis.metric, set(possible_inputs(analysis))
    outcomes: list[Origin] = [metric]
    behind = reachable(outcomes, {node: graph[node] for node in graph if node not in possible}.get)
    outcomes += [one for one in graph if one in behind and one not in possible and isinstance(one, mfg.Metric)]
    read = [one for one in behind if one in possible or not graph.get(one)]
    if len(read) == 1 and not isinstance(read[0], mfg.Variable):
        outcomes += read
    innocent = candidate_inputs(analysis)
    for outcome in dict.fromkeys(outcomes):
        tainted = reachable([outcome], dependants.get)
        for variable in innocent:
            if variable in tainted:
                yield ModelFault(variable, "leak", _describe_leak(variable, outcome, metric))
        innocent = [variable for variable in innocent if variable not in tainted]


def _describe_leak(variable: mfg.Variable, outcome: Origin, metric: mfg.Metric) -> str:
    source = f'"{outcome.name}"' if isinstance(outcome, mfg.Variable) else column_in_words(outcome)
    link = "which it would predict" if outcome is metric else f'which gives away "{metric.name}"'
    advice = 'make it a metric, or leave it out of "inputs"'
    if variable.formula and any(getattr(part, "operator", "") in OF_HISTORY for part in contents(variable.formula)):
        advice = "to use its earlier values, say when they are known, as in: reported after 45 min"
    return f'the input "{variable.name}" is derived from {source}, {link}; {advice}'


STATEMENT = Statement(
    _reads,
    (_check_metric,),
    {"Terms": _add_terms},
    expects=_expects,
    inputs=candidate_inputs,
    adapt=_adapt,
    has_history=True,
)
