"""Follows stretches of samples through an automaton, and notes what does not fit."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from mm2nn.analyses.automaton.runtime.messages import Deviation, FindingWriter, Reading
from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Label, key_of
from mm2nn.analyses.automaton.runtime.moves import History, MoveFinder
from mm2nn.analyses.automaton.runtime.sampler import Stretch
from mm2nn.analyses.automaton.runtime.sequels import Followed
from mm2nn.analyses.automaton.runtime.windows import FULL, VisitWindows
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.scoring.watcher import Finding

MOST_SEQUELS = 10_000  # that wait for someone to take them
PATIENCE = 10.0  # seconds that an odd signal waits for its step to end, in case the step's timing explains it
ONE_INCIDENT = {"unknown_state": 1, "unknown_transition": 1, "timing": 2, "signal": 3}  # visits from one to the next


@dataclass
class Visit:
    """The one that is under way."""

    label: Label
    start: float
    entered: bool  # whether its start was seen
    second: float = 0.0  # of its last sample
    written: str = ""
    window: list[list[float]] = field(default_factory=list)  # amounts and weights of the open window
    sums: list[list[float]] = field(default_factory=list)  # as Windows.offsets, of the closed ones
    odd: Deviation | None = None
    history: History = ()
    others: list[Deviation] = field(default_factory=list)  # the first of each other signal


@dataclass
class FollowerState:
    """What a follower carries from one stretch to the next."""

    visit: Visit | None = None
    number: int = 0  # of that visit
    incident: tuple[str, int] = ("", -9)  # the kind of the last anomaly, and its visit
    followed: Followed | None = None


class Follower:
    """Runs one automaton over a stream, as in the ANODA algorithm, and reports each deviation once."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._machine = automaton, automaton.machine
        self._tell, self._memory = FindingWriter(automaton), FollowerState()
        self._places, self._moves = automaton.places, MoveFinder(automaton)
        states, signals = self._places, len(automaton.machine.signals)
        self._known = {key_of(state.label): place for place, state in enumerate(automaton.states)}
        self._ways = {(one.source, one.target) for one in automaton.transitions}
        # One more state, the last, stands for those that are unknown.
        self._longest = np.array([*(state.longest for state in states), NO_LIMIT])
        self._widths = np.array([*(state.window for state in states), NO_LIMIT])
        most = max((len(course.means) for state in states for course in state.courses), default=1)
        self._courses = np.tile(
            np.array([0, -NO_LIMIT, NO_LIMIT, 1])[:, None, None, None], (1, signals, len(states) + 1, most)
        )
        self._bands = np.tile(np.array([-NO_LIMIT, NO_LIMIT] * 3)[:, None, None], (1, signals, len(states) + 1))
        for place, state in enumerate(states):
            for signal, course in enumerate(state.courses):
                lows, highs = np.minimum(course.lows, course.reach[0]), np.maximum(course.highs, course.reach[1])
                rows = np.array([course.means, lows, highs, course.trust or [1] * len(course.means)])
                self._courses[:, signal, place] = np.pad(rows, ((0, 0), (0, most - rows.shape[1])), "edge")
                self._bands[:, signal, place] = *course.offset, *course.allowed, *course.reach
        self._is_allowed, self.sequels = lru_cache(4096)(self._allows), deque[Finding](maxlen=MOST_SEQUELS)

    def feed(self, stretch: Stretch) -> list[Finding]:
        memory, earlier = self._memory, self._memory.visit
        labels, codes, seconds = stretch.labels, stretch.codes, stretch.seconds
        amounts, weights = stretch.amounts, stretch.weights
        if earlier:  # its open window joins as one more sample
            keys = list(map(key_of, labels := [*labels, earlier.label]))
            codes, seconds = np.append(keys.index(keys[-1]), codes), np.append(earlier.second, seconds)
            amounts, weights = (
                np.column_stack([own, rest]) for own, rest in zip(earlier.window, (amounts, weights), strict=True)
            )

        def written(row: int) -> str:
            return earlier.written if earlier and row == 0 else stretch.written(row - bool(earlier))

        changes = np.diff(codes, prepend=-1) != 0
        firsts, visit = np.flatnonzero(changes), np.cumsum(changes) - 1
        lasts, starts = np.append(firsts[1:], len(codes)) - 1, seconds[firsts]
        starts[0] = earlier.start if earlier else starts[0]
        names = [labels[code] for code in codes[firsts].tolist()]
        states = np.array([self._known.get(key_of(label), -1) for label in labels])[codes[firsts]]
        entered = np.append(bool(earlier and earlier.entered), np.ones(len(firsts) - 1, bool))
        durations = np.diff(starts)
        places, allowed, history = self._moves.follow(states, durations, entered[0], earlier.history if earlier else ())
        windows = VisitWindows.of(
            visit, seconds - starts[visit], self._widths[places][visit], self._machine.period, amounts, weights
        )
        opened = [windows.amounts[:, -1].tolist(), windows.weights[:, -1].tolist()]
        windows.amounts[:, -1] = windows.weights[:, -1] = 0
        odds, sums = self._odd_signals(windows, places, entered, seconds, earlier)

        findings, number = list[Finding](), memory.number
        overdue = seconds[lasts] - starts > self._longest[places]
        pairs = list(zip(states[:-1].tolist(), states[1:].tolist(), strict=True))
        unfit = np.append(((durations < allowed[:, 0]) & entered[:-1]) | (durations > allowed[:, 1]), False)
        if not earlier and states[0] < 0 and not self._is_allowed(names[0]):
            findings += self._once(number, self._tell.unknown_state(written(0), None, names[0]))
        for k in sorted({*np.flatnonzero(overdue | unfit).tolist(), *odds}):
            rows, state = slice(firsts[k], lasts[k] + 1), self._places[places[k]]
            deadline, odd = starts[k] + self._longest[places[k]], None
            if k in odds and odds[k][0].second + PATIENCE < deadline:
                deadline, odd = odds[k][0].second + PATIENCE, odds[k][0].foreseen_in(state)
            if seconds[lasts[k]] > deadline:
                row = firsts[k] + int(np.searchsorted(seconds[rows], deadline, "right"))
                told = (
                    self._tell.signal(written(row), state, odd)
                    if odd
                    else self._tell.stuck(written(row), state, seconds[row] - starts[k])
                )
                findings += self._once(number + k, told, odd.first if odd else None, is_final=False)
            if k == len(pairs):
                break
            time = written(firsts[k + 1])
            if pairs[k] not in self._ways:
                for told in self._strange(time, names[k], names[k + 1], pairs[k]):
                    findings += self._once(number + k + 1, told)
            elif unfit[k]:
                told = self._tell.timing(time, state, names[k + 1], durations[k], tuple(allowed[k]))
                findings += self._once(number + k, told, (float(durations[k]), state.typical))
            for odd in (one for one in odds.get(k, ()) if one is odds[k][0] or self._is_followed(one)):
                findings += self._once(number + k, self._tell.signal(written(lasts[k]), state, odd), odd.farthest)

        last = len(firsts) - 1
        memory.number += last
        place = float(starts[last]), bool(entered[last]), float(seconds[-1]), written(len(seconds) - 1)
        own = odds.get(last, [])
        memory.visit = Visit(
            names[last], *place, opened, sums[:, :, last].tolist(), next(iter(own), None), history, own[1:]
        )
        return findings

    def idle(self, seconds: float) -> list[Finding]:
        visit = self._memory.visit
        place = self._place_of(visit) if visit else -1
        if not visit or (elapsed := visit.second + seconds - visit.start) <= self._longest[place]:
            return []
        told = self._tell.stuck(visit.written, self._places[place], elapsed)
        return self._once(self._memory.number, told, is_final=False)

    def finish(self) -> list[Finding]:
        visit, findings = self._memory.visit, []
        if visit and visit.odd:
            state = self._places[self._place_of(visit)]
            findings = self._once(
                self._memory.number, self._tell.signal(visit.written, state, visit.odd), visit.odd.farthest
            )
        self._memory = FollowerState()
        return findings

    def status(self) -> str:
        visit = self._memory.visit
        return (
            f"{self._machine.named(visit.label)}, for {visit.second - visit.start:.1f} s" if visit else "not known yet"
        )

    def get_state(self) -> dict[str, Any]:
        return asdict(self._memory)

    def set_state(self, state: dict[str, Any]) -> None:
        if visit := state["visit"]:
            odd, others = visit["odd"] and Deviation(**visit["odd"]), [Deviation(**x) for x in visit.get("others", ())]
            visit = Visit(**{**visit, "label": tuple(visit["label"]), "odd": odd, "others": others})
        if followed := state.get("followed"):
            followed = Followed(**{**followed, "alarm": Finding(**followed["alarm"])})
        self._memory = FollowerState(visit, state["number"], (state["incident"][0], state["incident"][1]), followed)

    def _is_followed(self, odd: Deviation) -> bool:
        followed = self._memory.followed
        return bool(followed and followed.alarm.details.get("signal") == self._machine.signals[odd.signal].name)

    def _place_of(self, visit: Visit) -> int:
        return self._moves.find(self._known.get(key_of(visit.label), -1), visit.history)

    def _odd_signals(
        self, windows: VisitWindows, states: Indices, entered: Any, seconds: Numbers, earlier: Visit | None
    ) -> tuple[dict[int, list[Deviation]], Numbers]:
        """Each signal's first oddity in each visit: in a window, or else in the whole of a visit that has ended."""
        state = states[windows.visit]
        expected, low, high, trust = self._courses[:, :, state, np.minimum(windows.place, self._courses.shape[-1] - 1)]
        sums, means = windows.offsets(expected, trust, len(states)), windows.means
        if earlier:
            sums[:, :, 0] += np.array(earlier.sums).reshape(3, -1)
        judged = (windows.weights >= FULL * self._widths[state]) & entered[windows.visit]
        excused = (self._bands[2][:, state] <= means) & (means <= self._bands[3][:, state])
        odds = {0: {one.signal: one for one in (earlier.odd, *earlier.others)}} if earlier and earlier.odd else {}

        def note(visit: int, odd: Deviation) -> None:
            own = odds.setdefault(visit, {})
            own[odd.signal] = own.get(odd.signal, odd).followed_by(odd)

        for at, signal in np.argwhere((judged & ~excused & ((means < low) | (means > high))).T).tolist():
            mean, lowest, highest = (float(table[signal, at]) for table in (means, low, high))
            since = float(windows.place[at] * self._widths[state[at]])
            note(
                int(windows.visit[at]),
                Deviation(signal, mean, lowest, highest, float(seconds[windows.last[at]]), since),
            )
        with np.errstate(all="ignore"):
            seen, usual = sums[:2] / sums[2]
        least, most, floor, ceiling, down_to, up_to = self._bands[:, :, states]
        least, most = np.minimum(usual + least, down_to), np.maximum(usual + most, up_to)
        outside = ((seen < least) | (seen > most)) & ~((floor <= seen) & (seen <= ceiling)) & entered
        for k, signal in np.argwhere(outside.T[:-1]).tolist():
            mean, lowest, highest = (float(table[signal, k]) for table in (seen, least, most))
            note(k, Deviation(signal, mean, lowest, highest, NO_LIMIT))
        return {k: list(own.values()) for k, own in odds.items()}, sums

    def _strange(self, time: str, source: Label, target: Label, pair: tuple[int, int]) -> Iterator[Finding]:
        if pair[1] < 0 and not self._is_allowed(target):
            yield self._tell.unknown_state(time, source, target)
        elif (pair[0] >= 0 or self._is_allowed(source)) and not self._is_allowed(source, target):
            yield self._tell.unknown_transition(time, source, target)

    def _allows(self, *labels: Label) -> bool:
        """A state that the expert names is allowed; named alone, so are the ways into it and out of it."""
        meets, rules = self._machine.meets, self._automaton.allowed
        if len(labels) == 1:
            return any(meets(labels[0], condition) for rule in rules for condition in rule)
        return any(
            all(map(meets, labels, rule)) if len(rule) == 2 else any(meets(one, rule[0]) for one in labels)
            for rule in rules
        )

    def _once(
        self, visit: int, finding: Finding, reading: Reading | None = None, *, is_final: bool = True
    ) -> list[Finding]:
        """An anomaly in the same visit as the last, or soon after it and of its kind, belongs to its incident.

        One that is not final is told anew while its visit lasts.
        """
        (kind, last), followed = self._memory.incident, self._memory.followed
        is_aftermath = finding.kind == "signal" or finding.kind == kind
        if visit <= last or (is_aftermath and visit - last <= ONE_INCIDENT.get(kind, 0)):
            self._memory.incident = kind, max(visit, last) if finding.kind == kind else last
            if is_final and followed and (sequel := followed.sequel(visit, finding, reading)):
                self.sequels.append(sequel)
            return []
        self._memory.incident, self._memory.followed = (finding.kind, visit), Followed(finding, visit, reading)
        return [finding]
