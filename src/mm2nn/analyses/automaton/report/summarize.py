"""Works out the summary of an automaton."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mm2nn.analyses.automaton.job import AutomatonJob
from mm2nn.analyses.automaton.report.sensitivity import Margins, smallest_fault
from mm2nn.analyses.automaton.report.statistics import TIME, Drift, find_drifts, measure_products, measure_visits
from mm2nn.analyses.automaton.runtime.messages import around
from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton
from mm2nn.analyses.automaton.summary import (
    AlarmScores,
    AutomatonFacts,
    AutomatonSummary,
    DriftFacts,
    MoveFacts,
    Sampling,
    StateFacts,
    StopFacts,
    TransitionFacts,
)
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.analyses.automaton.train.modules import propose_modules
from mm2nn.analyses.automaton.train.validation import validate_on_later_rows
from mm2nn.results.result import provenance
from mm2nn.scoring.input_spec import InputSpec

LISTED = 20
VARIABLE = 0.25  # spread of a state's time, over its mean


def summarize(
    job: AutomatonJob, learned: Sequence[tuple[Automaton, Log]], recipe: InputSpec
) -> tuple[AutomatonSummary, list[Drift]]:
    """Tests the automata and sums them up. Also returns the values behind each drift, the greatest first."""
    automata, drifting = [], list[Drift]()
    margins = [Margins.of(automaton, log) for automaton, log in learned]
    for (automaton, log), own in zip(learned, margins, strict=True):
        visits = measure_visits(automaton.machine, log)
        drifting += find_drifts(automaton, log, visits)
        automata.append(_describe_automaton(job, own, log, visits))
    drifting.sort(key=lambda drift: -abs(drift.change))
    findings, tested, seconds = validate_on_later_rows(job, recipe, learned)
    return AutomatonSummary(
        **provenance("automaton", job.folder, job.seed, job.digest, job.dataset),
        automata=automata,
        validation=AlarmScores(
            transitions=tested,
            findings=Counter(found.kind for found in findings),
            examples=[{"time": one.time, "message": one.message, "remedy": one.remedy} for one in findings[:LISTED]],
            false_alarm_rate=len(findings) / tested if tested else None,
            false_alarms_per_hour=3600 * len(findings) / seconds if tested and seconds > 0 else None,
        ),
        stops=sorted((stop for one in learned for stop in _describe_stops(*one)), key=lambda stop: -stop.seconds),
        smallest_fault=smallest_fault(margins),
        drifts=[DriftFacts(state=one.state, quantity=one.quantity, change=one.change) for one in drifting],
    ), drifting


def _describe_stops(automaton: Automaton, log: Log) -> Iterator[StopFacts]:
    for visit in np.flatnonzero(log.stopped).tolist():
        machine, state, seconds = automaton.machine, automaton.states[log.state[visit]], log.duration[visit]
        yield StopFacts(
            equipment=machine.name,
            state=machine.named(state.label),
            time=log.began(visit),
            seconds=round(seconds, 6),
            typical=state.typical,
            visits=state.visits,
            remedy=f"allow {machine.written(state.label)} for {around(state.typical, seconds)} s",
        )


def _describe_automaton(job: AutomatonJob, margins: Margins, log: Log, visits: pd.DataFrame) -> AutomatonFacts:
    automaton = margins.automaton
    machine, states, parents = automaton.machine, automaton.states, {move.parent for move in automaton.moves}
    narrowest = [move for place, move in enumerate(automaton.moves, len(states)) if place not in parents]
    by_state = visits[log.whole].groupby(log.state[log.whole])
    means, spreads = by_state.mean().reindex(range(len(states))), by_state[TIME].std().reindex(range(len(states)))
    return AutomatonFacts(
        name=machine.name,
        variables=list(machine.variables),
        sampling=Sampling(period=machine.period, gap=machine.gap, settle=machine.settle),
        transitions=len(automaton.transitions),
        states=[
            StateFacts(
                state=machine.named(state.label),
                condition=machine.written(state.label),
                visits=state.visits,
                accepting=state.accepting,
                variable=bool(spreads[place] > VARIABLE * means[TIME][place] + machine.period),
                means={str(name): None if np.isnan(value) else value for name, value in means.iloc[place].items()},
                leads_to=[
                    TransitionFacts(
                        state=machine.named(states[one.target].label),
                        count=one.count,
                        earliest=one.allowed[0],
                        latest=one.allowed[1] if one.allowed[1] < NO_LIMIT else None,
                    )
                    for one in automaton.transitions
                    if one.source == place
                ],
                moves=[
                    MoveFacts(
                        entered=automaton.how_entered(move),
                        visits=move.visits,
                        typical=move.typical,
                        longest=move.longest if move.longest < NO_LIMIT else None,
                    )
                    for move in narrowest
                    if move.label == state.label
                ],
                smallest_fault=smallest_fault([margins], place),
            )
            for place, state in enumerate(states)
        ],
        products=list(measure_products(log, visits, job.products)),
        modules=propose_modules(machine, log, job.declarations),
    )
