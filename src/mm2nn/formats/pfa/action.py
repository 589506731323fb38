"""Reads a PFA action's `let`s as the steps of a program, and its cells as estimators. Other JSON is refused."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from mm2nn.formats.pfa.dialect import (
    NUMBERS,
    PREDEFINED,
    Json,
    advance_state,
    cell_type,
    constants,
    function_name,
    pfa_name,
    read_field,
    result,
)
from mm2nn.ir.columns import Numbers
from mm2nn.ir.estimators import ACTIVATIONS, LEAF, Estimator, Forest, Kernel, Layer, Linear, Network, Tree
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, claim_name, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.program import Define, Estimate, Field, Stateful, Step
from mm2nn.ir.row_kernels import operator_of

DEEPEST = 100  # calls within calls


class PfaError(Exception):
    """The reason why a document cannot be loaded."""


def unexpected(found: Json, wanted: str) -> PfaError:
    """The error for JSON that is not what its place needs."""
    text = json.dumps(found, ensure_ascii=False)
    return PfaError(f"expected {wanted}, but found {text if len(text) <= 80 else f'{text[:80]}…'}")


def expect_members(value: Json, names: str) -> list[Json]:
    """The values of an object that has just these names, which spaces divide."""
    keys = names.split()
    if not isinstance(value, dict) or value.keys() != set(keys):
        raise unexpected(value, f"an object with {', '.join(keys)}")
    return [value[key] for key in keys]


def expect_list(value: Json) -> list[Json]:
    """The value, if it is a list."""
    if not isinstance(value, list):
        raise unexpected(value, "a list")
    return value


def expect_object(value: Json) -> dict[str, Json]:
    """The value, if it is an object."""
    if not isinstance(value, dict):
        raise unexpected(value, "an object")
    return value


def expect_text(value: Json) -> str:
    """The value, if it is a text."""
    if not isinstance(value, str):
        raise unexpected(value, "a text")
    return value


def expect_texts(value: Json) -> tuple[str, ...]:
    """The value, if it is a list of texts."""
    return tuple(map(expect_text, expect_list(value)))


def expect_number(value: Json) -> float:
    """The value, if it is a finite number."""
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise unexpected(value, "a number")
    return float(value)


def expect_index(value: Json, count: int) -> int:
    """The value, if it is a place among so many."""
    if type(value) is not int or not 0 <= value < count:
        raise unexpected(value, f"a whole number from 0 to {count - 1}")
    return value


def expect_vector(value: Json, length: int) -> Numbers:
    """The value, if it is a list of so many numbers."""
    if len(expect_list(value)) != length:
        raise unexpected(value, f"{length} numbers")
    return np.array([expect_number(each) for each in value])


class CellReader:
    """Reads estimators from the cells that hold their weights."""

    def __init__(self, cells: Mapping[str, Json]) -> None:
        self.unused = dict(cells)

    def take(self, reference: Json, kind: str) -> Json:
        """Each cell serves once, so that a model is no larger than its file."""
        name = expect_text(*expect_members(reference, "cell"))
        if name not in self.unused:
            raise PfaError(f'the cell "{name}" is absent, or is used twice')
        of, content = expect_members(self.unused.pop(name), "type init")
        if of not in (cell_type(kind, first=True), cell_type(kind, first=False)):
            raise unexpected(of, f'the type {kind} for the cell "{name}"')
        return content

    def linear(self, cell: Json, width: int) -> Linear:
        weights, intercept = expect_members(self.take(cell, "Regression"), "coeff const")
        return Linear(expect_vector(weights, width), expect_number(intercept))

    def forest(self, cell: Json, width: int) -> Forest:
        return Forest(tuple(_read_tree(root, width) for root in expect_list(self.take(cell, "Node"))))

    def kernel(self, cell: Json, width: int) -> tuple[Kernel, float]:
        """The kernel, and the constant that is added to it."""
        constant, positive, negative = expect_members(self.take(cell, "Machine"), "const posClass negClass")
        pairs = [expect_members(each, "supVec coeff") for each in expect_list(positive) + expect_list(negative)]
        if not pairs:
            raise PfaError("a kernel needs at least one support vector")
        centres = np.array([expect_vector(centre, width) for centre, _ in pairs])
        return Kernel(centres, np.array([expect_number(weight) for _, weight in pairs])), expect_number(constant)

    def layers(self, cell: Json, between: Json, width: int) -> list[Layer]:
        """As `simpleLayers` runs them: the last is linear."""
        layers = []
        for layer in expect_list(self.take(cell, "Layer")):
            rows, biases = expect_members(layer, "weights bias")
            if not expect_list(rows):
                raise PfaError("a layer needs at least one neuron")
            weights = np.array([expect_vector(row, width) for row in rows]).T
            width = len(rows)
            layers.append(Layer(weights, expect_vector(biases, width), read_activation(between)))
        if not layers:
            raise PfaError("a network needs at least one layer")
        return with_last_activation(layers, "identity")


def read_activation(reference: Json) -> str:
    """The activation that a reference to a function names."""
    for name in ACTIVATIONS:
        if name != "softmax" and reference == {"fcn": f"u.{name}"}:
            return name
    raise unexpected(reference, "an activation")


def with_last_activation(layers: list[Layer], last: str) -> list[Layer]:
    """The layers, with another activation on the last."""
    return [*layers[:-1], replace(layers[-1], activation=last)]


def _read_tree(root: Json, width: int) -> Tree:
    branches = [{"Node": root}]  # the list grows as splits are met
    rows = []
    for branch in branches:
        if isinstance(branch, dict) and "Node" in branch:
            feature, threshold, *below = expect_members(
                expect_members(branch, "Node")[0], "feature threshold pass fail"
            )
            rows.append((expect_index(feature, width), expect_number(threshold), len(branches), 0.0))
            branches += below
        else:
            rows.append((LEAF, 0.0, 0, expect_number(*expect_members(branch, "double"))))
    features, thresholds, left, values = (np.array(column) for column in zip(*rows, strict=True))
    return Tree(features, thresholds, left, left + 1, values)


class ActionReader:
    """Turns an action's statements, one by one, into the steps of a program."""

    def __init__(self, cells: CellReader, reserved: Iterable[str]) -> None:
        self.cells, self.taken = cells, set(reserved)
        self.steps: list[Step] = []
        self.types: dict[str, Type] = {}
        self.symbols = set(PREDEFINED)
        self.values: dict[str, str] = {}  # the program's name for each symbol
        self.arrays: dict[str, tuple[str, ...]] = {}

    def field(self, statement: Json, field: Field, avro_name: str) -> None:
        symbol, value = self.declare(statement)
        if value != read_field(field, avro_name):
            raise PfaError(f'the action does not read "{field.column}" with the gap markers that the metadata lists')
        self.values[symbol], self.types[field.name] = field.name, field.type

    def let(self, statement: Json) -> None:
        symbol, value = self.declare(statement)
        try:
            match value:
                case {"new": _}:
                    self.arrays[symbol] = tuple(self.value(each, "number") for each in _elements(value))
                case {"model.neural.simpleLayers": _} | {"a.map": _} | {"u.softmax": _}:
                    needs, layers = self.network(value)
                    self.arrays[symbol] = self.estimate(Network(tuple(layers)), needs, len(layers[-1].biases))
                case {"u.outputs": _}:
                    self.arrays[symbol] = self.stateful(value)
                case _:
                    self.values[symbol] = self.define(claim_name(symbol, self.taken), self.expression(value))
        except (PfaError, TypeError) as error:
            raise PfaError(f'in the step "{symbol}": {error}') from error

    def output(self, name: str, value: Json) -> Type:
        match value:
            case str(symbol) | {"u.result": [str(symbol)]} if symbol in self.values:
                self.define(name, Reference(self.values[symbol]))
                if value == result(symbol, self.types[name]):
                    return self.types[name]
        raise unexpected(value, f'a step for the output "{name}"')

    def declare(self, statement: Json) -> tuple[str, Json]:
        pairs = list(expect_object(*expect_members(statement, "let")).items())
        if len(pairs) != 1 or pairs[0][0] in self.symbols:
            raise unexpected(statement, "a `let` of one new name")
        self.symbols.add(pairs[0][0])
        return pairs[0]

    def define(self, name: str, expression: Expression) -> str:
        self.types[name] = type_of(expression, self.types)
        self.steps.append(Define(name, expression))
        return name

    def estimate(self, estimator: Estimator, needs: tuple[str, ...], width: int = 1) -> tuple[str, ...]:
        gives = tuple(claim_name("estimate", self.taken) for _ in range(width))
        self.types.update(dict.fromkeys(gives, "number"))
        self.steps.append(Estimate(gives, estimator, needs))
        return gives

    def stateful(self, value: Json) -> tuple[str, ...]:
        """It is read by printing it again, so that only what mm2nn writes is taken."""
        try:
            ((name, (k, inputs, cell)),) = value["u.outputs"][0]["to"].items()
            symbol, operator = (
                inputs["u.inputs"][0],
                operator_of(name.removeprefix("u."), list(map(expect_number, k["value"]))),
            )
            if (value, self.cells.unused.pop(cell["cell"])) != advance_state(operator, symbol, cell["cell"]):
                raise ValueError
            step = Stateful(
                tuple(claim_name("history", self.taken) for _ in range(operator.width)), operator, self.array(symbol)
            )
        except (LookupError, TypeError, ValueError, AttributeError):
            raise unexpected(value, "a step of a history that has not begun") from None
        self.types.update(dict.fromkeys(step.gives, "number"))
        self.steps.append(step)
        return step.gives

    def value(self, symbol: Json, of: Type | None = None) -> str:
        name = self.values.get(expect_text(symbol))
        if name is None or of not in (None, self.types[name]):
            raise PfaError(f'"{symbol}" is not a {of or "value"} that an earlier step gives')
        return name

    def array(self, symbol: Json) -> tuple[str, ...]:
        if not self.arrays.get(expect_text(symbol)):
            raise PfaError(f'"{symbol}" is not an array of numbers that an earlier step gives')
        return self.arrays[symbol]

    def network(self, value: Json) -> tuple[tuple[str, ...], list[Layer]]:
        """Its features and its layers."""
        match value:
            case str():
                return self.array(value), []
            case {"model.neural.simpleLayers": [below, cell, between]} if len(value) == 1:
                needs, layers = self.network(below)
                width = len(layers[-1].biases if layers else needs)
                return needs, layers + self.cells.layers(cell, between, width)
            case {"a.map": [{"model.neural.simpleLayers": _} as below, last]} if len(value) == 1:
                needs, layers = self.network(below)
                return needs, with_last_activation(layers, read_activation(last))
            case {"u.softmax": [{"model.neural.simpleLayers": _} as below]} if len(value) == 1:
                needs, layers = self.network(below)
                return needs, with_last_activation(layers, "softmax")
        raise unexpected(value, "the layers of a network")

    def expression(self, value: Json, depth: int = 0) -> Expression:
        if depth > DEEPEST:
            raise PfaError(f"calls are nested more than {DEEPEST} deep")
        match value:
            case str():
                return Reference(self.value(value))
            case int() | float():
                return Constant(expect_number(value))
            case {"attr": symbol, "path": [index]} if len(value) == 2:
                names = self.array(symbol)
                return Reference(names[expect_index(index, len(names))])
            case dict() if len(value) == 1:
                return self.form(*next(iter(value.items())), depth=depth + 1)
        raise unexpected(value, "a name, a constant or a call")

    def form(self, name: str, arguments: Json, *, depth: int) -> Expression:
        match name, arguments:
            case "string", _:
                return Constant(expect_text(arguments))
            case "model.reg.linear" | "u.forest", [features, cell]:
                needs, load = self.array(features), self.cells.forest if name == "u.forest" else self.cells.linear
                return Reference(*self.estimate(load(cell, len(needs)), needs))
            case "model.svm.score", [features, cell, kind] if kind == {"fcn": "u.bell"}:
                needs = self.array(features)
                kernel, constant = self.cells.kernel(cell, len(needs))
                return call("+", Reference(*self.estimate(kernel, needs)), constant)
        function = function_name(name)
        if function is None:
            raise PfaError(f'this use of "{name}" is not supported')
        parts = [self.expression(each, depth) for each in _spread(function, expect_list(arguments))]
        types = [type_of(part, self.types) for part in parts]
        applied = Call(function, tuple(parts))
        type_of(applied, self.types)
        if pfa_name(function, types) != name or (applied.definition.pairwise and len(parts) != 2):
            raise PfaError(f"{name} cannot take ({', '.join(types)})")
        return applied


def _elements(value: Json) -> list[Json]:
    elements, of = expect_members(value, "new type")
    if of != NUMBERS:
        raise unexpected(of, "an array of doubles")
    return expect_list(elements)


def _spread(function: str, arguments: list[Json]) -> list[Json]:
    """Where PFA takes an array, the core takes its members one by one."""
    if function not in ("isIn", "likeliest"):
        return arguments
    if len(arguments) != 2:
        raise unexpected(arguments, "two arguments")
    first, last = arguments
    values = expect_list(expect_members(last, "type value")[1])
    are_numbers = last == constants(values, "number")
    if not are_numbers and last != constants(values, "text"):
        raise unexpected(last, "a list of constants")
    spread = list(map(expect_number, values)) if are_numbers else [{"string": each} for each in expect_texts(values)]
    return [*(_elements(first) if function == "likeliest" else [first]), *spread]
