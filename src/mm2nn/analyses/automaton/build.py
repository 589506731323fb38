"""Learns the automata of a job, and gathers the files, among them the automata as an Ecore model."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from mm2nn import metamodels
from mm2nn.analyses.automaton.job import AutomatonJob
from mm2nn.analyses.automaton.report import figures as charts
from mm2nn.analyses.automaton.report.figures import draw_automaton
from mm2nn.analyses.automaton.report.summarize import summarize
from mm2nn.analyses.automaton.report.verdict import write_verdict
from mm2nn.analyses.automaton.runtime.model import FILE, NO_LIMIT, Automata, Automaton, Machine, State
from mm2nn.analyses.automaton.train.validation import learn_automata
from mm2nn.common.serialization import dumps
from mm2nn.common.text import counted
from mm2nn.metamodels import automaton as hta
from mm2nn.reporting.rendering import render
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.scoring.input_spec import InputSpec

DRIFTS_DRAWN = 6

progress = logging.getLogger(__name__)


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


def build_result(job: AutomatonJob) -> Result:
    """Learns and tests the job's automata, and makes their files and report."""
    progress.info("%s: learning from %s", job.folder, counted(len(job.dataset.table), "row"))
    names = [
        name for machine, _ in job.machines for name in (*machine.variables, *(one.name for one in machine.signals))
    ]
    recipe, learned = InputSpec.of(job.dataset.query, names), learn_automata(job, slice(None))
    automata, (summary, drifting) = [automaton for automaton, _ in learned], summarize(job, learned, recipe)
    files: dict[str, Content] = {
        FILE: dumps(Automata(recipe, tuple(automata))),
        "automaton.txt": render("automaton_states.txt", summary=summary).encode(),
        "automaton.xmi": partial(metamodels.save, emit_automata(job.folder, automata)),
    }
    drawn = {f"state {one.state}: {one.quantity}": one.values for one in drifting[:DRIFTS_DRAWN]}
    figures = {"graphs": list(map(draw_automaton, automata)), "drifts": drawn and charts.draw_trends(drawn)}
    return make_result(summary, write_verdict(summary), files, figures=figures)
