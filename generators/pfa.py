"""Prints a Predictor as PFA. The metadata holds only what PFA has no place for: the user's names, units and markers."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib.metadata import version

from mm2nn.formats.pfa.dialect import (
    NUMBERS,
    PREDEFINED,
    Json,
    advance_state,
    cell_type,
    constants,
    needed_functions,
    nullable,
    pfa_name,
    read_field,
    record,
    result,
)
from mm2nn.ir.estimators import LEAF, Estimator, Forest, Kernel, Layer, Linear, Network, Tree
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, claim_name, type_of
from mm2nn.ir.functions import Type
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Define, Estimate, Program, Stateful

DEEPEST = 24  # a deeper call gets a `let` of its own, because engines compile by recursion
LATIN = {"ß": "ss", "æ": "ae", "ø": "oe", "œ": "oe", "þ": "th", "ð": "d", "đ": "d", "ħ": "h", "ı": "i", "ł": "l"}


def claim_identifier(name: str, taken: set[str]) -> str:
    """The nearest free name of ASCII letters, digits and underscores."""
    unaccented = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    word = re.sub(r"\W+", "_", "".join(map(_in_ascii, unaccented)), flags=re.ASCII).strip("_")
    return claim_name(word if word[:1].isalpha() else f"x{word}", taken)


def _in_ascii(letter: str) -> str:
    """A Latin or Greek letter that is more than a plain one with an accent. Any other stays."""
    greek = re.fullmatch(r"GREEK \w+ LETTER (?:FINAL )?(\w+)", unicodedata.name(letter, ""))
    spelled = greek[1].lower().replace("lamda", "lambda") if greek else LATIN.get(letter.lower(), letter)
    return spelled.title() if letter.isupper() else spelled


def avro_names(names: Iterable[str]) -> dict[str, str]:
    """For the fields of one record. A name that is legal already stays as it is."""
    wanted = list(names)
    kept = {name for name in wanted if name.isascii() and name.isidentifier()}
    taken = set(kept)
    return {name: name if name in kept else claim_identifier(name, taken) for name in wanted}


class CellWriter:
    """Prints a call into PFA's model library for each estimator, and keeps its weights in cells."""

    def __init__(self) -> None:
        self.cells: dict[str, Json] = {}
        self.kinds: set[str] = set()

    def call(self, estimator: Estimator, features: str) -> Json:
        """A network gives an array, and the others a number."""
        match estimator:
            case Network(layers):
                return self.network(layers, features)
            case Linear(weights, intercept):
                regression = self.cell("Regression", {"coeff": weights.tolist(), "const": float(intercept)})
                return {"model.reg.linear": [features, regression]}
            case Forest(trees):
                return {"u.forest": [features, self.cell("Node", list(map(_tree, trees)), "trees")]}
            case Kernel(centres, weights):
                pairs = zip(centres.tolist(), weights.tolist(), strict=True)
                vectors = [{"supVec": centre, "coeff": weight} for centre, weight in pairs]
                machine = self.cell("Machine", {"const": 0.0, "posClass": vectors, "negClass": []})
                return {"model.svm.score": [features, machine, {"fcn": "u.bell"}]}

    def network(self, layers: Sequence[Layer], values: Json) -> Json:
        """`simpleLayers` has one activation and leaves its last layer linear, so mixed layers take several calls."""
        while layers:
            first = layers[0].activation
            ends = (at for at, layer in enumerate(layers, 1) if layer.activation != first or first == "softmax")
            count = next(ends, len(layers))
            run, layers = layers[:count], layers[count:]
            content = [{"weights": layer.weights.T.tolist(), "bias": layer.biases.tolist()} for layer in run]
            between = {"fcn": f"u.{first if count > 1 else 'identity'}"}
            values = {"model.neural.simpleLayers": [values, self.cell("Layer", content, "layers"), between]}
            if run[-1].activation == "softmax":
                values = {"u.softmax": [values]}
            elif run[-1].activation != "identity":
                values = {"a.map": [values, {"fcn": f"u.{run[-1].activation}"}]}
        return values

    def cell(self, kind: str, content: Json, word: str = "") -> Json:
        name = f"{word or kind.lower()}_{len(self.cells) + 1}"
        self.cells[name] = {"type": cell_type(kind, first=kind not in self.kinds), "init": content}
        self.kinds.add(kind)
        return {"cell": name}


def _tree(tree: Tree) -> Json:
    feature, threshold, value = tree.feature.tolist(), tree.threshold.tolist(), tree.value.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()

    def branch(at: int) -> Json:
        return {"double": value[at]} if feature[at] == LEAF else {"Node": node(at)}

    def node(at: int) -> Json:
        return {"feature": feature[at], "threshold": threshold[at], "pass": branch(left[at]), "fail": branch(right[at])}

    if feature[0] == LEAF:  # a walk must start at a split
        return {"feature": 0, "threshold": 0.0, "pass": branch(0), "fail": branch(0)}
    return node(0)


