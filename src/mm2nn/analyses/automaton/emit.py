"""Learned automata as an Ecore model."""

from collections.abc import Sequence
from typing import Any

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Machine, State
from mm2nn.metamodels import automaton as hta


def emit_automata(name: str, automata: Sequence[Automaton]) -> hta.AutomatonModel:
    """The automata as a model of automaton.ecore."""
    return hta.AutomatonModel(name=name, automata=list(map(_emit_automaton, automata)))


def _emit_automaton(automaton: Automaton) -> hta.Automaton:
    machine = automaton.machine
    signals = [hta.Signal(**vars(signal)) for signal in machine.signals]
    states = [hta.State(**_state_features(machine, state, signals)) for state in automaton.states]
    places = list(states)
    for move in automaton.moves:
        places.append(
            emitted := hta.Move(
                **_state_features(machine, move, signals),
                back=move.clue.back,
                after=[states[place] for place in move.clue.states],
                earliestSeconds=move.clue.lasted[0],
                latestSeconds=move.clue.lasted[1] if move.clue.lasted[1] < NO_LIMIT else None,
            )
        )
        places[move.parent].moves.append(emitted)
    transitions = [
        hta.Transition(
            source=places[one.source],
            target=states[one.target],
            count=one.count,
            earliestSeconds=float(one.allowed[0]),
            latestSeconds=one.allowed[1] if one.allowed[1] < NO_LIMIT else None,
        )
        for one in (*automaton.transitions, *automaton.move_transitions)
    ]
    return hta.Automaton(
        name=machine.name, variables=list(machine.variables), signals=signals, states=states, transitions=transitions
    )


def _state_features(machine: Machine, state: State, signals: Sequence[hta.Signal]) -> dict[str, Any]:
    courses = [
        hta.Course(signal=signal, means=list(course.means), lows=list(course.lows), highs=list(course.highs))
        for signal, course in zip(signals, state.courses, strict=True)
    ]
    facts = {"visits": state.visits, "accepting": state.accepting, "windowSeconds": state.window}
    return {"name": machine.named(state.label), "courses": courses, **facts}
