"""Learned automata as an instance of their meta-model."""

from collections.abc import Sequence

from pyecore.ecore import EObject

from mm2nn.metamodels import package
from mm2nn.scoring.automaton.model import NO_LIMIT, Automaton


def emit_automata(name: str, automata: Sequence[Automaton]) -> EObject:
    model: EObject = package("automaton").AutomatonModel(name=name)
    model.automata.extend(list(map(_automaton, automata)))
    return model


def _automaton(automaton: Automaton) -> EObject:
    ecore, machine = package("automaton"), automaton.machine
    signals = [ecore.Signal(**vars(signal)) for signal in machine.signals]
    states = [
        ecore.State(
            name=machine.named(state.label),
            visits=state.visits,
            accepting=state.accepting,
            windowSeconds=state.window,
            courses=[
                ecore.Course(signal=signal, means=list(course.means), lows=list(course.lows), highs=list(course.highs))
                for signal, course in zip(signals, state.courses, strict=True)
            ],
        )
        for state in automaton.states
    ]
    transitions = [
        ecore.Transition(
            source=states[one.source],
            target=states[one.target],
            count=one.count,
            earliestSeconds=float(one.allowed[0]),
            latestSeconds=one.allowed[1] if one.allowed[1] < NO_LIMIT else None,
        )
        for one in automaton.transitions
    ]
    found: EObject = ecore.Automaton(
        name=machine.name, variables=list(machine.variables), signals=signals, states=states, transitions=transitions
    )
    return found
