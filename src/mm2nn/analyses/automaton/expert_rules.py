"""What the model file says is normal, laid over what was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Label, Machine, Span, State, Transition
from mm2nn.ir.expressions import Expression

S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class ExpertRule:
    """One line of the model that declares a state, a transition, a time or a signal's range normal."""

    kind: Literal["accepting", "state", "transition", "time", "signal", "reach"]
    conditions: tuple[Expression, ...]  # on the state; for a transition, on its source and its target
    span: Span = (0.0, NO_LIMIT)
    signal: str = ""


def declared_times(machine: Machine, label: Label, rules: Sequence[ExpertRule]) -> Span:
    """The times that the rules call normal in a state; an empty span if they say nothing."""
    return _widen((NO_LIMIT, -NO_LIMIT), _about(machine, label, rules, "accepting", "time"))


def apply_expert_rules(automaton: Automaton, rules: Sequence[ExpertRule]) -> Automaton:
    """The automaton, with the limits that the rules state in place of the learned ones."""
    machine = automaton.machine
    timed = {state.label: _about(machine, state.label, rules, "accepting", "time") for state in automaton.states}
    labels = [state.label for state in automaton.places]

    def overlay(state: S) -> S:
        def widened(span: Span, kind: str, signal: str) -> Span:
            return _widen(span, _about(machine, state.label, [one for one in rules if one.signal == signal], kind))

        said, names = timed[state.label], (one.name for one in machine.signals)
        courses = (
            replace(one, allowed=widened(one.allowed, "signal", name), reach=widened(one.reach, "reach", name))
            for name, one in zip(names, state.courses, strict=True)
        )
        accepting, longest = any(rule.kind == "accepting" for rule in said), _widen((0, state.longest), said)[1]
        return replace(state, accepting=accepting, longest=longest, courses=tuple(courses))

    def loosen(ways: Sequence[Transition]) -> tuple[Transition, ...]:
        return tuple(replace(one, allowed=_widen(one.allowed, timed[labels[one.source]])) for one in ways)

    return Automaton(
        machine,
        tuple(map(overlay, automaton.states)),
        loosen(automaton.transitions),
        tuple(rule.conditions for rule in rules if rule.kind in ("state", "transition")),
        tuple(map(overlay, automaton.moves)),
        loosen(automaton.move_transitions),
    )


def _about(machine: Machine, label: Label, rules: Sequence[ExpertRule], *kinds: str) -> list[ExpertRule]:
    return [rule for rule in rules if rule.kind in kinds and machine.meets(label, rule.conditions[0])]


def _widen(span: Span, said: Sequence[ExpertRule]) -> Span:
    return min([span[0], *(rule.span[0] for rule in said)]), max([span[1], *(rule.span[1] for rule in said)])
