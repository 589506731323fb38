"""The parse tree to an Ecore model."""

from itertools import pairwise
from typing import Any

from pyecore.ecore import EObject

from mm2nn.analyses.registry import analyses
from mm2nn.language.blocks import build_block
from mm2nn.language.builder import Builder, text_of, unit_of
from mm2nn.language.findings import ModelFault, Places
from mm2nn.language.machines import build_combination, build_machine
from mm2nn.language.model import MFG, declared_variables, is_number
from mm2nn.language.precedence import rule
from mm2nn.language.source import Source
from mm2nn.metamodels import contents


def build(tree: Any, source: Source) -> tuple[EObject, Places, list[ModelFault]]:
    builder = Builder(source)
    _model(builder, tree)
    return builder.root, builder.places, builder.findings


def statement_texts(tree: Any, source: Source) -> list[str]:
    """Each analysis as it is written."""
    nodes = [node for node in getattr(tree, "statements", []) if rule(node).lower() in analyses()]
    return [source.text[node._tx_position : node._tx_position_end].strip() for node in nodes]


def _model(builder: Builder, tree: Any) -> None:
    def statements(*kinds: str) -> list[Any]:
        return [node for node in getattr(tree, "statements", []) if rule(node) in kinds]

    root = builder.root
    root.name = tree.name.text if getattr(tree, "name", None) else None
    root.processes.extend([_process(builder, node) for node in statements("Process")])
    builder.variables = {variable.name: variable for variable in reversed(declared_variables(root))}
    for variable, formula in builder.formulas:
        variable.formula = builder.expression(formula)
    processes = {process.name: process for process in reversed(root.processes)}
    for node in statements("Flow"):
        ends = [(builder.find(name, processes, "process"), name) for name in node.processes]
        for (source, _), (target, name) in pairwise(ends):
            if source and target:
                root.flows.append(builder.at(name, MFG.Flow(source=source, target=target)))
    root.machines.extend([build_machine(builder, node, processes) for node in statements("Machine")])
    root.combinations.extend([build_combination(builder, node) for node in statements("Combination")])
    root.dataBlocks.extend([build_block(builder, node) for node in statements("Data")])
    asked = statements(*map(str.capitalize, analyses()))
    root.analyses.extend([analyses()[rule(node).lower()].statement.build(builder, node) for node in asked])
    _settle_states(builder)


def _settle_states(builder: Builder) -> None:
    """A state may be a number or a name. It is read as a name, unless an expression has it beside no text."""
    references = [one for one in contents(builder.root) if isinstance(one, MFG.VariableReference)]
    for state in builder.variables.values():
        if isinstance(state, MFG.State) and not state.formula and (state, "kind") not in builder.places:
            beside = [getattr(one.eContainer(), "operands", ()) for one in references if one.variable is state]
            state.category = all(any(isinstance(one, MFG.Text) for one in operands) for operands in beside)


def _process(builder: Builder, node: Any) -> EObject:
    process = builder.at(node.name, MFG.ManufacturingProcess(name=node.name.text))
    for member in node.members:
        if rule(member) == "Variable":
            process.variables.append(_variable(builder, member))
            continue
        eclass = getattr(MFG, member.kind.replace("labor", "labour").title())
        part = eclass(name=member.name.text, variables=[_variable(builder, one) for one in member.variables])
        (process.equipment if member.kind == "equipment" else process.resources).append(builder.at(member.name, part))
    return process


def _variable(builder: Builder, node: Any) -> EObject:
    variable = builder.at(node.name, getattr(MFG, node.kind.replace("counter", "signal").title())(name=node.name.text))
    if node.kind == "counter":
        variable.counter = True
    for clause, part in builder.clauses(variable, node.clauses):
        match clause:
            case "unit":
                variable.unit = unit_of(part)
            case "kind":
                variable.category = part.kind == "category"
            case "in" if rule(part) == "Range":
                variable.low, variable.high = float(part.low), float(part.high)
            case "in":
                variable.levels.extend([text_of(level) for level in part.levels])
            case "measured" | "whole":
                variable.eSet(clause, True)
            case "counter" if isinstance(variable, MFG.Signal):
                variable.counter = True
            case "counter":
                builder.report(part, "conflicting-clauses", "only a signal can be a counter")
            case "from" if part.column:
                variable.column = text_of(part.column)
            case "from":
                variable.position = int(part.position)
                if (
                    part.last
                    and isinstance(variable, MFG.Signal)
                    and 8 <= int(part.last) - variable.position + 1 <= 2_000
                ):
                    variable.lastPosition = int(part.last)
                elif part.last:
                    builder.report(part, "bad-column", "only a signal can span columns, and it takes 8 to 2,000")
            case "missing":
                variable.missing.extend(builder.markers(part))
            case "formula":
                builder.formulas.append((variable, part.formula))
    if (variable, "kind") not in builder.places:
        variable.category = not all(map(is_number, variable.levels))
    return variable
