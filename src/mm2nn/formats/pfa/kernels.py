"""The row kernels of the stateful operators, as PFA functions that take a state and return the next."""

import ast
from functools import reduce
from typing import Any

from mm2nn.ir.row_kernels import called, operation, parse_kernel

_FUNCTIONS = {"abs": "m.abs", "min": "min", "pow": "**", "int": "cast.int", "floor": "m.floor"}


def kernel_body(name: str) -> list[Any]:
    """Its parameters are `k`, `x` and `state`."""
    statements, variables = parse_kernel(name)
    return [{"let": {"s": "state", **dict.fromkeys(variables, 0.0)}}, *map(_statement, statements), "s"]


def _statement(node: ast.stmt) -> Any:
    match node:
        case ast.Assign([ast.Name(name)], value):
            return {"set": {name: _expression(value)}}
        case ast.Assign([ast.Subscript() as target], value):
            return {"set": {"s": {**_expression(target), "to": _expression(value)}}}
        case ast.While(test, body):
            return {"while": _expression(test), "do": list(map(_statement, body))}
    assert isinstance(node, ast.If)
    otherwise = {"else": list(map(_statement, node.orelse))} if node.orelse else {}
    return {"if": _expression(node.test), "then": list(map(_statement, node.body)), **otherwise}


def _expression(node: ast.expr) -> Any:
    if found := operation(node):
        return reduce(lambda left, right: {found[0]: [left, right]}, map(_expression, found[1]))
    match node:
        case ast.Name(name):
            return name
        case ast.Subscript(ast.Name(name), place):
            return {"attr": name, "path": [place.value if isinstance(place, ast.Constant) else _expression(place)]}
        case ast.Call(args=arguments):
            applied = {_FUNCTIONS[called(node)]: list(map(_expression, arguments))}
            return {"*": [applied, 1.0]} if called(node) == "floor" else applied  # which gives an integer in titus2
    return float(ast.literal_eval(node))
