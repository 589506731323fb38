"""Watches all the automata of one result, and says what in a log does not fit them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mm2nn.analyses.automaton.runtime.follower import Follower
from mm2nn.analyses.automaton.runtime.model import Automata
from mm2nn.analyses.automaton.runtime.sampler import StateSampler, Stretch
from mm2nn.common.text import counted, listed
from mm2nn.scoring.watcher import Conclusion, Finding, Findings, Item, Samples, named_first

NOUNS = {"timing": "wrong time", "signal": "odd reading"}  # the other kinds of finding say what they are


class AutomatonWatcher:
    """A watcher with a follower for each machine."""

    def __init__(self, automata: Automata) -> None:
        self.recipe = replace(automata.recipe, period=automata.each[0].machine.period)
        self._automata = automata.each
        self._parts = [(one.machine, StateSampler(one.machine), Follower(one)) for one in automata.each]

    def feed(self, samples: Samples) -> list[Finding]:
        return [found for _, sampler, follower in self._parts for found in _follow(follower, sampler.feed(samples))]

    def idle(self, seconds: float) -> list[Finding]:
        findings = []
        for machine, sampler, follower in self._parts:
            if seconds >= machine.settle:
                findings += _follow(follower, sampler.flush()) + follower.idle(seconds)
        return findings

    def finish(self) -> list[Finding]:
        return [found for _, sampler, follower in self._parts for found in _follow(follower, sampler.finish())]

    def levels(self) -> dict[str, set[str]]:
        return {
            name: {state.label[place] for state in one.states}
            for one in self._automata
            for place, name in enumerate(one.machine.variables)
        }

    def status(self) -> dict[str, str]:
        return {machine.name: follower.status() for machine, _, follower in self._parts}

    def memory(self) -> Any:
        return [[dict(sampler.memory), follower.memory()] for _, sampler, follower in self._parts]

    def recall(self, memory: Any) -> None:
        for (_, sampler, follower), (sampled, followed) in zip(self._parts, memory, strict=True):
            sampler.memory = dict(sampled)
            follower.recall(followed)


def _follow(follower: Follower, stretches: Iterable[Stretch | None]) -> list[Finding]:
    return [found for stretch in stretches for found in (follower.feed(stretch) if stretch else follower.finish())]


def open_watcher(folder: Path) -> AutomatonWatcher:
    """The watcher of a stored result."""
    return AutomatonWatcher(Automata.read(folder))


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """Each finding comes with the line that would declare it normal."""
    machines = [one.machine for one in Automata.read(folder).each]
    machines.sort(key=lambda machine: not any(one["equipment"] == machine.name for one in findings))
    names = (name for machine in machines for name in (*machine.variables, *(one.name for one in machine.signals)))
    signals = named_first(names, (one["message"] for one in findings))
    if not findings:
        caveat = "A fault that stays within a state's usual times and signals would not show."
        return Conclusion("clear", "Nothing in this log departs from the normal behaviour.", [caveat], signals=signals)
    kinds = Counter(NOUNS.get(one["kind"], one["kind"].replace("_", " ")) for one in findings)
    tally = listed(counted(count, noun) for noun, count in kinds.most_common())
    advice = "If one of these is normal, add its `allow` line to the automaton in the model file, and build again."
    items = [
        Item(one["time"], f"{one['message']}. `{one['remedy']}`", "alarm", [(one["time"],) * 2]) for one in findings
    ]
    return Conclusion("alarm", f"This log departs from the normal behaviour, with {tally}.", [advice], items, signals)
