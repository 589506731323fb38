"""Watches all the automata of one result."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mm2nn.analyses.automaton.runtime.follower import Follower
from mm2nn.analyses.automaton.runtime.model import Automata
from mm2nn.analyses.automaton.runtime.sampler import StateSampler, Stretch
from mm2nn.scoring.watcher import Finding, Samples


class AutomatonWatcher:
    """A watcher with a follower for each machine."""

    def __init__(self, automata: Automata) -> None:
        self.recipe = replace(automata.recipe, period=automata.each[0].machine.period)
        self._automata = automata.each
        self._parts = [(one.machine, StateSampler(one.machine), Follower(one)) for one in automata.each]

    def feed(self, samples: Samples) -> list[Finding]:
        """In the order of their times, whichever machine they are of. Those of earlier samples come first."""
        rows = dict[str, int]()

        def written(row: int) -> str:
            rows.setdefault(text := samples.written(row), row)
            return text

        noting = replace(samples, written=written)
        findings = [found for _, sampler, follower in self._parts for found in _follow(follower, sampler.feed(noting))]
        return sorted(findings, key=lambda found: rows.get(found.time, -1)) if self._parts[1:] else findings

    def idle(self, seconds: float) -> list[Finding]:
        findings = []
        for machine, sampler, follower in self._parts:
            if seconds >= machine.settle:
                findings += _follow(follower, sampler.flush()) + follower.idle(seconds)
        return findings

    def finish(self) -> list[Finding]:
        return [found for _, sampler, follower in self._parts for found in _follow(follower, sampler.finish())]

    def take_sequels(self) -> list[Finding]:
        waiting = (follower.sequels for _, _, follower in self._parts)
        return [own.popleft() for own in waiting for _ in range(len(own))]

    def levels(self) -> dict[str, set[str]]:
        return {
            name: {state.label[place] for state in one.states}
            for one in self._automata
            for place, name in enumerate(one.machine.variables)
        }

    def status(self) -> dict[str, str]:
        return {machine.name: follower.status() for machine, _, follower in self._parts}

    def get_state(self) -> Any:
        return [[dict(sampler.memory), follower.get_state()] for _, sampler, follower in self._parts]

    def set_state(self, state: Any) -> None:
        for (_, sampler, follower), (sampled, followed) in zip(self._parts, state, strict=True):
            sampler.memory = dict(sampled)
            follower.set_state(followed)


def _follow(follower: Follower, stretches: Iterable[Stretch | None]) -> list[Finding]:
    return [found for stretch in stretches for found in (follower.feed(stretch) if stretch else follower.finish())]


def open_watcher(folder: Path) -> AutomatonWatcher:
    """The watcher of a stored result."""
    return AutomatonWatcher(Automata.read(folder))
