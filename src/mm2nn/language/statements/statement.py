"""What the language needs to know about a kind of analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder
from mm2nn.language.findings import Check


@dataclass(frozen=True)
class Statement:
    build: Callable[[Builder, Any], EObject]  # from its node of the parse tree
    reads: Callable[[EObject], list[EObject]]  # the variables of its data set; with none, no data is read for it
    checks: tuple[Check, ...] = ()
    expects: Callable[[EObject], list[EObject]] = lambda analysis: []  # further variables whose columns must be there
