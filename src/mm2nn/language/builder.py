"""What every part of a parse tree needs to become Ecore elements: places, names and expressions."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from pyecore.ecore import EObject

from mm2nn.common.errors import Position, did_you_mean
from mm2nn.data.stated_units import conversion
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG
from mm2nn.language.precedence import DEEPEST_EXPRESSION, TOO_DEEP, offset, rule, shaped
from mm2nn.language.source import Source

MOST_SUGGESTIONS = 50  # each one compares a name with all the others
_REPEATABLE = {
    "Where",
    "GroupBy",
    "Missing",
    "Choice",
    "Join",
    "Pick",
    "Extreme",
    "Aim",
    "Subject",
    "Hold",
    "Accepting",
    "Allow",
    "Product",
    "Naming",
}
_CLAUSES = {"Range": "in", "Levels": "in", "OrderBy": "order by", "GroupBy": "group by", "Source": "data"}


def text_of(node: Any) -> str:
    if rule(node) != "Text":
        return str(node.text)
    quote = node.quoted[0]
    return str(node.quoted[1:-1].replace(quote * 2, quote))


def unit_of(node: Any) -> str:
    return " ".join(node.bracketed[1:-1].split())


class Builder:
    """A name that stands for nothing is a finding, and its link stays empty."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.root = MFG.ManufacturingModel()
        self.places: dict[tuple[EObject, str], Position] = {(self.root, ""): source.position(0)}
        self.findings: list[ModelFault] = []
        self.variables: dict[str, EObject] = {}
        self.formulas: list[tuple[EObject, Any]] = []

    def at(self, node: Any, element: EObject, clause: str = "") -> EObject:
        self.places[element, clause] = self.source.position(offset(node))
        return element

    def report(self, node: Any, check: str, message: str) -> None:
        clause = str(offset(node))
        self.findings.append(ModelFault(self.at(node, self.root, clause), check, message, clause))

    def find(self, name: Any, known: Mapping[str, EObject], what: str) -> EObject | None:
        if name.text not in known:
            hint = did_you_mean(name.text, known) if len(self.findings) < MOST_SUGGESTIONS else ""
            self.report(name, "unknown-name", f'no {what} is called "{name.text}"{hint}')
        return known.get(name.text)

    def variable(self, name: Any, *kinds: str) -> EObject | None:
        """The variable of this name, if it is of one of these classes."""
        fitting = {key: one for key, one in self.variables.items() if not kinds or one.eClass.name in kinds}
        wanted = " or ".join(kinds).lower() or "variable"
        if name.text in self.variables and name.text not in fitting:
            found = self.variables[name.text].eClass.name.lower()
            self.report(name, "wrong-kind", f'"{name.text}" is a {found}; a {wanted} is needed here')
            return None
        return self.find(name, fitting, wanted)

    def settings(self, analysis: EObject, node: Any) -> Iterator[tuple[str, Any]]:
        """Takes the name and the settings that any analysis may have, and yields the others."""
        if node.alias:
            self.at(node.alias, analysis, "alias").alias = node.alias.text
        for clause, part in self.clauses(analysis, node.settings):
            if clause == "where":
                analysis.conditions.append(self.expression(part.condition))
            elif clause == "data":
                blocks = {block.name: block for block in self.root.dataBlocks if block.name}
                analysis.data = self.find(part.block, blocks, "data block")
            else:
                yield clause, part

    def clauses(self, element: EObject, nodes: list[Any]) -> Iterator[tuple[str, Any]]:
        for node in nodes:
            clause = getattr(node, "setting", None) or _CLAUSES.get(rule(node), rule(node).lower())
            if (element, clause) in self.places and rule(node) not in _REPEATABLE:
                self.report(node, "conflicting-clauses", f'"{clause}" is given twice; keep one')
            else:
                self.at(node, element, clause)
                yield clause, node

    def written(self, node: Any) -> str:
        return " ".join(self.source.text[node._tx_position : node._tx_position_end].split())

    def markers(self, node: Any) -> list[str]:
        for first, second in pairwise(node.markers):
            if re.match("[0-9],[0-9]", self.source.text[first._tx_position_end - 1 : offset(second) + 1]):
                message = "is this comma a decimal mark? Write a point if so, and else a space after the comma"
                self.report(second, "syntax", message)
        return [text_of(marker) for marker in node.markers]

    def amount(self, node: Any, wanted: str, digits: str = "") -> float | None:
        unit = unit_of(node.unit) if node.unit else node.word or wanted
        if change := conversion(unit, wanted):
            return float(digits or node.amount) * change.factor
        self.report(node, "bad-setting", f'"{unit}" can\'t be converted to {wanted}')
        return None

    def expression(self, node: Any) -> EObject:
        return self.element(shaped(node, self.source))

    def column(self, node: Any) -> EObject | None:
        if rule(node) == "Text":
            return self.at(node, MFG.ColumnReference(column=text_of(node)))
        if rule(node) == "Number" and node.digits.isdigit() and len(node.digits) < 10 and not node.unit:
            return self.at(node, MFG.ColumnReference(position=int(node.digits)))
        return None

    def element(self, node: Any, depth: int = 0) -> EObject:
        if depth > DEEPEST_EXPRESSION:
            raise self.source.refusal(offset(node), TOO_DEEP, "too-large")
        match rule(node):
            case "Number":
                return self.at(node, MFG.Number(value=float(node.digits), unit=unit_of(node.unit) if node.unit else ""))
            case "Text":
                return self.at(node, MFG.Text(value=text_of(node)))
            case "Name" if node.text == "pi" and "pi" not in self.variables:
                return self.at(node, MFG.Number(value=math.pi))
            case "Name":
                return self.at(node, MFG.VariableReference(variable=self.find(node, self.variables, "variable")))
        if node.operator == "column" and len(node.operands) == 1 and (column := self.column(node.operands[0])):
            return column
        operands = [self.element(operand, depth + 1) for operand in node.operands]
        if node.operator == "-" and len(operands) == 1 and isinstance(operands[0], MFG.Number):
            operands[0].value = -operands[0].value
            return self.at(node, operands[0])
        return self.at(node, MFG.Operation(operator=node.operator, operands=operands))
