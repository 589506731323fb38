"""Expression trees: what the language compiles to, what exports print and what readers load."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from mm2nn.ir.columns import Column, Texts
from mm2nn.ir.functions import FUNCTIONS, Function, Type


@dataclass(frozen=True, slots=True)
class Constant:
    """A fixed number or text."""

    value: float | str


@dataclass(frozen=True, slots=True)
class Reference:
    """The value of a field, or of an earlier step."""

    name: str


@dataclass(frozen=True, slots=True)
class Call:
    """A function of `ir/functions.py`, applied to its arguments."""

    function: str
    arguments: tuple["Expression", ...]

    @property
    def definition(self) -> Function:
        return FUNCTIONS[self.function]


Expression: TypeAlias = Constant | Reference | Call


def call(function: str, *arguments: Expression | float | str) -> Call:
    """Build a call, taking plain numbers and texts as constants."""

    def wrap(argument: Expression | float | str) -> Expression:
        if isinstance(argument, Expression):
            return argument
        return Constant(argument if isinstance(argument, str) else float(argument))

    return Call(function, tuple(map(wrap, arguments)))


def join_terms(function: str, terms: list[Expression]) -> Expression:
    """`and`, `or` or `concat` over one term or more."""
    return call(function, *terms) if len(terms) > 1 else terms[0]


def sum_terms(terms: list[Expression]) -> Expression:
    """Of one term or more. Halving keeps the nesting shallow."""
    half = len(terms) // 2
    return call("+", sum_terms(terms[:half]), sum_terms(terms[half:])) if half else terms[0]


def as_level(text: Expression) -> Call:
    """The expression form of `level_key`."""
    return call("lowercase", call("trimBlanks", text))


def references(expression: Expression) -> Iterator[str]:
    """The names that an expression reads, once for each use."""
    if isinstance(expression, Reference):
        yield expression.name
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from references(argument)


def rename_references(expression: Expression, rename: Callable[[str], str]) -> Expression:
    """The expression, reading other names."""
    if isinstance(expression, Call):
        return replace(expression, arguments=tuple(rename_references(one, rename) for one in expression.arguments))
    return Reference(rename(expression.name)) if isinstance(expression, Reference) else expression


def claim_name(wanted: str, taken: set[str]) -> str:
    """The wanted name, numbered if it is taken. It is taken from then on."""
    name, number = wanted, len(taken)
    if name in taken:
        name = f"{wanted}_2"
    while name in taken:
        name, number = f"{wanted}_{number}", number + 1
    taken.add(name)
    return name


def type_of(expression: Expression, types: Mapping[str, Type]) -> Type:
    """An expression's type. Raises TypeError where a function is given arguments that it does not take."""
    match expression:
        case Reference(name):
            return types[name]
        case Constant(value):
            return "text" if isinstance(value, str) else "number"
        case Call(name, arguments):
            function, given = expression.definition, [type_of(argument, types) for argument in arguments]
            letters = "".join("b" if each == "truth" else each[0] for each in given)
            constants = arguments[function.variables(len(arguments)) :]
            unpaired = name == "likeliest" and letters.count("n") != letters.count("t")
            if unpaired or not re.fullmatch(function.takes, letters):
                raise TypeError(f"{name} cannot take ({', '.join(given)})")
            if not all(isinstance(argument, Constant) for argument in constants):
                raise TypeError(f"{name} needs a list of constants")
            return given[1] if function.result == "branch" else function.result


def evaluate(expression: Expression, columns: Mapping[str, Column]) -> Column:
    """The expression's value for whole columns. This defines what an expression means."""
    match expression:
        case Reference(name):
            return columns[name]
        case Constant(str(text)):
            return Texts(np.zeros((), np.intp), (text,))
        case Constant(number):
            return np.asarray(number, np.float64)
        case Call(_, arguments):
            return expression.definition.vector(*(evaluate(argument, columns) for argument in arguments))
