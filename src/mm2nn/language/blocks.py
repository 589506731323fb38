"""Data blocks and their joins, from the parse tree."""

from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder, text_of, unit_of
from mm2nn.language.model import MFG
from mm2nn.language.precedence import rule, shaped


def build_block(builder: Builder, node: Any) -> EObject:
    block = builder.at(node.path, MFG.DataBlock(name=node.name and node.name.text, path=text_of(node.path)))
    for clause, part in builder.clauses(block, node.settings):
        match clause:
            case "where":
                block.conditions.append(builder.expression(part.condition))
            case "group by":
                for key in (shaped(key, builder.source) for key in part.keys):
                    if _is_file(builder, key):
                        block.groupByFile = True
                    else:
                        block.groupBy.append(builder.column(key) or builder.element(key))
            case "order by":
                keys = [shaped(key, builder.source) for key in part.keys]
                block.orderBy.extend([builder.column(key) or builder.element(key) for key in keys])
            case "batch" if rule(part) == "Every":
                block.batchSeconds = builder.amount(part, "s")
            case "batch" | "phase":
                key = shaped(part.key, builder.source)
                if clause == "batch" and _is_file(builder, key):
                    block.batchByFile = True
                else:
                    block.eSet(clause, builder.column(key) or builder.element(key))
            case "time":
                block.time = builder.at(part, MFG.Clock(columns=_columns(builder, part)))
                block.time.unit = unit_of(part.unit) if part.unit else ""
                block.time.format = text_of(part.format) if part.format else ""
            case "rate":
                block.rateHertz = builder.amount(part, "Hz")
            case "join":
                block.joins.append(_join(builder, part))
            case "missing":
                block.missing.extend(builder.markers(part))
            case _:
                block.eSet(clause, text_of(part.value))
    return block


def _is_file(builder: Builder, key: Any) -> bool:
    return rule(key) == "Name" and key.text == "file" and "file" not in builder.variables


def _join(builder: Builder, node: Any) -> EObject:
    join = builder.at(node.path, MFG.Join(path=text_of(node.path)))
    for key in node.keys:
        if rule(key) == "Nearest":
            element = MFG.JoinKey(left=_columns(builder, key.left), way=key.way, right=_columns(builder, key.right))
        else:
            element = MFG.JoinKey(left=[builder.column(key.left)], right=[builder.column(key.right or key.left)])
        join.keys.append(builder.at(key, element))
    for clause, part in builder.clauses(join, node.settings):
        match clause:
            case "keep":
                join.keep = part.rows
            case "within":
                join.withinSeconds = builder.amount(part, "s")
            case "ignore" | "prefer":
                join.eGet(clause).extend([text_of(column) for column in part.columns])
            case _:
                join.eSet(clause, text_of(part.value))
    return join


def _columns(builder: Builder, node: Any) -> list[EObject | None]:
    return [
        builder.column(one.heading) if one.heading else builder.at(one, MFG.ColumnReference(position=int(one.position)))
        for one in node.columns
    ]
