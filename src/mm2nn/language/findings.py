"""Faults as checks find them: tied to an element of the model, which may or may not have a place in a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from pyecore.ecore import EObject

from mm2nn.common.errors import Fault, Position
from mm2nn.metamodels import manufacturing as mfg

# An element and one of its clauses, such as "unit"; "" is the element itself.
Places: TypeAlias = Mapping[tuple[EObject, str], Position]


@dataclass(frozen=True)
class ModelFault:
    """A fault of an element, or of one of its clauses. `check` is its stable id."""

    element: EObject
    check: str
    message: str
    clause: str = ""


Check: TypeAlias = Callable[[mfg.ManufacturingModel], Iterator[ModelFault]]  # of a whole model


def place_faults(findings: Iterable[ModelFault], places: Places) -> list[Fault]:
    """Each fault once, in the order of the file."""
    faults = dict.fromkeys(
        Fault(one.message, places.get((one.element, one.clause)) or places.get((one.element, "")), one.check)
        for one in findings
    )
    return sorted(faults, key=lambda fault: fault.position or Position("", 0))
