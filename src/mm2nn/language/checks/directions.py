"""Checks of `rises with` and `falls with`."""

from collections.abc import Iterable, Iterator

from mm2nn.language.findings import ModelFault
from mm2nn.language.model import declared, is_block, process_of, reachable, suppliers
from mm2nn.metamodels import manufacturing as mfg


def check_directions(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """A number rises or falls with numbers that can be its inputs, and with each in one way."""
    for metric in declared(root, mfg.Metric):
        for role, variables in (("rises", metric.rises), ("falls", metric.falls)):
            for variable in variables:
                if reason := _why_not(metric, role, variable):
                    message = f'"{metric.name}" can\'t be said to {role[:-1]} with "{variable.name}": {reason}'
                    yield ModelFault(metric, "bad-direction", message, f"{role} {variable.name}")


def _why_not(metric: mfg.Metric, role: str, variable: mfg.Variable) -> str:
    own, other = process_of(metric), process_of(variable)
    reasons = {
        f'"{metric.name}" is a category': metric.category,
        "that is a category": variable.category,
        "both are said of it": role == "falls" and variable in metric.rises,
        "only a parameter, or a metric upstream, can have a direction": is_block(variable)
        or not (isinstance(variable, mfg.Parameter) or (isinstance(variable, mfg.Metric) and other is not own)),
        f"no flow leads from {other.name} to {own.name}": other not in reachable([own], suppliers(own.eRoot()).get),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def refuse_directions(analysis: mfg.Analysis, metrics: Iterable[mfg.Metric], why: str) -> Iterator[ModelFault]:
    """The faults of an analysis that would predict these metrics without obeying their directions."""
    for metric in metrics:
        if metric.rises or metric.falls:
            clause = "rises with" if metric.rises else "falls with"
            yield ModelFault(analysis, "bad-direction", f'"{metric.name}" has `{clause}`, which {why}')
