"""The parse tree to an Ecore model. A name that stands for nothing is a finding, and its link stays empty."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from pyecore.ecore import EObject

from mm2nn.core.faults import Position, did_you_mean
from mm2nn.data.stated import conversion
from mm2nn.language.findings import Finding, Places
from mm2nn.language.model import MFG, declared_variables, is_number
from mm2nn.language.precedence import DEEPEST_EXPRESSION, TOO_DEEP, offset, rule, shaped
from mm2nn.language.source import Source

MOST_SUGGESTIONS = 50  # each one compares a name with all the others
_SECONDS = {"s": 1, "min": 60, "h": 3600}
_REPEATABLE = {"Where", "GroupBy", "Missing", "Choice", "Join", "Pick"}
_CLAUSES = {"Range": "in", "Levels": "in", "OrderBy": "order by", "GroupBy": "group by", "Source": "data"}


def build(tree: Any, source: Source) -> tuple[EObject, Places, list[Finding]]:
    builder = _Builder(source)
    builder.model(tree)
    return builder.root, builder.places, builder.findings


def _text(node: Any) -> str:
    if rule(node) != "Text":
        return str(node.text)
    quote = node.quoted[0]
    return str(node.quoted[1:-1].replace(quote * 2, quote))


def _unit(node: Any) -> str:
    return " ".join(node.bracketed[1:-1].split())


class _Builder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.root = MFG.ManufacturingModel()
        self.places: dict[tuple[EObject, str], Position] = {(self.root, ""): source.position(0)}
        self.findings: list[Finding] = []
        self.variables: dict[str, EObject] = {}
        self.formulas: list[tuple[EObject, Any]] = []

    def model(self, tree: Any) -> None:
        def statements(kind: str) -> list[Any]:
            return [node for node in getattr(tree, "statements", []) if rule(node) == kind]

        root = self.root
        root.name = tree.name.text if getattr(tree, "name", None) else None
        root.processes.extend([self.process(node) for node in statements("Process")])
        self.variables = {variable.name: variable for variable in reversed(declared_variables(root))}
        for variable, formula in self.formulas:
            variable.formula = self.expression(formula)
        processes = {process.name: process for process in reversed(root.processes)}
        for node in statements("Flow"):
            ends = [(self.find(name, processes, "process"), name) for name in node.processes]
            for (source, _), (target, name) in pairwise(ends):
                if source and target:
                    root.flows.append(self.at(name, MFG.Flow(source=source, target=target)))
        root.dataBlocks.extend([self.data(node) for node in statements("Data")])
        root.analyses.extend([self.predict(node) for node in statements("Predict")])

    def at(self, node: Any, element: EObject, clause: str = "") -> EObject:
        self.places[element, clause] = self.source.position(offset(node))
        return element

    def report(self, node: Any, check: str, message: str) -> None:
        clause = str(offset(node))
        self.findings.append(Finding(self.at(node, self.root, clause), check, message, clause))

    def find(self, name: Any, known: Mapping[str, EObject], what: str) -> EObject | None:
        if name.text not in known:
            hint = did_you_mean(name.text, known) if len(self.findings) < MOST_SUGGESTIONS else ""
            self.report(name, "unknown-name", f'no {what} is called "{name.text}"{hint}')
        return known.get(name.text)

    def clauses(self, element: EObject, nodes: list[Any]) -> Iterator[tuple[str, Any]]:
        for node in nodes:
            clause = getattr(node, "setting", None) or _CLAUSES.get(rule(node), rule(node).lower())
            if (element, clause) in self.places and rule(node) not in _REPEATABLE:
                self.report(node, "conflicting-clauses", f'"{clause}" is given twice; keep one')
            else:
                self.at(node, element, clause)
                yield clause, node

    def markers(self, node: Any) -> list[str]:
        for first, second in pairwise(node.markers):
            if re.match("[0-9],[0-9]", self.source.text[first._tx_position_end - 1 : offset(second) + 1]):
                message = "is this comma a decimal mark? Write a point if so, and else a space after the comma"
                self.report(second, "syntax", message)
        return [_text(marker) for marker in node.markers]

    def process(self, node: Any) -> EObject:
        process = self.at(node.name, MFG.ManufacturingProcess(name=node.name.text))
        for member in node.members:
            if rule(member) == "Variable":
                process.variables.append(self.variable(member))
                continue
            eclass = getattr(MFG, member.kind.replace("labor", "labour").title())
            part = eclass(name=member.name.text, variables=[self.variable(one) for one in member.variables])
            (process.equipment if member.kind == "equipment" else process.resources).append(self.at(member.name, part))
        return process

    def variable(self, node: Any) -> EObject:
        variable = self.at(node.name, getattr(MFG, node.kind.title())(name=node.name.text))
        for clause, part in self.clauses(variable, node.clauses):
            match clause:
                case "unit":
                    variable.unit = _unit(part)
                case "kind":
                    variable.category = part.kind == "category"
                case "in" if rule(part) == "Range":
                    variable.low, variable.high = float(part.low), float(part.high)
                case "in":
                    variable.levels.extend([_text(level) for level in part.levels])
                case "measured":
                    variable.measured = True
                case "from" if part.column:
                    variable.column = _text(part.column)
                case "from":
                    variable.position = int(part.position)
                case "missing":
                    variable.missing.extend(self.markers(part))
                case "formula":
                    self.formulas.append((variable, part.formula))
        if (variable, "kind") not in self.places:
            variable.category = not all(map(is_number, variable.levels))
        return variable

    def data(self, node: Any) -> EObject:
        block = self.at(node.path, MFG.DataBlock(name=node.name and node.name.text, path=_text(node.path)))
        for clause, part in self.clauses(block, node.settings):
            match clause:
                case "where":
                    block.conditions.append(self.expression(part.condition))
                case "group by":
                    for key in (shaped(key, self.source) for key in part.keys):
                        if self.is_file(key):
                            block.groupByFile = True
                        else:
                            block.groupBy.append(self.column(key) or self.element(key))
                case "order by":
                    keys = [shaped(key, self.source) for key in part.keys]
                    block.orderBy.extend([self.column(key) or self.element(key) for key in keys])
                case "batch" | "phase":
                    key = shaped(part.key, self.source)
                    if clause == "batch" and self.is_file(key):
                        block.batchByFile = True
                    else:
                        block.eSet(clause, self.column(key) or self.element(key))
                case "time":
                    block.time = self.at(part, MFG.Clock(columns=self.columns(part)))
                    block.time.unit = _unit(part.unit) if part.unit else ""
                    block.time.format = _text(part.format) if part.format else ""
                case "rate":
                    block.rateHertz = self.amount(part, "Hz")
                case "join":
                    block.joins.append(self.join(part))
                case "missing":
                    block.missing.extend(self.markers(part))
                case _:
                    block.eSet(clause, _text(part.value))
        return block

    def is_file(self, key: Any) -> bool:
        return rule(key) == "Name" and key.text == "file" and "file" not in self.variables

    def join(self, node: Any) -> EObject:
        join = self.at(node.path, MFG.Join(path=_text(node.path)))
        for key in node.keys:
            if rule(key) == "Nearest":
                element = MFG.JoinKey(left=self.columns(key.left), way=key.way, right=self.columns(key.right))
            else:
                element = MFG.JoinKey(left=[self.column(key.left)], right=[self.column(key.right or key.left)])
            join.keys.append(self.at(key, element))
        for clause, part in self.clauses(join, node.settings):
            match clause:
                case "keep":
                    join.keep = part.rows
                case "within":
                    join.withinSeconds = self.amount(part, "s")
                case "ignore" | "prefer":
                    join.eGet(clause).extend([_text(column) for column in part.columns])
                case _:
                    join.eSet(clause, _text(part.value))
        return join

    def columns(self, node: Any) -> list[EObject | None]:
        return [
            self.column(one.heading) if one.heading else self.at(one, MFG.ColumnReference(position=int(one.position)))
            for one in node.columns
        ]

    def amount(self, node: Any, wanted: str) -> float | None:
        unit = _unit(node.unit) if node.unit else node.word
        if change := conversion(unit, wanted):
            return float(node.amount) * change.factor
        self.report(node, "bad-setting", f'"{unit}" can\'t be converted to {wanted}')
        return None

    def predict(self, node: Any) -> EObject:
        analysis = self.at(node.metric, MFG.Predict())
        if node.metric.text in self.variables and not isinstance(self.variables[node.metric.text], MFG.Metric):
            self.report(node.metric, "not-a-metric", f'"{node.metric.text}" is a parameter; only a metric is predicted')
        else:
            metrics = {name: one for name, one in self.variables.items() if isinstance(one, MFG.Metric)}
            analysis.metric = self.find(node.metric, metrics, "metric")
        for clause in ("family", "alias"):
            if name := getattr(node, clause):
                self.at(name, analysis, clause).eSet(clause, name.text)
        for clause, part in self.clauses(analysis, node.settings):
            match clause:
                case "where":
                    analysis.conditions.append(self.expression(part.condition))
                case "hidden":
                    analysis.vote = bool(part.vote)
                    analysis.hidden.extend([int(size) for size in part.sizes])
                case "trainer":
                    analysis.trainer = part.trainer.text
                case "budget":
                    analysis.budgetSeconds = self.seconds(part)
                case "data":
                    blocks = {block.name: block for block in self.root.dataBlocks if block.name}
                    analysis.data = self.find(part.block, blocks, "data block")
                case "choice":
                    for name in part.variables:
                        if variable := self.find(name, self.variables, "variable"):
                            self.at(name, analysis, f"{part.role} {name.text}").eGet(part.role).append(variable)
        return analysis

    def seconds(self, node: Any) -> float | None:
        unit = _unit(node.unit) if node.unit else node.word or "s"
        if unit not in _SECONDS:
            self.report(node, "bad-setting", f'a time is in s, min or h, not in "{unit}"')
            return None
        return float(node.amount) * _SECONDS[unit]

    def expression(self, node: Any) -> EObject:
        return self.element(shaped(node, self.source))

    def column(self, node: Any) -> EObject | None:
        if rule(node) == "Text":
            return self.at(node, MFG.ColumnReference(column=_text(node)))
        if rule(node) == "Number" and node.digits.isdigit() and len(node.digits) < 10 and not node.unit:
            return self.at(node, MFG.ColumnReference(position=int(node.digits)))
        return None

    def element(self, node: Any, depth: int = 0) -> EObject:
        if depth > DEEPEST_EXPRESSION:
            raise self.source.refusal(offset(node), TOO_DEEP, "too-large")
        match rule(node):
            case "Number":
                return self.at(node, MFG.Number(value=float(node.digits), unit=_unit(node.unit) if node.unit else ""))
            case "Text":
                return self.at(node, MFG.Text(value=_text(node)))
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
