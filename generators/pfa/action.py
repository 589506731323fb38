"""The action: a `let` for each field and each step."""

import numpy as np

from mm2nn.formats.pfa.dialect import NUMBERS, PREDEFINED, Json, constants, intake
from mm2nn.formats.pfa.library import spelling
from mm2nn.generators.pfa.models import Models
from mm2nn.generators.pfa.names import avro_names, legal
from mm2nn.ir.estimators import Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.program import Define, Estimate, Program

DEEPEST = 24  # a deeper call gets a `let` of its own, because engines compile by recursion


class Action:
    def __init__(self, program: Program) -> None:
        self.code: list[Json] = []
        self.models = Models()
        self.taken = set(PREDEFINED)
        self.symbols: dict[str, str] = {}
        self.types = program.types()
        self.feature_arrays: dict[tuple[str, ...], str] = {}
        self.inputs = avro_names(field.name for field in program.fields)
        for field in program.fields:
            self.symbols[field.name] = self.let(field.name, intake(field, self.inputs[field.name]))
        for step in program.steps:
            if isinstance(step, Define):
                self.symbols[step.name] = self.let(step.name, self.printed(step.expression))
            else:
                for name, value in zip(step.gives, self.estimates(step), strict=True):
                    self.symbols[name] = self.let(name, value)

    def let(self, name: str, value: Json) -> str:
        symbol = legal(name, self.taken)
        self.code.append({"let": {symbol: value}})
        return symbol

    def estimates(self, step: Estimate) -> list[Json]:
        if not step.needs:
            return [np.asarray(value).item() for value in step.run({}, 1)]
        if step.needs not in self.feature_arrays:
            features = {"new": [self.symbols[name] for name in step.needs], "type": NUMBERS}
            self.feature_arrays[step.needs] = self.let("features", features)
        value = self.models.call(step.estimator, self.feature_arrays[step.needs])
        if not isinstance(step.estimator, Network):
            return [value]
        neurons = self.let("neurons", value)
        return [{"attr": neurons, "path": [place]} for place in range(len(step.gives))]

    def printed(self, expression: Expression, depth: int = 0) -> Json:
        match expression:
            case Reference(name):
                return self.symbols[name]
            case Constant(value):
                return {"string": value} if isinstance(value, str) else float(value)
            case Call() if depth > DEEPEST:
                return self.let("part", self.printed(expression))
            case Call(_, (only,)) if expression.definition.pairwise:
                return self.printed(only, depth)
            case Call(function, arguments) if expression.definition.pairwise and len(arguments) > 2:
                half = len(arguments) // 2
                halves = call(function, *arguments[:half]), call(function, *arguments[half:])
                return self.printed(call(function, *halves), depth)
            case Call(function, arguments):
                types = [type_of(argument, self.types) for argument in arguments]
                return {spelling(function, types): self.arguments(expression, types[-1], depth + 1)}

    def arguments(self, expression: Call, last: Type, depth: int) -> list[Json]:
        varying = expression.definition.variables(len(expression.arguments))
        parts = [self.printed(argument, depth) for argument in expression.arguments[:varying]]
        listed = [each.value for each in expression.arguments[varying:] if isinstance(each, Constant)]
        if expression.function == "likeliest":
            parts = [{"new": parts, "type": NUMBERS}]
        return [*parts, constants(listed, last)] if listed else parts
