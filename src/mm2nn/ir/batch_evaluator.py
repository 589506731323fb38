"""Runs a program on many rows, and skips the work that they do not need.

Most columns have no gap, and most tests come out alike in every row. Such a test gives a column of no dimensions, and
the branch that no row takes is never computed. `Program.run` defines the meaning; all else is left to its functions.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Column, Mask, Numbers, Texts, gaps
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, evaluate
from mm2nn.ir.functions import COMPARISONS, FUNCTIONS
from mm2nn.ir.program import Define, Memory, Program, run_step

_FALSE, _TRUE = np.asarray(0.0), np.asarray(1.0)
_BOUNDS: dict[str, Callable[..., Any]] = {"min": np.greater, "max": np.less}


def run(program: Program, fields: Mapping[str, Column], rows: int, memory: Memory | None = None) -> dict[str, Column]:
    """As `Program.run`, but quicker."""
    if not rows:
        return program.run(fields, rows)
    block, memory = _Block(fields), {} if memory is None else memory
    with np.errstate(all="ignore"):
        for step in program.steps:
            if isinstance(step, Define):
                block.columns[step.name] = block.value(step.expression)
            else:
                run_step(step, block.columns, rows, memory)
    return block.columns


class _Block:
    def __init__(self, fields: Mapping[str, Column]) -> None:
        self.columns = dict(fields)
        self._checked: dict[int, tuple[Column, bool]] = {}  # holds each column, so that its id stays its own

    def value(self, expression: Expression) -> Any:
        if isinstance(expression, Reference):
            return self.columns[expression.name]
        if not isinstance(expression, Call):
            return evaluate(expression, self.columns)
        name = expression.function
        if name == "if":
            return self._if(*expression.arguments)
        values = [self.value(argument) for argument in expression.arguments]
        quick = self._shortcut(name, expression.arguments, values)
        return expression.definition.vector(*values) if quick is None else quick

    def _shortcut(self, name: str, arguments: tuple[Expression, ...], values: list[Any]) -> Column | None:
        if name == "isMissing":
            return _FALSE if self._has_no_gap(arguments[0], values[0]) else None
        if name in ("and", "or"):
            neutral = _TRUE if name == "and" else _FALSE
            deciding = [value for value in values if value.ndim or value != neutral] or [neutral]
            return deciding[0] if len(deciding) == 1 else FUNCTIONS[name].vector(*deciding)
        if name in _BOUNDS and len(values) == 2 and isinstance(arguments[1], Constant):
            return None if np.isnan(values[1]) or _BOUNDS[name](*values).any() else values[0]
        if name in COMPARISONS and all(map(self._has_no_gap, arguments, values)):
            if not isinstance(values[0], Texts):
                return _truths(COMPARISONS[name](*values))
            if name == "equal" and isinstance(arguments[1], Constant):
                return _truths(_among(values[0], values[1:]))
        if name == "isIn" and isinstance(values[0], Texts) and self._has_no_gap(arguments[0], values[0]):
            return _truths(_among(values[0], values[1:]))
        if name == "concat" and all(map(self._has_no_gap, arguments, values)):
            return _concat(values)
        return None

    def _if(self, test: Expression, *branches: Expression) -> Any:
        condition = self.value(test)
        if not condition.ndim and condition in (1, 0)[: len(branches)]:
            return self.value(branches[1 - int(condition)])
        values = [self.value(branch) for branch in branches]
        if len(values) == 1 or np.isnan(condition).any():
            return FUNCTIONS["if"].vector(condition, *values)
        then, otherwise = values
        if branches == (Constant(1.0), Constant(0.0)):
            return condition
        if not isinstance(then, Texts):
            return np.where(condition == 1, then, otherwise)
        if gaps(otherwise).any():
            return FUNCTIONS["if"].vector(condition, *values)
        codes = np.where(condition == 1, then.codes, otherwise.codes + len(then.spellings))
        return Texts(codes, then.spellings + otherwise.spellings)

    def _has_no_gap(self, expression: Expression, column: Column) -> bool:
        if isinstance(expression, Constant):
            return expression.value == expression.value
        if not isinstance(expression, Reference):
            return not gaps(column).any()
        if id(column) not in self._checked:
            self._checked[id(column)] = column, not gaps(column).any()
        return self._checked[id(column)][1]


def _truths(mask: Mask) -> Numbers:
    count = np.count_nonzero(mask)
    return _FALSE if not count else _TRUE if count == mask.size else mask.astype(np.float64)


def _among(texts: Texts, constants: list[Texts]) -> Mask:
    members = {constant.spellings[0] for constant in constants}
    return np.array([spell in members for spell in texts.spellings], dtype=bool)[texts.codes]


def _concat(parts: list[Texts]) -> Texts | None:
    """The codes of a row's parts are the digits of one number, so that each distinct row is spelled once."""
    bases = [len(part.spellings) if part.codes.ndim else 0 for part in parts]
    if prod(filter(None, bases)) >= 2**62:
        return None
    keys: Any = np.zeros((), np.intp)
    for part, base in zip(parts, bases, strict=True):
        if base:
            keys = keys * base + part.codes
    codes, distinct = pd.factorize(keys.ravel(), size_hint=64)

    def spell(key: int) -> str:
        pieces = []
        for part, base in zip(reversed(parts), reversed(bases), strict=True):
            key, code = divmod(key, base) if base else (key, int(part.codes))
            pieces.append(part.spellings[code])
        return "".join(reversed(pieces))

    return Texts(codes.reshape(keys.shape), tuple(map(spell, distinct.tolist())))
