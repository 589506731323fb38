"""Rewrites a program into the steps that PMML has a form for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.ir.columns import level_key
from mm2nn.ir.estimators import Network
from mm2nn.ir.expressions import Call, Constant, Expression, Reference, as_level, call, claim_name, joined, summed
from mm2nn.ir.program import Define, Estimate, Field, Program, Step

DEEPEST = 32  # calls within calls; guards add to that, and XML parsers stop at 256 elements


def lowered(program: Program, examples: pd.DataFrame) -> tuple[Program, pd.DataFrame]:
    """The same program, and the examples for its fields."""
    taken = set(program.names())
    by_column: dict[str, list[Field]] = {}
    for field in program.fields:
        by_column.setdefault(field.column, []).append(field)
    fields: list[Field] = []
    steps: list[Step] = []
    for first, *others in by_column.values():
        if others:
            shared, views = _shared([first, *others], taken)
            values = examples[[first.name, *(other.name for other in others)]].astype(object)
            merged = pd.Series([next(iter(row.dropna()), None) for _, row in values.iterrows()], examples.index)
            examples = examples.assign(**{shared.name: merged.astype(float if first.kind == "number" else "category")})
            first = shared
            steps += views
        fields.append(first)
    unmarked = {field.name: _unmarked(field, taken) for field in program.fields if field.kind == "category"}
    steps += unmarked.values()
    renamed = {name: step.name for name, step in unmarked.items()}
    for step in program.steps:
        if isinstance(step, Define):
            steps += _shallow(step.name, _plain(step.expression, renamed), taken)
        else:
            steps += _estimate(step, taken)
    return Program(tuple(fields), tuple(steps)), examples


def _unmarked(field: Field, taken: set[str]) -> Define:
    """PMML matches a marker letter for letter, but case and outer spaces do not count in a category."""
    given = Reference(field.name)
    is_marked = call("isIn", as_level(given), *dict.fromkeys(["", *map(level_key, field.missing)]))
    return Define(claim_name(f"{field.name}.unmarked", taken), call("if", call("not", is_marked), given))


def _shallow(name: str, expression: Expression, taken: set[str]) -> list[Define]:
    """The definition, after one for each part that lies too deep."""
    parts: list[Define] = []

    def cut(part: Expression, depth: int) -> Expression:
        if not isinstance(part, Call):
            return part
        if depth < DEEPEST:
            return call(part.function, *(cut(argument, depth + 1) for argument in part.arguments))
        parts.append(Define(claim_name(f"{name}.part", taken), cut(part, 0)))
        return Reference(parts[-1].name)

    whole = Define(name, cut(expression, 0))
    return [*parts, whole]


def _shared(fields: list[Field], taken: set[str]) -> tuple[Field, list[Define]]:
    """One field for a column that several read, and a step for each of those that applies its own markers."""
    first = fields[0]
    if any(field.kind != first.kind for field in fields):
        raise InputError(f'column "{first.column}" is read both as a number and as a category; choose one')
    markers = dict.fromkeys(marker for field in fields for marker in field.missing)
    values = {marker: _marked_value(marker, first) for marker in markers}
    common = tuple(each for each in markers if values[each] is None or all(each in field.missing for field in fields))
    own = [
        [value for each in field.missing if each not in common and (value := values[each]) is not None]
        for field in fields
    ]
    shared = replace(first, name=claim_name(first.name, taken) if own[0] else first.name, missing=common)
    shared = replace(shared, optional=all(field.optional for field in fields))
    column = Reference(shared.name)
    return shared, [
        Define(field.name, call("if", call("not", call("isIn", column, *marked)), column) if marked else column)
        for field, marked in zip(fields, own, strict=True)
        if field.name != shared.name
    ]


def _marked_value(marker: str, field: Field) -> str | float | None:
    if field.kind == "category":
        return marker
    number = float(pd.to_numeric(marker, errors="coerce"))
    return number if np.isfinite(number) else None


def _estimate(step: Estimate, taken: set[str]) -> list[Step]:
    if not step.needs:
        constants = step.run({}, 1)
        return [
            Define(name, Constant(np.asarray(value).item())) for name, value in zip(step.gives, constants, strict=True)
        ]
    if isinstance(step.estimator, Network) and step.estimator.layers[-1].activation == "softmax":
        return _softmax(step, step.estimator, taken)
    return [step]


def _softmax(step: Estimate, network: Network, taken: set[str]) -> list[Step]:
    """Engines overflow on large logits, so the largest is taken off first."""
    logits = tuple(claim_name(f"{name}.logit", taken) for name in step.gives)
    powers = tuple(claim_name(f"{name}.power", taken) for name in step.gives)
    largest, total = (Reference(claim_name(f"{step.gives[0]}.{role}", taken)) for role in ("largest", "total"))
    layers = (*network.layers[:-1], replace(network.layers[-1], activation="identity"))
    return [
        Estimate(logits, Network(layers), step.needs),
        Define(largest.name, joined("max", [*map(Reference, logits)])),
        *(
            Define(power, call("exp", call("-", Reference(logit), largest)))
            for power, logit in zip(powers, logits, strict=True)
        ),
        Define(total.name, summed([*map(Reference, powers)])),
        *(Define(name, call("/", Reference(power), total)) for name, power in zip(step.gives, powers, strict=True)),
    ]


def _plain(expression: Expression, renamed: Mapping[str, str]) -> Expression:
    if isinstance(expression, Reference):
        return Reference(renamed.get(expression.name, expression.name))
    if isinstance(expression, Constant):
        return expression
    arguments = [_plain(argument, renamed) for argument in expression.arguments]
    if expression.function == "likeliest":
        half = len(arguments) // 2
        largest = joined("max", arguments[:half])
        return _first([call("equal", each, largest) for each in arguments[:half]], arguments[half:])
    if expression.definition.pairwise and expression.definition.result != "truth":
        return joined(expression.function, arguments)
    return call(expression.function, *arguments)


def _first(conditions: list[Expression], values: list[Expression]) -> Expression:
    """The value of the first true condition. Halving keeps the nesting shallow."""
    half = len(values) // 2
    if not half:
        return call("if", conditions[0], values[0])
    early, late = _first(conditions[:half], values[:half]), _first(conditions[half:], values[half:])
    return call("if", joined("or", conditions[:half]), early, late)
