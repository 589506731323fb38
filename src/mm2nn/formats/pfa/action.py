"""The action's `let`s, as the steps of a program."""

from collections.abc import Iterable

from mm2nn.formats.pfa.cells import Cells, activated, activation
from mm2nn.formats.pfa.dialect import NUMBERS, PREDEFINED, Json, constants, intake, result
from mm2nn.formats.pfa.library import meaning, spelling
from mm2nn.formats.pfa.values import Refusal, listed, members, named, number, place, text, texts, unexpected
from mm2nn.ir.estimators import Estimator, Layer, Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, claim_name, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.program import Define, Estimate, Field, Step

DEEPEST = 100  # calls within calls


class Action:
    def __init__(self, cells: Cells, reserved: Iterable[str]) -> None:
        self.cells, self.taken = cells, set(reserved)
        self.steps: list[Step] = []
        self.types: dict[str, Type] = {}
        self.symbols = set(PREDEFINED)
        self.values: dict[str, str] = {}  # the program's name for each symbol
        self.arrays: dict[str, tuple[str, ...]] = {}

    def field(self, statement: Json, field: Field, avro_name: str) -> None:
        symbol, value = self.declared(statement)
        if value != intake(field, avro_name):
            raise Refusal(f'the action does not read "{field.column}" with the gap markers that the metadata lists')
        self.values[symbol], self.types[field.name] = field.name, field.type

    def let(self, statement: Json) -> None:
        symbol, value = self.declared(statement)
        try:
            match value:
                case {"new": _}:
                    self.arrays[symbol] = tuple(self.value(each, "number") for each in _elements(value))
                case {"model.neural.simpleLayers": _} | {"a.map": _} | {"u.softmax": _}:
                    needs, layers = self.network(value)
                    self.arrays[symbol] = self.estimate(Network(tuple(layers)), needs, len(layers[-1].biases))
                case _:
                    self.values[symbol] = self.define(claim_name(symbol, self.taken), self.expression(value))
        except (Refusal, TypeError) as error:
            raise Refusal(f'in the step "{symbol}": {error}') from error

    def output(self, name: str, value: Json) -> Type:
        match value:
            case str(symbol) | {"u.result": [str(symbol)]} if symbol in self.values:
                self.define(name, Reference(self.values[symbol]))
                if value == result(symbol, self.types[name]):
                    return self.types[name]
        raise unexpected(value, f'a step for the output "{name}"')

    def declared(self, statement: Json) -> tuple[str, Json]:
        pairs = list(named(*members(statement, "let")).items())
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

    def value(self, symbol: Json, of: Type | None = None) -> str:
        name = self.values.get(text(symbol))
        if name is None or of not in (None, self.types[name]):
            raise Refusal(f'"{symbol}" is not a {of or "value"} that an earlier step gives')
        return name

    def array(self, symbol: Json) -> tuple[str, ...]:
        if not self.arrays.get(text(symbol)):
            raise Refusal(f'"{symbol}" is not an array of numbers that an earlier step gives')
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
                return needs, activated(layers, activation(last))
            case {"u.softmax": [{"model.neural.simpleLayers": _} as below]} if len(value) == 1:
                needs, layers = self.network(below)
                return needs, activated(layers, "softmax")
        raise unexpected(value, "the layers of a network")

    def expression(self, value: Json, depth: int = 0) -> Expression:
        if depth > DEEPEST:
            raise Refusal(f"calls are nested more than {DEEPEST} deep")
        match value:
            case str():
                return Reference(self.value(value))
            case int() | float():
                return Constant(number(value))
            case {"attr": symbol, "path": [index]} if len(value) == 2:
                names = self.array(symbol)
                return Reference(names[place(index, len(names))])
            case dict() if len(value) == 1:
                return self.form(*next(iter(value.items())), depth=depth + 1)
        raise unexpected(value, "a name, a constant or a call")

    def form(self, name: str, arguments: Json, *, depth: int) -> Expression:
        match name, arguments:
            case "string", _:
                return Constant(text(arguments))
            case "model.reg.linear" | "u.forest", [features, cell]:
                needs, load = self.array(features), self.cells.forest if name == "u.forest" else self.cells.linear
                return Reference(*self.estimate(load(cell, len(needs)), needs))
            case "model.svm.score", [features, cell, kind] if kind == {"fcn": "u.bell"}:
                needs = self.array(features)
                kernel, constant = self.cells.kernel(cell, len(needs))
                return call("+", Reference(*self.estimate(kernel, needs)), constant)
        function = meaning(name)
        if function is None:
            raise Refusal(f'this use of "{name}" is not supported')
        parts = [self.expression(each, depth) for each in _spread(function, listed(arguments))]
        types = [type_of(part, self.types) for part in parts]
        applied = Call(function, tuple(parts))
        type_of(applied, self.types)
        if spelling(function, types) != name or (applied.definition.pairwise and len(parts) != 2):
            raise Refusal(f"{name} cannot take ({', '.join(types)})")
        return applied


def _elements(value: Json) -> list[Json]:
    elements, of = members(value, "new type")
    if of != NUMBERS:
        raise unexpected(of, "an array of doubles")
    return listed(elements)


def _spread(function: str, arguments: list[Json]) -> list[Json]:
    """Where PFA takes an array, the core takes its members one by one."""
    if function not in ("isIn", "likeliest"):
        return arguments
    if len(arguments) != 2:
        raise unexpected(arguments, "two arguments")
    first, last = arguments
    values = listed(members(last, "type value")[1])
    are_numbers = last == constants(values, "number")
    if not are_numbers and last != constants(values, "text"):
        raise unexpected(last, "a list of constants")
    spread = list(map(number, values)) if are_numbers else [{"string": each} for each in texts(values)]
    return [*(_elements(first) if function == "likeliest" else [first]), *spread]
