"""Ranks earlier models for a new one, by their context and their data, and names the route for reusing each."""

import math
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from enum import StrEnum

from mm2nn.analyses.registry import analyses
from mm2nn.common.text import amount, counted, listed
from mm2nn.knowledge.entries import Context, Entry, Fingerprint

FARTHEST = 3.0  # so that one wild column can't outweigh all the others
UNKNOWN = 1.0
MISSING, SURPLUS = 0.7, 0.3  # Tversky's weights: what the earlier model lacks matters more than what it has besides
SIMILAR = 0.5  # the least ratio of two machines' capabilities
SAME_RATE = 0.02
MOST_LISTED = 6
POOR = 0.35  # the R² below which a model is graded so


def fingerprint_distance(a: Fingerprint, b: Fingerprint) -> float:
    """0 for data alike. 1 is a shift by one spread, a spectrum 10 dB away, or nothing to compare."""
    parts = list(_part_distances(a, b))
    return sum(parts) / len(parts) if parts else UNKNOWN


def _part_distances(a: Fingerprint, b: Fingerprint) -> Iterator[float]:
    for part, apart in (("numbers", _wasserstein), ("levels", _total_variation), ("spectra", _spectral_distance)):
        theirs = b.get(part, {})
        if found := [
            min(apart(one, theirs[name]), FARTHEST) for name, one in a.get(part, {}).items() if name in theirs
        ]:
            yield sum(found) / len(found)


def _wasserstein(a: list[float], b: list[float]) -> float:
    """Wasserstein's distance between two bell curves, in their spread."""
    apart, spread = math.dist(a, b), max(a[1], b[1])
    return apart / spread if spread else FARTHEST * bool(apart)


def _total_variation(a: Mapping[str, float], b: Mapping[str, float]) -> float:
    return sum(abs(a.get(level, 0) - b.get(level, 0)) for level in a.keys() | b.keys()) / 2


def _spectral_distance(a: list[float], b: list[float]) -> float:
    return math.dist(a, b) / math.sqrt(len(a)) if len(a) == len(b) else UNKNOWN


class Route(StrEnum):
    """How an earlier model is reused. The values are shown, and stored in summaries."""

    CONTINUAL = "continual learning"
    RETRAINING = "retraining"
    TRANSFER = "transfer"
    PIPELINE = "its pipeline, with a search"
    TEMPLATE = "a template pipeline"


WITH_WEIGHTS = (Route.CONTINUAL, Route.TRANSFER)


@dataclass(frozen=True)
class Suggestion:
    """A stored model, with the similarity of its context and the distance of its data to the wanted ones."""

    wanted: Context
    entry: Entry
    similarity: float
    distance: float

    @property
    def score(self) -> float:
        return self.similarity / (1 + self.distance)

    @property
    def is_poor(self) -> bool:
        return self.entry.scores.get("r2", 1) < POOR

    @property
    def route(self) -> Route:
        return self._way[0]

    @property
    def _way(self) -> tuple[Route, str]:
        new, old = self.wanted, self.entry.context
        learns_on = self.entry.can_learn_on
        if new.machine and new.machine == old.machine:
            if learns_on:
                return Route.CONTINUAL, "it is of the same machine"
            return Route.RETRAINING, "it is of the same machine, but is no network"
        ours, theirs = _of_kind(new, "capability"), _of_kind(old, "capability")
        if ours and theirs and tversky_index(ours, theirs) < SIMILAR:
            return Route.PIPELINE, "it is of a machine with other capabilities"
        if not learns_on:
            return (
                Route.PIPELINE,
                "it is of another machine, and is no network" if new.machine and old.machine else "it is no network",
            )
        return Route.TRANSFER, "it is of a similar machine" if ours and theirs else "nothing sets the machines apart"

    def explain(self) -> Iterator[str]:
        new, old = features_of(self.wanted), features_of(self.entry.context)
        entry, quality = self.entry, self.entry.leading_score + ", which is poor, so it ranks last" * self.is_poor
        origin = f"added on {entry.added[:10]}" + (f", learned from {entry.parent}" if entry.parent else "")
        yield f"validated: {quality}; {origin}" if quality else origin
        yield f"route: {self.route}, since {self._way[1]}"
        yield f"score {self.score:.2f} = similarity {self.similarity:.2f} / (1 + data distance {self.distance:.2f})"
        for heading, features in (("shared", new & old), ("only yours", new - old), ("only its", old - new)):
            if names := sorted(features, key=lambda one: (one.startswith("input:"), one)):
                rest = f" and {len(names) - MOST_LISTED:,} more" * (len(names) > MOST_LISTED)
                yield f"{heading}: {', '.join(one.replace(':', ' ', 1) for one in names[:MOST_LISTED])}{rest}"


