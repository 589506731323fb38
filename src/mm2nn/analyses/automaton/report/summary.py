"""What summary.json holds for an automaton."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mm2nn.analyses.automaton.job import AutomatonJob
from mm2nn.analyses.automaton.report.statistics import TIME, Drift, drifts, per_product, per_visit
from mm2nn.analyses.automaton.report.verdict import verdict
from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton
from mm2nn.analyses.automaton.train.log import Log
from mm2nn.analyses.automaton.train.validation import tried
from mm2nn.results.result import heading
from mm2nn.scoring.input_spec import InputSpec

LISTED = 20
VARIABLE = 0.25  # spread of a state's time, over its mean


def summary(
    job: AutomatonJob, learned: Sequence[tuple[Automaton, Log]], recipe: InputSpec
) -> tuple[dict[str, Any], list[Drift]]:
    facts, drifting = [], list[Drift]()
    for automaton, log in learned:
        visits = per_visit(automaton.machine, log)
        drifting += drifts(automaton, log, visits)
        facts.append(_facts(automaton, log, visits) | {"products": list(per_product(log, visits, job.products))})
    drifting.sort(key=lambda drift: -abs(drift.change))
    findings, tested = tried(job, recipe, learned)
    return heading("automaton", job.folder, job.seed, job.digest, job.dataset) | {
        **verdict(facts, len(findings), tested, drifting),
        "automata": facts,
        "validation": {
            "transitions": tested,
            "findings": dict(Counter(found.kind for found in findings)),
            "examples": [{"time": one.time, "message": one.message, "remedy": one.remedy} for one in findings[:LISTED]],
        },
        "drifts": [{"state": one.state, "quantity": one.quantity, "change": one.change} for one in drifting],
    }, drifting


def _facts(automaton: Automaton, log: Log, visits: Any) -> dict[str, Any]:
    machine, states = automaton.machine, automaton.states
    by_state = visits[log.whole].groupby(log.state[log.whole])
    means, spreads = by_state.mean().reindex(range(len(states))), by_state[TIME].std().reindex(range(len(states)))
    return {
        "name": machine.name,
        "variables": list(machine.variables),
        "sampling": {"period": machine.period, "gap": machine.gap, "settle": machine.settle},
        "transitions": len(automaton.transitions),
        "states": [
            {
                "state": machine.named(state.label),
                "condition": machine.written(state.label),
                "visits": state.visits,
                "accepting": state.accepting,
                "variable": bool(spreads[place] > VARIABLE * means[TIME][place] + machine.period),
                "means": {name: None if np.isnan(value) else value for name, value in means.iloc[place].items()},
                "leads_to": [
                    {
                        "state": machine.named(states[one.target].label),
                        "count": one.count,
                        "earliest": one.allowed[0],
                        "latest": one.allowed[1] if one.allowed[1] < NO_LIMIT else None,
                    }
                    for one in automaton.transitions
                    if one.source == place
                ],
            }
            for place, state in enumerate(states)
        ],
    }
