"""Learns the automata of a job, and tries those that the earlier rows teach on the later ones."""

from collections.abc import Sequence
from contextlib import suppress

from mm2nn.analyses.automaton.job import AutomatonJob
from mm2nn.analyses.automaton.runtime.model import Automata, Automaton
from mm2nn.analyses.automaton.runtime.watcher import AutomatonWatcher
from mm2nn.analyses.automaton.train.log import Log, read_log, with_sampling
from mm2nn.analyses.automaton.train.modules import propose_modules
from mm2nn.analyses.automaton.train.otala import learn
from mm2nn.common.errors import InputError
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.recordings import recordings
from mm2nn.scoring.watcher import Finding

LEARNED_SHARE = 0.7
MOST_STATES = 2_000


def learn_automata(job: AutomatonJob, rows: slice) -> list[tuple[Automaton, Log]]:
    """An automaton for each machine, learned from these rows, with its log."""
    parts, learned = list(recordings(job.dataset, rows)), []
    for machine, rules in job.machines:
        machine = with_sampling(machine, parts)
        log = read_log(machine, parts)
        if len(log.labels) > MOST_STATES:
            size = f"{machine.name} has {len(log.labels):,} states, and the limit is {MOST_STATES:,}"
            modules = propose_modules(machine, log, job.declarations)
            advice = "its parts move independently, so declare them as:" if modules else "is one a `signal`?"
            raise InputError("\n    ".join([f"{size}; {advice}", *modules]))
        learned.append(learn(machine, log, rules))
    return learned


def validate_on_later_rows(
    job: AutomatonJob, recipe: InputSpec, learned: Sequence[tuple[Automaton, Log]]
) -> tuple[list[Finding], int, float]:
    """What automata learned from the earlier rows find in the later ones, and the transitions and seconds of those."""
    rows = len(job.dataset.table)
    cut = int(LEARNED_SHARE * rows)
    if all(len(log.state) < 10 for _, log in learned) or any(len(log.visit) < rows / 2 for _, log in learned):
        return [], 0, 0.0
    early = tuple(automaton for automaton, _ in learn_automata(job, slice(0, cut)))
    watcher, logs = AutomatonWatcher(Automata(recipe, early)), []
    later = list(recordings(job.dataset, slice(cut, rows)))
    findings = [one for part in later for one in watcher.feed(part) + watcher.finish()]
    for automaton in early:
        with suppress(InputError):  # the later rows give this machine no state
            logs.append(read_log(automaton.machine, later))
    seconds = max((float(log.duration.sum()) for log in logs), default=0.0)
    return findings, sum(int(log.left.sum()) for log in logs), seconds