@dataclass(frozen=True)
class Advice:
    """The stored models for one statement: those that fit, the best first, and those that clash, with why."""

    ranked: list[Suggestion]
    left_out: list[tuple[Entry, str]]
    unrelated: int  # models of another analysis or target

    @property
    def route(self) -> Route:
        return self.ranked[0].route if self.ranked else Route.TEMPLATE

    def explain(self, most: int) -> Iterator[str]:
        for rank, one in enumerate(self.ranked[:most], start=1):
            yield f"{rank}. {label_of(one.entry)}"
            yield from (f"     {line}" for line in one.explain())
        if len(self.ranked) > most:
            yield f"Ranked lower: {counted(len(self.ranked) - most, 'model')}."
        if not self.ranked:
            yield f"No earlier model fits. The route is {Route.TEMPLATE}: the statement with its defaults."
        yield from (f"Left out: {label_of(entry)}, since {reason}." for entry, reason in self.left_out[:most])
        if len(self.left_out) > most:
            yield f"Also left out for their sensors or units: {counted(len(self.left_out) - most, 'model')}."
        if self.unrelated:
            yield f"Of another analysis or target: {counted(self.unrelated, 'model')}."


def suggest(wanted: Context, entries: Iterable[Entry]) -> Advice:
    """Ranks the entries that have the wanted analysis and target, and whose units and sensors fit."""
    ranked, left_out, unrelated, features = list[Suggestion](), list[tuple[Entry, str]](), 0, features_of(wanted)
    for entry in entries:
        old = entry.context
        if (old.analysis, old.target) != (wanted.analysis, wanted.target):
            unrelated += 1
        elif reason := next(_find_clashes(wanted, old), ""):
            left_out.append((entry, reason))
        else:
            apart = fingerprint_distance(wanted.fingerprint, old.fingerprint)
            ranked.append(Suggestion(wanted, entry, tversky_index(features, features_of(old)), apart))
    ranked.sort(key=lambda one: (not one.is_poor, one.score, one.entry.added), reverse=True)
    return Advice(ranked, left_out, unrelated)


def tversky_index(new: Set[str], old: Set[str]) -> float:
    """The similarity of two sets, from 0 to 1. It is asymmetric: see MISSING and SURPLUS."""
    shared = len(new & old)
    whole = shared + MISSING * (len(new) - shared) + SURPLUS * (len(old) - shared)
    return shared / whole if whole else 1.0


def features_of(context: Context) -> frozenset[str]:
    """The set by which contexts are compared: machine, capabilities, sensors, settings, target and inputs."""
    machine = [f"machine:{context.machine}"] if context.machine else []
    return context.features.union([f"target:{context.target}"], machine, [f"input:{name}" for name in context.inputs])


def label_of(entry: Entry) -> str:
    """An entry as a sentence names it."""
    return f"{entry.name} ({entry.id}{f', of {entry.context.machine}' if entry.context.machine else ''})"


def _of_kind(context: Context, kind: str) -> set[str]:
    return {one.removeprefix(f"{kind}:") for one in context.features if one.startswith(f"{kind}:")}


def _find_clashes(new: Context, old: Context) -> Iterator[str]:
    """What one of the two models does not state can't clash."""
    if new.inputs and old.inputs and new.inputs.keys().isdisjoint(old.inputs):
        yield f"it reads only variables that you lack: {listed(sorted(old.inputs), most=MOST_LISTED)}"
    units = {**old.inputs, old.target: old.target_unit}
    for name, ours in (*new.inputs.items(), (new.target, new.target_unit)):
        if ours and (theirs := units.get(name)) and ours != theirs:
            yield f"it has {name} in {theirs}, and yours is in {ours}"
    for name, kind in new.sensors.items():
        if old.sensors.get(name, kind) != kind:
            yield f"its sensor for {name} is of the kind {old.sensors[name]}, and yours of the kind {kind}"
    if (own := _of_kind(new, "sensor")) and (absent := _of_kind(old, "sensor") - own):
        yield f"its sensors include {', '.join(sorted(absent))}, and yours are {', '.join(sorted(own))}"
    if analyses()[new.analysis].needs_same_signals:
        if absent := old.inputs.keys() - new.inputs.keys():
            yield f"it needs the signals {', '.join(sorted(absent))}"
        if new.rate and old.rate and not math.isclose(new.rate, old.rate, rel_tol=SAME_RATE):
            yield f"it was sampled at {amount(old.rate, 'Hz', 4)}, and yours is at {amount(new.rate, 'Hz', 4)}"
