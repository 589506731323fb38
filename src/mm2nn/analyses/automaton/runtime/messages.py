"""Findings in words, each with the line that would declare it normal."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

from mm2nn.analyses.automaton.runtime.model import Automaton, Label, Move, Span, State, key_of
from mm2nn.analyses.automaton.runtime.nearest import NearestState
from mm2nn.common.text import amount, listed
from mm2nn.scoring.watcher import Finding

Reading: TypeAlias = tuple[float, float]  # what was seen, and what is usual
LEEWAY = 0.1  # of the value that was seen
LISTED, MOST_DIGITS = 4, 9


@dataclass(frozen=True)
class Deviation:
    """A signal's value outside its limits."""

    signal: int
    seen: float
    low: float
    high: float
    second: float  # when it was known
    since: float | None = None  # the window's start after entry; none for the mean of a whole visit
    peak: Reading | None = None  # of the later windows and the whole visit, if one lay farther out on the same side

    @property
    def first(self) -> Reading:
        return self.seen, (self.low + self.high) / 2

    @property
    def farthest(self) -> Reading:
        return self.peak or self.first

    def foreseen_in(self, state: State) -> "Deviation":
        """With the peak that the rest of its visit leads to, as an offset or as a gain, whichever is milder."""
        (seen, usual), means = self.first, state.courses[self.signal].means
        farthest, milder = (max, min) if seen > self.high else (min, max)
        end = farthest(usual, *means[min(round((self.since or 0) / state.window), len(means) - 1) :])
        gain = end * seen / usual if seen * usual > 0 and end * usual > 0 else None
        return replace(self, peak=(milder(end + seen - usual, gain or end + seen - usual), end))

    def followed_by(self, later: "Deviation") -> "Deviation":
        side = 1 if self.seen > self.high else -1
        is_farther = side * (later.seen - later.first[1]) > 0 and side * (later.seen - self.farthest[0]) > 0
        return replace(self, peak=later.first) if is_farther else self


