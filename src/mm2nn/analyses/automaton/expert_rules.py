"""What the model file says is normal, laid over what was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Span, State
from mm2nn.ir.expressions import Expression


@dataclass(frozen=True)
class ExpertRule:
    """One line of the model that declares a state, a transition, a time or a signal's range normal."""

    kind: Literal["accepting", "state", "transition", "time", "signal"]
    conditions: tuple[Expression, ...]  # on the state; for a transition, on its source and its target
    span: Span = (0.0, NO_LIMIT)
    signal: str = ""


def apply_expert_rules(automaton: Automaton, words: Sequence[ExpertRule]) -> Automaton:
    """The automaton, with the limits that the rules state in place of the learned ones."""
    machine = automaton.machine

    def about(state: State, *kinds: str) -> list[ExpertRule]:
        return [word for word in words if word.kind in kinds and machine.meets(state.label, word.conditions[0])]

    def widened(span: Span, said: Sequence[ExpertRule]) -> Span:
        return min([span[0], *(word.span[0] for word in said)]), max([span[1], *(word.span[1] for word in said)])

    def overlaid(state: State, said: Sequence[ExpertRule]) -> State:
        bands = about(state, "signal")
        courses = (
            replace(course, allowed=widened(course.allowed, [word for word in bands if word.signal == own.name]))
            for own, course in zip(machine.signals, state.courses, strict=True)
        )
        accepting, longest = any(word.kind == "accepting" for word in said), widened((0, state.longest), said)[1]
        return replace(state, accepting=accepting, longest=longest, courses=tuple(courses))

    timed = [about(state, "accepting", "time") for state in automaton.states]
    states = map(overlaid, automaton.states, timed)
    transitions = (replace(one, allowed=widened(one.allowed, timed[one.source])) for one in automaton.transitions)
    allowed = (word.conditions for word in words if word.kind in ("state", "transition"))
    return Automaton(machine, tuple(states), tuple(transitions), tuple(allowed))
