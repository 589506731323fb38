"""Checks each setting against its choices, its range and its other annotations in manufacturing.ecore."""

import math
from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject, EStructuralFeature

from mm2nn.common.errors import did_you_mean
from mm2nn.common.text import listed
from mm2nn.language.findings import ModelFault
from mm2nn.language.settings import Syntax, constrained_features
from mm2nn.metamodels import contents, values
from mm2nn.metamodels import manufacturing as mfg


def check_settings(root: mfg.ManufacturingModel) -> Iterator[ModelFault]:
    """Faults in the values of every element, whether it came from text or from XMI."""
    for element in contents(root):
        clauses = set[str]()
        for feature, syntax in constrained_features(element.eClass):
            if not (given := _given(element, feature)):
                continue
            if syntax.clause in clauses:
                yield ModelFault(element, "conflicting-clauses", f'"{syntax.clause}" is given twice; keep one')
            clauses.add(syntax.clause)
            yield from _check_values(element, syntax, given)
            yield from _check_needs(element, syntax)


def _given(element: EObject, feature: EStructuralFeature) -> list[Any]:
    return [one for one in values(element, feature) if one is not False] if element.eIsSet(feature) else []


def _check_values(element: EObject, syntax: Syntax, given: list[Any]) -> Iterator[ModelFault]:
    check = syntax.details.get("check", "bad-setting")
    if (most := syntax.details.get("most")) and (surplus := given[int(most.split()[0]) :]):
        place = surplus[0] if isinstance(surplus[0], EObject) else element
        yield ModelFault(place, check, f"at most {most} can be given", syntax.clause)
    for value in (one for one in given if not syntax.allows(one)):
        is_finite = syntax.choices or math.isfinite(value)
        message = f"{syntax.name} takes {syntax.describe_values() if is_finite else 'a finite number'}"
        if syntax.choices:
            default = syntax.details.get("default", "")
            hint = did_you_mean(value, syntax.choices) or (
                default and f"; the default is {default[0].lower()}{default[1:]}"
            )
            message += f', not "{value}"{hint}'
        yield ModelFault(element, check, message, syntax.clause)


def _check_needs(element: EObject, syntax: Syntax) -> Iterator[ModelFault]:
    name, fitting = syntax.needs
    for feature, other in constrained_features(element.eClass) if name else ():
        if feature.name == name and (chosen := element.eGet(name)) not in fitting and other.allows(chosen):
            message = f'"{syntax.name}" is a setting of {listed(fitting)}, not of {chosen or "the default"}'
            yield ModelFault(element, "bad-setting", f"{message}; write `{other.name} {fitting[0]}`", syntax.clause)
