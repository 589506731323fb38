"""Learns the automata of a job, and gathers the files."""

import logging
from functools import partial

from mm2nn import metamodels
from mm2nn.analyses.automaton.emit import emit_automata
from mm2nn.analyses.automaton.job import AutomatonJob
from mm2nn.analyses.automaton.report import figures as charts
from mm2nn.analyses.automaton.report.figures import draw_automaton
from mm2nn.analyses.automaton.report.summarize import summarize
from mm2nn.analyses.automaton.report.verdict import write_verdict
from mm2nn.analyses.automaton.runtime.model import FILE, Automata
from mm2nn.analyses.automaton.train.validation import learn_automata
from mm2nn.common.serialization import dumps
from mm2nn.common.text import counted
from mm2nn.reporting.rendering import render
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.scoring.input_spec import InputSpec

DRIFTS_DRAWN = 6

progress = logging.getLogger(__name__)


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