class ActionWriter:
    """Prints a program as an action: a `let` for each field and each step."""

    def __init__(self, program: Program) -> None:
        self.code: list[Json] = []
        self.models = CellWriter()
        self.taken = set(PREDEFINED)
        self.symbols: dict[str, str] = {}
        self.types = program.types()
        self.feature_arrays: dict[tuple[str, ...], str] = {}
        self.inputs = avro_names(field.name for field in program.fields)
        for field in program.fields:
            self.symbols[field.name] = self.let(field.name, read_field(field, self.inputs[field.name]))
        for step in program.steps:
            if isinstance(step, Define):
                self.symbols[step.name] = self.let(step.name, self.print_expression(step.expression))
            else:
                values = self.print_estimates(step) if isinstance(step, Estimate) else self.print_stateful(step)
                for name, value in zip(step.gives, values, strict=True):
                    self.symbols[name] = self.let(name, value)

    def let(self, name: str, value: Json) -> str:
        symbol = claim_identifier(name, self.taken)
        self.code.append({"let": {symbol: value}})
        return symbol

    def print_estimates(self, step: Estimate) -> list[Json]:
        if not step.needs:
            return step.constants()
        value = self.models.call(step.estimator, self.array_of(step.needs))
        if not isinstance(step.estimator, Network):
            return [value]
        neurons = self.let("neurons", value)
        return [{"attr": neurons, "path": [place]} for place in range(len(step.gives))]

    def print_stateful(self, step: Stateful) -> list[Json]:
        cell = f"state_{len(self.models.cells) + 1}"
        value, self.models.cells[cell] = advance_state(step.operator, self.array_of(step.needs), cell)
        outputs = self.let("history", value)
        return [{"attr": outputs, "path": [place]} for place in range(len(step.gives))]

    def array_of(self, names: tuple[str, ...]) -> str:
        if names not in self.feature_arrays:
            self.feature_arrays[names] = self.let(
                "features", {"new": [self.symbols[one] for one in names], "type": NUMBERS}
            )
        return self.feature_arrays[names]

    def print_expression(self, expression: Expression, depth: int = 0) -> Json:
        match expression:
            case Reference(name):
                return self.symbols[name]
            case Constant(value):
                return {"string": value} if isinstance(value, str) else float(value)
            case Call() if depth > DEEPEST:
                return self.let("part", self.print_expression(expression))
            case Call(_, (only,)) if expression.definition.pairwise:
                return self.print_expression(only, depth)
            case Call(function, arguments) if expression.definition.pairwise and len(arguments) > 2:
                half = len(arguments) // 2
                halves = call(function, *arguments[:half]), call(function, *arguments[half:])
                return self.print_expression(call(function, *halves), depth)
            case Call(function, arguments):
                types = [type_of(argument, self.types) for argument in arguments]
                return {pfa_name(function, types): self.arguments(expression, types[-1], depth + 1)}

    def arguments(self, expression: Call, last: Type, depth: int) -> list[Json]:
        varying = expression.definition.variables(len(expression.arguments))
        parts = [self.print_expression(argument, depth) for argument in expression.arguments[:varying]]
        listed = [each.value for each in expression.arguments[varying:] if isinstance(each, Constant)]
        if expression.function == "likeliest":
            parts = [{"new": parts, "type": NUMBERS}]
        return [*parts, constants(listed, last)] if listed else parts


def render(predictor: Predictor) -> bytes:
    """The predictor as a PFA file."""
    fields, metric = predictor.program.fields, predictor.metric
    action, outputs = ActionWriter(predictor.program), avro_names(predictor.outputs)
    results = {avro: result(action.symbols[name], action.types[name]) for name, avro in outputs.items()}
    code = [*action.code, {"new": results, "type": "Output"}]
    facts = {
        "metric": asdict(metric),
        "fields": list(map(asdict, fields)),
        "outputs": predictor.outputs,
        "reading": dict(sorted(predictor.reading.items())),
    }
    document = {
        "name": claim_identifier(metric.name, set()),
        "method": "map",
        "metadata": {"application": f"mm2nn {version('mm2nn')}"} | {key: _compact(each) for key, each in facts.items()},
        "input": record("Input", **{avro: nullable(action.types[name]) for name, avro in action.inputs.items()}),
        "output": record("Output", **{avro: nullable(action.types[name]) for name, avro in outputs.items()}),
        "action": code,
        "fcns": needed_functions(code),
        "cells": action.models.cells,
    }
    return f"{_lay_out(document)}\n".encode()


def _lay_out(value: Json, indent: str = "") -> str:
    """A line for each step, function and cell."""
    if len(indent) > 2 or not value or isinstance(value, str):
        return _compact(value)
    inner = indent + "  "
    if isinstance(value, dict):
        brackets, lines = "{}", [f"{_compact(key)}: {_lay_out(each, inner)}" for key, each in value.items()]
    else:
        brackets, lines = "[]", [_lay_out(each, inner) for each in value]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"


def _compact(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)
