"""The parse tree to an Ecore model. Only what `Builder` can't copy by itself is spelt out here."""

import re
from itertools import pairwise
from typing import Any

from mm2nn.analyses.registry import analyses
from mm2nn.language.builder import Builder, SettingBuilder, text_of
from mm2nn.language.findings import ModelFault, Places
from mm2nn.language.model import declared_variables, is_number
from mm2nn.language.precedence import apply_precedence, offset, rule
from mm2nn.language.source import Source
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg


def build_model(tree: Any, source: Source) -> tuple[mfg.ManufacturingModel, Places, list[ModelFault]]:
    """The model, the place of each element, and the faults that were met on the way."""

    def statements(kind: str) -> list[Any]:
        return [node for node in getattr(tree, "statements", []) if rule(node) == kind]

    asked = _analysis_nodes(tree)
    theirs = {key: one for node in asked for key, one in analyses()[rule(node).lower()].statement.builders.items()}
    builder = Builder(source, _BUILDERS | theirs)
    root = builder.root
    root.name = tree.name.text if getattr(tree, "name", None) else None
    root.processes.extend([builder.build(mfg.ManufacturingProcess(), node) for node in statements("Process")])
    builder.variables = {variable.name: variable for variable in reversed(declared_variables(root))}
    for finish in builder.deferred:
        finish()
    for node in statements("Flow"):
        ends = [(builder.process(name), name) for name in (node.source, *node.target)]
        for (supplier, _), (target, name) in pairwise(ends):
            if supplier and target:
                root.flows.append(builder.at(name, builder.build(mfg.Flow(source=supplier, target=target), node)))
    root.machines.extend([builder.build(mfg.Machine(), node) for node in statements("Machine")])
    root.combinations.extend([builder.build(mfg.Combination(), node) for node in statements("Capability")])
    root.dataBlocks.extend([builder.build(mfg.DataBlock(), node) for node in statements("Data")])
    root.analyses.extend([builder.build(getattr(mfg, rule(node))(), node) for node in asked])
    _infer_state_kinds(builder)
    return root, builder.places, builder.findings


def statement_texts(tree: Any, source: Source) -> list[str]:
    """Each analysis as it is written."""
    return [source.text[node._tx_position : node._tx_position_end].strip() for node in _analysis_nodes(tree)]


def _analysis_nodes(tree: Any) -> list[Any]:
    return [node for node in getattr(tree, "statements", []) if rule(node).lower() in analyses()]


def _infer_state_kinds(builder: Builder) -> None:
    """A state may be a number or a name. It is read as a name, unless an expression has it beside no text."""
    references = [one for one in contents(builder.root) if isinstance(one, mfg.VariableReference)]
    for state in builder.variables.values():
        if isinstance(state, mfg.State) and not state.formula and (state, "kind") not in builder.places:
            beside = [getattr(one.eContainer(), "operands", ()) for one in references if one.variable is state]
            state.category = all(any(isinstance(one, mfg.Text) for one in operands) for operands in beside)


def _add_part(builder: Builder, process: mfg.ManufacturingProcess, node: Any) -> None:
    part = builder.build(getattr(mfg, node.kind.replace("labor", "labour").title())(), node)
    (process.equipment if node.kind == "equipment" else process.resources).append(part)


def _add_variable(builder: Builder, holder: mfg.Holder, node: Any) -> None:
    variable = mfg.Signal(counter=True) if node.kind == "counter" else getattr(mfg, node.kind.title())()
    holder.variables.append(builder.build(variable, node))
    if (variable, "kind") not in builder.places:
        variable.category = not all(map(is_number, variable.levels))


def _set_unit(builder: Builder, variable: mfg.Variable, node: Any) -> None:
    variable.unit = text_of(node)


def _set_kind(builder: Builder, variable: mfg.Variable, node: Any) -> None:
    variable.category = node.kind == "category"


def _apply_later(builder: Builder, variable: mfg.Variable, node: Any) -> None:
    """It may name variables that are declared further on."""
    builder.deferred.append(lambda: builder.apply(variable, node))


def _set_positions(builder: Builder, variable: mfg.Variable, node: Any) -> None:
    variable.position = int(node.position)
    if isinstance(variable, mfg.Signal):
        variable.lastPosition = int(node.lastPosition)
    else:
        advice = f"for a variable from each, write: from each {node.position} .. {node.lastPosition}"
        builder.report(node, "bad-column", f"only a signal can span columns; {advice}")


def _add_spans(builder: Builder, variable: mfg.Variable, node: Any) -> None:
    variable.spans.extend([builder.build(mfg.ColumnSpan(), span) for span in node.spans])


def _set_spec(builder: Builder, metric: mfg.Metric, node: Any) -> None:
    if not (node.specLow or node.specHigh):
        builder.report(node, "bad-range", "a spec has at least one end, as in: spec .. 1.6")
    builder.apply(metric, node)


def _add_markers(builder: Builder, element: mfg.Variable | mfg.DataBlock, node: Any) -> None:
    for first, second in pairwise(node.markers):
        if re.match("[0-9],[0-9]", builder.source.text[first._tx_position_end - 1 : offset(second) + 1]):
            message = "is this comma a decimal mark? Write a point if so, and else a space after the comma"
            builder.report(second, "syntax", message)
    builder.apply(element, node)


def _is_file(builder: Builder, key: Any) -> bool:
    tree = apply_precedence(key, builder.source)
    return rule(tree) == "Name" and tree.text == "file" and "file" not in builder.variables


def _add_groups(builder: Builder, block: mfg.DataBlock, node: Any) -> None:
    for key in node.keys:
        if _is_file(builder, key):
            block.groupByFile = True
        else:
            block.groupBy.append(builder.key(key))


def _set_order(builder: Builder, block: mfg.DataBlock, node: Any) -> None:
    block.orderBy.extend([builder.key(key) for key in node.keys])


def _set_batch(builder: Builder, block: mfg.DataBlock, node: Any) -> None:
    if _is_file(builder, node.key):
        block.batchByFile = True
    else:
        block.batch = builder.key(node.key)


def _set_phase(builder: Builder, block: mfg.DataBlock, node: Any) -> None:
    block.phase = builder.key(node.key)


def _add_join(builder: Builder, block: mfg.DataBlock, node: Any) -> None:
    def columns(side: Any) -> list[mfg.ColumnReference]:
        return [builder.column(one) for one in getattr(side, "columns", [side])]

    keys = [
        builder.at(key, mfg.JoinKey(left=columns(key.left), right=columns(key.right or key.left))) for key in node.keys
    ]
    for element, key in zip(keys, node.keys, strict=True):
        element.way = getattr(key, "way", None)
    block.joins.append(builder.build(mfg.Join(keys=keys), node))


_BUILDERS: dict[str, SettingBuilder] = {
    "Part": _add_part,
    "Variable": _add_variable,
    "Unit": _set_unit,
    "Kind": _set_kind,
    "Formula": _apply_later,
    "Rises": _apply_later,
    "Falls": _apply_later,
    "FromEach": _add_spans,
    "FromPositions": _set_positions,
    "Spec": _set_spec,
    "Missing": _add_markers,
    "OwnMissing": _add_markers,
    "GroupBy": _add_groups,
    "OrderBy": _set_order,
    "Batch": _set_batch,
    "Phase": _set_phase,
    "Join": _add_join,
}
