"""The `predict` statement."""

from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.common.errors import did_you_mean
from mm2nn.ir.predictor import Metric
from mm2nn.language.builder import Builder
from mm2nn.language.checks.names import named_like_outputs
from mm2nn.language.findings import ModelFault
from mm2nn.language.lines import Line
from mm2nn.language.model import (
    MFG,
    ColumnKey,
    analyses_of,
    candidate_inputs,
    column_in_words,
    derivations,
    kind_of,
    possible_inputs,
    process_of,
    processes_used,
    reachable,
    variables_of,
)
from mm2nn.language.statement import FAMILIES, Statement

SETTINGS = {"hidden": ("network", "best"), "trainer": ("network", "best"), "budget": ("best",)}  # with their families
TRAINERS = ("keras",)
MOST_LAYERS = 8
MOST_NEURONS = 512  # in a layer


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node.metric, MFG.Predict(metric=builder.variable(node.metric, "Metric")))
    if node.family:
        builder.at(node.family, analysis, "family").family = node.family.text
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "hidden":
                analysis.vote = bool(part.vote)
                analysis.hidden.extend([int(size) for size in part.sizes])
            case "trainer":
                analysis.trainer = part.trainer.text
            case "budget":
                analysis.budgetSeconds = builder.amount(part, "s")
            case "choice":
                for name in part.variables:
                    if variable := builder.variable(name):
                        builder.at(name, analysis, f"{part.role} {name.text}").eGet(part.role).append(variable)
    return analysis


def reads(analysis: EObject) -> list[EObject]:
    """An `optimize` statement trains on this data set too, and predicts every outcome on the way."""
    if not analysis.metric:
        return []
    line = Line(analysis, whole=bool(analyses_of(analysis.eRoot(), "Optimize")))
    return [analysis.metric, *line.behind(candidate_inputs(analysis))]


def expects(analysis: EObject) -> list[EObject]:
    variables = (variable for process in processes_used(analysis) for variable in variables_of(process))
    return [variable for variable in variables if isinstance(variable, (MFG.Parameter, MFG.Metric))]


def _with_metric(root: EObject) -> list[EObject]:
    return [analysis for analysis in analyses_of(root, "Predict") if analysis.metric]


def family_fits(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Predict"):
        family, metric = analysis.family, analysis.metric
        if family not in FAMILIES:
            hint = did_you_mean(family, FAMILIES) or f"; choose from: {', '.join(FAMILIES)}"
            yield ModelFault(analysis, "unknown-family", f'no family of models is called "{family}"{hint}', "family")
        elif metric and kind_of(metric) not in FAMILIES[family]:
            message = f'"{metric.name}" is a category, and {family} predicts only a number'
            yield ModelFault(analysis, "category-metric", message, "family")


def settings_fit(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Predict"):
        trainer, budget = analysis.trainer, analysis.budgetSeconds
        given = {"hidden": analysis.vote or analysis.hidden, "trainer": trainer, "budget": budget}
        for setting, families in SETTINGS.items():
            if given[setting] and analysis.family in FAMILIES and analysis.family not in families:
                message = f'"{setting}" is a setting of {" and ".join(families)}, not of {analysis.family}'
                yield ModelFault(analysis, "bad-setting", message, setting)
        if trainer not in (None, *TRAINERS):
            message = f'the trainer is {" or ".join(TRAINERS)}, not "{trainer}"; leave it out for the built-in one'
            yield ModelFault(analysis, "bad-setting", message, "trainer")
        if budget is not None and not 0 < budget < float("inf"):
            yield ModelFault(analysis, "bad-setting", "the budget is a time above 0", "budget")


def layers(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Predict"):
        sizes = analysis.hidden
        if len(sizes) > MOST_LAYERS or not all(size and 1 <= size <= MOST_NEURONS for size in sizes):
            message = f"hidden takes up to {MOST_LAYERS} layers, each of 1 to {MOST_NEURONS} neurons"
            yield ModelFault(analysis, "bad-layers", message, "hidden")
        elif sizes and analysis.vote:
            yield ModelFault(analysis, "bad-layers", "hidden takes either a vote or sizes", "hidden")


def inputs(root: EObject) -> Iterator[ModelFault]:
    for analysis in _with_metric(root):
        metric, possible = analysis.metric, set(possible_inputs(analysis))
        if not possible:
            message = f'nothing can predict "{metric.name}": give its process a parameter, or a flow from another'
            yield ModelFault(analysis, "no-inputs", message)
        for role in ("inputs", "keep", "measured"):
            for variable in analysis.eGet(role):
                if variable not in possible:
                    reason = _why_no_input(variable, metric)
                elif analysis.inputs and variable not in analysis.inputs:
                    reason = 'it is not listed under "inputs"'
                else:
                    continue
                message = f'"{variable.name}" can\'t be an input for "{metric.name}": {reason}'
                yield ModelFault(analysis, "not-a-candidate", message, f"{role} {variable.name}")


def _why_no_input(variable: EObject, metric: EObject) -> str:
    if variable is metric:
        return "it is what is predicted"
    if process_of(variable) is process_of(metric):
        return "it is a metric of the same process; if it is known beforehand, make it a measured parameter"
    return f"no flow leads from {process_of(variable).name} to {process_of(metric).name}"


def leaks(root: EObject) -> Iterator[ModelFault]:
    """No input may be derived from the metric, or from an outcome that the metric is derived from."""
    graph = derivations(root)
    dependants: dict[EObject | ColumnKey, list[EObject | ColumnKey]] = {}
    for variable, sources in graph.items():
        for source in sources:
            dependants.setdefault(source, []).append(variable)
    for analysis in _with_metric(root):
        metric, possible = analysis.metric, set(possible_inputs(analysis))
        behind = reachable([metric], {node: graph[node] for node in graph if node not in possible}.get)
        outcomes = [
            metric,
            *(one for one in graph if one in behind and one not in possible and isinstance(one, MFG.Metric)),
        ]
        read = [one for one in behind if one in possible or not graph.get(one)]
        if len(read) == 1 and not isinstance(read[0], EObject):
            outcomes += read
        innocent = candidate_inputs(analysis)
        for outcome in dict.fromkeys(outcomes):
            tainted = reachable([outcome], dependants.get)
            for variable in innocent:
                if variable in tainted:
                    yield ModelFault(variable, "leak", _leak_in_words(variable, outcome, metric))
            innocent = [variable for variable in innocent if variable not in tainted]


def clear_of_outputs(root: EObject) -> Iterator[ModelFault]:
    metrics = [Metric(analysis.metric.name, "") for analysis in _with_metric(root)]
    return named_like_outputs(root, {name for metric in metrics for name in (metric.predicted, *metric.bounds)})


def _leak_in_words(variable: EObject, outcome: EObject | ColumnKey, metric: EObject) -> str:
    source = f'"{outcome.name}"' if isinstance(outcome, EObject) else column_in_words(outcome)
    link = "which it would predict" if outcome is metric else f'which gives away "{metric.name}"'
    return (
        f'the input "{variable.name}" is derived from {source}, {link}; make it a metric, or leave it out of "inputs"'
    )


STATEMENT = Statement(
    build, reads, (family_fits, settings_fit, layers, inputs, leaks, clear_of_outputs), expects, candidate_inputs
)
