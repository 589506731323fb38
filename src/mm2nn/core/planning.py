"""Gives a program quicker estimators of the same meaning. The result is for running, not for printing."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from mm2nn.core.committee import Committee
from mm2nn.core.estimators import Forest, Network
from mm2nn.core.program import Estimate, Program, Step
from mm2nn.core.walking import Walker


def planned(program: Program) -> Program:
    """A committee stands where its first member stood. Estimators of other kinds stay as they are."""
    instead: dict[int, list[Step]] = {}
    alike = defaultdict[object, list[tuple[Estimate, Network]]](list)
    for step in program.steps:
        if not isinstance(step, Estimate):
            continue
        if type(estimator := step.estimator) is Forest and estimator.trees:
            instead[id(step)] = [_with(step, Walker(estimator), step.gives)]
        elif type(estimator) is Network and estimator.layers:
            shape = tuple((layer.weights.shape, layer.activation) for layer in estimator.layers)
            alike[step.needs, shape].append((step, estimator))
    for group in alike.values():
        steps, members = zip(*group, strict=True)
        instead |= {id(step): [] for step in steps}
        instead[id(steps[0])] = [_with(steps[0], Committee(members), tuple(name for s in steps for name in s.gives))]
    return Program(program.fields, tuple(new for step in program.steps for new in instead.get(id(step), [step])))


def _with(step: Estimate, estimator: Any, gives: tuple[str, ...]) -> Estimate:
    return replace(step, estimator=estimator, gives=gives)
