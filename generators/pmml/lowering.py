"""Rewrites a program into the steps that PMML has a form for, and so that it means the same in every engine."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.formats.pmml.dialect import ROUNDINGS
from mm2nn.ir.columns import level_key
from mm2nn.ir.estimators import Network
from mm2nn.ir.expressions import (
    Call,
    Constant,
    Expression,
    Reference,
    as_level,
    call,
    claim_name,
    join_terms,
    sum_terms,
)
from mm2nn.ir.program import Define, Estimate, Field, Program, Step

DEEPEST = 32  # calls within calls; guards add to that, and XML parsers stop at 256 elements
Present: TypeAlias = frozenset[str]  # names known to hold no gap at some place in an expression
_LENIENT = {"isMissing", "if", "and", "or"}
_TRUE, _FALSE = call("equal", 0, 0), call("equal", 0, 1)


def lower_program(program: Program, examples: pd.DataFrame) -> tuple[Program, pd.DataFrame]:
    """The same program in steps that PMML has a form for, and the examples for its fields."""
    taken = set(program.names())
    by_column: dict[str, list[Field]] = {}
    for field in program.fields:
        by_column.setdefault(field.column, []).append(field)
    fields: list[Field] = []
    steps: list[Step] = []
    for first, *others in by_column.values():
        if others:
            shared, views = _share_column([first, *others], taken)
            values = examples[[first.name, *(other.name for other in others)]].astype(object)
            merged = pd.Series([next(iter(row.dropna()), None) for _, row in values.iterrows()], examples.index)
            examples = examples.assign(**{shared.name: merged.astype(float if first.kind == "number" else "category")})
            first = shared
            steps += views
        fields.append(first)
    unmarked = {field.name: _mask_markers(field, taken) for field in program.fields if field.kind == "category"}
    steps += unmarked.values()
    renamed = {name: step.name for name, step in unmarked.items()}
    for step in program.steps:
        if isinstance(step, Define):
            steps += _limit_depth(step.name, _lower_expression(step.expression, renamed), taken)
        else:
            assert isinstance(step, Estimate), "PMML has no state"
            steps += _lower_estimate(step, taken)
    return Program(tuple(fields), tuple(steps)), examples


def _mask_markers(field: Field, taken: set[str]) -> Define:
    """PMML matches a marker letter for letter, but case and outer spaces do not count in a category."""
    given = Reference(field.name)
    is_marked = call("isIn", as_level(given), *dict.fromkeys(["", *map(level_key, field.missing)]))
    return Define(claim_name(f"{field.name}.unmarked", taken), call("if", call("not", is_marked), given))


def _limit_depth(name: str, expression: Expression, taken: set[str]) -> list[Define]:
    """The definition, after one for each part that lies too deep, or that would be printed several times."""
    parts: list[Define] = []

    def cut(part: Expression, depth: int) -> Expression:
        if not isinstance(part, Call):
            return part
        if depth < DEEPEST:
            below = DEEPEST if part.function in ROUNDINGS else depth + 1
            return call(part.function, *(cut(argument, below) for argument in part.arguments))
        parts.append(Define(claim_name(f"{name}.part", taken), cut(part, 0)))
        return Reference(parts[-1].name)

    whole = Define(name, cut(expression, 0))
    return [*parts, whole]


def _share_column(fields: list[Field], taken: set[str]) -> tuple[Field, list[Define]]:
    """One field for a column that several read, and a step for each of those that applies its own markers."""
    first = fields[0]
    if any(field.kind != first.kind for field in fields):
        raise InputError(f'column "{first.column}" is read both as a number and as a category; choose one')
    markers = dict.fromkeys(marker for field in fields for marker in field.missing)
    values = {marker: _marker_value(marker, first) for marker in markers}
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


def _marker_value(marker: str, field: Field) -> str | float | None:
    if field.kind == "category":
        return marker
    number = float(pd.to_numeric(marker, errors="coerce"))
    return number if np.isfinite(number) else None


def _lower_estimate(step: Estimate, taken: set[str]) -> list[Step]:
    if not step.needs:
        return [Define(name, Constant(value)) for name, value in zip(step.gives, step.constants(), strict=True)]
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
        Define(largest.name, join_terms("max", [*map(Reference, logits)])),
        *(
            Define(power, call("exp", call("-", Reference(logit), largest)))
            for power, logit in zip(powers, logits, strict=True)
        ),
        Define(total.name, sum_terms([*map(Reference, powers)])),
        *(Define(name, call("/", Reference(power), total)) for name, power in zip(step.gives, powers, strict=True)),
    ]


def _lower_expression(expression: Expression, renamed: Mapping[str, str]) -> Expression:
    if isinstance(expression, Reference):
        return Reference(renamed.get(expression.name, expression.name))
    if isinstance(expression, Constant):
        return expression
    arguments = [_lower_expression(argument, renamed) for argument in expression.arguments]
    if expression.function == "likeliest":
        half = len(arguments) // 2
        largest = join_terms("max", arguments[:half])
        return _first([call("equal", each, largest) for each in arguments[:half]], arguments[half:])
    if expression.definition.pairwise and expression.definition.result != "truth":
        return join_terms(expression.function, arguments)
    return call(expression.function, *arguments)


def _first(conditions: list[Expression], values: list[Expression]) -> Expression:
    """The value of the first true condition. Halving keeps the nesting shallow."""
    half = len(values) // 2
    if not half:
        return call("if", conditions[0], values[0])
    early, late = _first(conditions[:half], values[:half]), _first(conditions[half:], values[half:])
    return call("if", join_terms("or", conditions[:half]), early, late)


def guard_gaps(program: Program) -> Program:
    """Puts every function that could meet a gap under an `if`.

    Given a gap, one engine's `lessThan` raises and another's answers false; both skip it in `min` and
    `concat`, and both let 1 / 0 be infinite.
    """
    rewriter = _GapGuard(program)
    for step in program.steps:
        rewriter.add(step)
    return Program(program.fields, tuple(rewriter.steps))


class _GapGuard:
    def __init__(self, program: Program) -> None:
        self.steps: list[Step] = []
        self.gappy = {field.name for field in program.fields}
        self.taken = set(program.names())
        self.parts: dict[Expression, Reference] = {}
        self.owner = ""

    def add(self, step: Step) -> None:
        if isinstance(step, Define):
            self.owner = step.name
            if self.can_be_gap(step.expression, frozenset()):
                self.gappy.add(step.name)
            step = Define(step.name, self.guard(step.expression, frozenset()))
        self.steps.append(step)

    def can_be_gap(self, expression: Expression, present: Present) -> bool:
        match expression:
            case Reference(name):
                return name in self.gappy and name not in present
            case Constant() | Call("isMissing"):
                return False
            case Call("if", (condition, then, otherwise)):
                return (
                    self.can_be_gap(condition, present)
                    or self.can_be_gap(then, present | _present_if(condition, True))
                    or self.can_be_gap(otherwise, present | _present_if(condition, False))
                )
            case Call(function, arguments):
                fails = function == "if" or _is_partial(expression)
                return fails or any(self.can_be_gap(argument, present) for argument in arguments)

    def guard(self, expression: Expression, present: Present) -> Expression:
        """A form that gives a gap where the expression does."""
        if not isinstance(expression, Call):
            return expression
        needs: list[Reference] = []
        match expression:
            case Call("isMissing", (argument,)):
                return call("isMissing", self.guard(argument, present))
            case Call("if", (condition, *branches)):
                test = self.strip_guards(condition, present, needs)
                taken = [
                    self.guard(branch, present | _present_if(condition, outcome))
                    for branch, outcome in zip(branches, (True, False), strict=False)
                ]
                return _unless_gap(needs, call("if", test, *taken))
            case Call("and" | "or"):
                return self.guard_connective(expression, present)
            case Call(function, arguments) if _is_partial(expression):
                body = call(function, *(self.strip_guards(argument, frozenset(), needs) for argument in arguments))
                result = self.hoist(_unless_gap(needs, body))
                finite = call("lessOrEqual", call("abs", result), sys.float_info.max)
                return _unless_gap([result], call("if", finite, result))
        return _unless_gap(needs, self.strip_guards(expression, present, needs))

    def strip_guards(self, expression: Expression, present: Present, needs: list[Reference]) -> Expression:
        """A form that is safe where the names that this adds to `needs` hold no gap."""
        if isinstance(expression, Call) and expression.function not in _LENIENT and not _is_partial(expression):
            return call(
                expression.function, *(self.strip_guards(each, present, needs) for each in expression.arguments)
            )
        if not self.can_be_gap(expression, present):
            return self.guard(expression, present)
        needs.append(self.hoist(self.guard(expression, frozenset())))
        return needs[-1]

    def guard_connective(self, expression: Call, present: Present) -> Expression:
        """One argument may settle `and` or `or`, whatever gaps the others have."""
        function = expression.function
        if not self.can_be_gap(expression, present):
            return join_terms(function, [self.guard(argument, present) for argument in expression.arguments])
        needs: list[Reference] = []
        terms = []
        for argument in expression.arguments:
            own: list[Reference] = []
            term = self.strip_guards(argument, frozenset(), own)
            terms.append(call("if", _any_gap(own), _TRUE if function == "and" else _FALSE, term) if own else term)
            needs += own
        answer = self.hoist(join_terms(function, terms))
        settled = call("not", answer) if function == "and" else answer
        return call("if", call("or", settled, call("not", _any_gap(needs))), answer)

    def hoist(self, expression: Expression) -> Reference:
        """A step of its own, so that a test and a use do not print the expression twice."""
        if isinstance(expression, Reference):
            return expression
        if expression not in self.parts:
            self.parts[expression] = Reference(claim_name(f"{self.owner}.part", self.taken))
            self.steps.append(Define(self.parts[expression].name, expression))
        return self.parts[expression]


def _is_partial(expression: Call) -> bool:
    match expression:
        case Call("/", (_, Constant(divisor))):
            return divisor == 0
    return expression.definition.partial


def _present_if(condition: Expression, outcome: bool) -> Present:
    match condition:
        case Call("isMissing", (Reference(name),)) if not outcome:
            return frozenset([name])
        case Call("not", (argument,)):
            return _present_if(argument, not outcome)
    return frozenset()


def _any_gap(needs: Iterable[Reference]) -> Expression:
    return join_terms("or", [call("isMissing", need) for need in dict.fromkeys(needs)])


def _unless_gap(needs: list[Reference], body: Expression) -> Expression:
    return call("if", call("not", _any_gap(needs)), body) if needs else body