class FindingWriter:
    """Words the findings of one automaton."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._machine = automaton, automaton.machine
        self._named, self._written = self._machine.named, self._machine.written
        self._nearest = NearestState(automaton)

    def unknown_state(self, time: str, source: Label | None, label: Label) -> Finding:
        origin = f" after {self._named(source)}{self._expected_after(source)}" if source else ""
        message, details = f" is in the unknown state {self._named(label)}{origin}", {}
        if found := self._nearest.find(label, source):
            details = {"nearest": self._named(found[0]), "differs": listed(found[1], most=LISTED)}
            # Whole labels of many variables would bury the one that differs.
            told = f" is in an unknown state: {details['differs']}; the nearest known one is {details['nearest']}"
            message = told if len(label) > 1 else f"{message}; unlike in {details['nearest']}, {details['differs']}"
        return self._finding(time, "unknown_state", label, message, self._written(label), **details)

    def unknown_transition(self, time: str, source: Label, target: Label) -> Finding:
        message = f" went from state {self._named(source)} to {self._named(target)}{self._expected_after(source)}"
        remedy = f"{self._written(source)} -> {self._written(target)}"
        return self._finding(time, "unknown_transition", target, message, remedy, source=self._named(source))

    def stuck(self, time: str, state: State, elapsed: float) -> Finding:
        digits = _digits_apart(elapsed, state.longest)
        usual = f"about {amount(state.typical, 's')}, and at most {amount(state.longest, 's', digits)}"
        message = f" is still in state {self._named(state.label)} after {amount(elapsed, 's', digits)}"
        message += _expected(state, usual)
        remedy = f"{self._written(state.label)} for {around(state.typical, 2 * elapsed)} s"
        return self._finding(
            time, "timing", state.label, message, remedy, seen=round(float(elapsed), 6), **self._move(state)
        )

    def timing(self, time: str, state: State, target: Label, seconds: float, allowed: Span) -> Finding:
        seen, usual = _beside(seconds, allowed, "s")
        when = "early" if seconds < allowed[0] else "late"
        message = f" went from state {self._named(state.label)} to {self._named(target)} too {when}, after {seen}"
        message += _expected(state, usual)
        remedy = f"{self._written(state.label)} for {around(state.typical, seconds)} s"
        return self._finding(
            time, "timing", state.label, message, remedy, seen=round(float(seconds), 6), **self._move(state)
        )

    def signal(self, time: str, state: State, odd: Deviation) -> Finding:
        signal = self._machine.signals[odd.signal]
        unit = f"{signal.unit} a second".strip() if signal.counter else signal.unit
        when = (
            "during" if odd.since is None else f"{amount(odd.since, 's', 2)} into" if odd.since else "at the start of"
        )
        verb = "rises by" if signal.counter else "averages" if odd.since is None else "is"
        seen, usual = _beside(odd.seen, (odd.low, odd.high), unit)
        message = f", {when} state {self._named(state.label)}: {signal.name} {verb} {seen}{_expected(state, usual)}"
        low, high = _with_leeway(odd.farthest[0])
        reach = f"up to {high}" if odd.seen > odd.high else f"down to {low}"
        remedy = f"{self._written(state.label)} with {signal.name} {reach}"
        details = {"signal": signal.name, "seen": float(f"{odd.seen:.9g}"), "equipment": signal.equipment}
        return self._finding(time, "signal", state.label, message, remedy, **details, **self._move(state))

    def _finding(self, time: str, kind: str, label: Label, message: str, remedy: str, **details: object) -> Finding:
        """`message` goes on from the name of the equipment."""
        facts = {"state": self._named(label), "equipment": self._machine.name, **details}
        return Finding(time, kind, f"{facts['equipment']}{message}", facts, f"allow {remedy}")

    def _move(self, state: State) -> dict[str, str]:
        return {"move": self._automaton.how_entered(state)} if isinstance(state, Move) else {}

    def _expected_after(self, source: Label) -> str:
        states = self._automaton.states
        ways = (one for one in self._automaton.transitions if key_of(states[one.source].label) == key_of(source))
        targets = [self._named(states[one.target].label) for one in sorted(ways, key=lambda one: -one.count)]
        return f"; expected {' or '.join(targets[:LISTED])}" if targets else ""


def _expected(state: State, usual: str) -> str:
    """A move's limits differ from those of other visits to its state."""
    return f" (expected {usual}{' at this point of the sequence' * isinstance(state, Move)})"


def _beside(seen: float, limits: Span, unit: str) -> tuple[str, str]:
    """A value, and the limits that it broke."""
    digits = _digits_apart(seen, *limits)
    return amount(seen, unit, digits), f"{amount(limits[0], digits=digits)} to {amount(limits[1], unit, digits)}"


def _digits_apart(seen: float, *limits: float) -> int:
    """Enough to tell a value from its limits."""
    enough = (
        n for n in range(3, MOST_DIGITS) if all(amount(seen, digits=n) != amount(one, digits=n) for one in limits)
    )
    return next(enough, MOST_DIGITS)


def around(usual: float, seen: float) -> str:
    """A range of times from the usual one to beyond what was seen. It has no leeway on the other side."""
    (low, high), plain = _with_leeway(seen), f"{float(f'{usual:.3g}'):.6g}"
    return f"{plain} .. {high}" if seen > usual else f"{low} .. {plain}"


def _with_leeway(seen: float) -> tuple[str, str]:
    """The round ends of a range about it."""
    low, high = seen - LEEWAY * abs(seen), seen + LEEWAY * abs(seen)
    step = 10 ** (math.floor(math.log10(max(abs(low), abs(high)) or 1)) - 2)
    return f"{math.floor(low / step) * step:.6g}", f"{math.ceil(high / step) * step:.6g}"
