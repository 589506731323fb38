"""Rewrites expressions so that they mean the same in every engine.

Given a gap, one engine's `lessThan` raises and another's answers false; both skip it in `min` and
`concat`, and both let 1 / 0 be infinite. So every function that could meet a gap is put under an `if`.
"""

import sys
from collections.abc import Iterable
from typing import TypeAlias

from mm2nn.ir.expressions import Call, Constant, Expression, Reference, call, claim_name, joined
from mm2nn.ir.program import Define, Program, Step

Present: TypeAlias = frozenset[str]  # names known to hold no gap at some place in an expression

_LENIENT = {"isMissing", "if", "and", "or"}
_TRUE, _FALSE = call("equal", 0, 0), call("equal", 0, 1)


def with_explicit_gaps(program: Program) -> Program:
    rewriter = _Rewriter(program)
    for step in program.steps:
        rewriter.add(step)
    return Program(program.fields, tuple(rewriter.steps))


class _Rewriter:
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
            step = Define(step.name, self.guarded(step.expression, frozenset()))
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
                    or self.can_be_gap(then, present | _implied(condition, True))
                    or self.can_be_gap(otherwise, present | _implied(condition, False))
                )
            case Call(function, arguments):
                fails = function == "if" or _is_partial(expression)
                return fails or any(self.can_be_gap(argument, present) for argument in arguments)

    def guarded(self, expression: Expression, present: Present) -> Expression:
        """A form that gives a gap where the expression does."""
        if not isinstance(expression, Call):
            return expression
        needs: list[Reference] = []
        match expression:
            case Call("isMissing", (argument,)):
                return call("isMissing", self.guarded(argument, present))
            case Call("if", (condition, *branches)):
                test = self.bare(condition, present, needs)
                taken = [
                    self.guarded(branch, present | _implied(condition, outcome))
                    for branch, outcome in zip(branches, (True, False), strict=False)
                ]
                return _unless_gap(needs, call("if", test, *taken))
            case Call("and" | "or"):
                return self.connective(expression, present)
            case Call(function, arguments) if _is_partial(expression):
                body = call(function, *(self.bare(argument, frozenset(), needs) for argument in arguments))
                result = self.named(_unless_gap(needs, body))
                finite = call("lessOrEqual", call("abs", result), sys.float_info.max)
                return _unless_gap([result], call("if", finite, result))
        return _unless_gap(needs, self.bare(expression, present, needs))

    def bare(self, expression: Expression, present: Present, needs: list[Reference]) -> Expression:
        """A form that is safe where the names that this adds to `needs` hold no gap."""
        if isinstance(expression, Call) and expression.function not in _LENIENT and not _is_partial(expression):
            return call(expression.function, *(self.bare(each, present, needs) for each in expression.arguments))
        if not self.can_be_gap(expression, present):
            return self.guarded(expression, present)
        needs.append(self.named(self.guarded(expression, frozenset())))
        return needs[-1]

    def connective(self, expression: Call, present: Present) -> Expression:
        """One argument may settle `and` or `or`, whatever gaps the others have."""
        function = expression.function
        if not self.can_be_gap(expression, present):
            return joined(function, [self.guarded(argument, present) for argument in expression.arguments])
        needs: list[Reference] = []
        terms = []
        for argument in expression.arguments:
            own: list[Reference] = []
            term = self.bare(argument, frozenset(), own)
            terms.append(call("if", _any_gap(own), _TRUE if function == "and" else _FALSE, term) if own else term)
            needs += own
        answer = self.named(joined(function, terms))
        settled = call("not", answer) if function == "and" else answer
        return call("if", call("or", settled, call("not", _any_gap(needs))), answer)

    def named(self, expression: Expression) -> Reference:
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


def _implied(condition: Expression, outcome: bool) -> Present:
    match condition:
        case Call("isMissing", (Reference(name),)) if not outcome:
            return frozenset([name])
        case Call("not", (argument,)):
            return _implied(argument, not outcome)
    return frozenset()


def _any_gap(needs: Iterable[Reference]) -> Expression:
    return joined("or", [call("isMissing", need) for need in dict.fromkeys(needs)])


def _unless_gap(needs: list[Reference], body: Expression) -> Expression:
    return call("if", call("not", _any_gap(needs)), body) if needs else body
