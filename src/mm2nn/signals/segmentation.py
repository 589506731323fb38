"""Cuts a recording into cycles of one length, at the rises where a cycle might start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mm2nn.ir.columns import Numbers
from mm2nn.signals import resampling
from mm2nn.signals.overruns import Overrun, Stopwatch
from mm2nn.signals.resampling import standardise
from mm2nn.signals.rest import AWAY
from mm2nn.signals.rises import SignalLevels, find_rest, find_rises, measure_levels

GAP_SAMPLES, GAP_SHARE = 10, 0.05  # a gap is longer than both; a logger's hiccup is bridged
WINDOW = 0.95  # of a period, so that the next cycle stays out
ON_TIME = 0.15  # of a period
SAME_PERIOD = 0.03
IDLE, WILD = 0.2, 2.5  # times the usual spread
UNLIKE, SOMEWHAT_LIKE, LIKE, VERY_LIKE, SAME = 0.3, 0.5, 0.75, 0.9, 0.99  # correlations with the usual shape
MOST_MISSING = 0.2  # of a window, at the ends of a recording
MOST_KNOWN = 60


@dataclass(frozen=True)
class Cutting:
    """What is not given is estimated: the period and threshold for each recording, and the rest once."""

    period: float | None = None  # seconds
    threshold: float | None = None
    start: Literal["peak", "edge", ""] = ""
    stretch: bool = False
    samples: int = 110
    usual_period: float = 0.0
    usual_spread: float = 0.0
    lead: float = 0.0  # the share of a period by which a shape begins before its cycle's start
    rest: float = 0.0  # the level of idling, as a share of the way from the lowest value to the highest
    template: tuple[float, ...] = ()
    known: tuple[tuple[float, ...], ...] = ()  # shapes that strokes have when they are on time
    idle: float | None = None  # that share for the signal itself, and not its trigger; without it no stroke is timed
    direction: int = 1  # -1 turns the guide over, where strokes point down
    batches: Literal["single", "lots", ""] = ""  # each batch is one cycle, or holds many
    span: float = 0.0  # seconds to which a batch that is a cycle is cut, or its last value held; with 0 it is stretched


@dataclass(frozen=True, eq=False)
class Cuts:
    """The starts and durations of a recording's cycles."""

    period: float
    threshold: float
    starts: Numbers  # seconds
    durations: Numbers
    shapes: Numbers  # as measured
    aborted: np.ndarray
    timed: np.ndarray  # the next start ends it, or it is overdue; the others get the usual duration
    overdue: np.ndarray  # its stroke went on beyond the usual time
    erratic: int

    @property
    def on_time(self) -> int:
        """How many cycles last just one period."""
        return int((self.timed & (np.abs(self.durations / self.period - 1) < SAME_PERIOD)).sum())


@dataclass(frozen=True, eq=False)
class _Piece:
    first: float  # second
    step: float
    values: Numbers
    guide: Numbers  # the signal in which the starts are sought


class CycleSegmenter:
    """Split at its gaps, and thinned to about as many samples a period as a shape has."""

    def __init__(self, seconds: Numbers, values: Numbers, guide: Numbers, cutting: Cutting) -> None:
        step = resampling.interval(seconds)
        parts = resampling.unbroken(seconds, 5 * GAP_SAMPLES * step) if step else []
        found = None
        if not cutting.period:
            found = resampling.period([resampling.evenly(seconds[part], guide[part], step) for part in parts])
        self.period = cutting.period or (found * step if found else cutting.usual_period)
        if not cutting.period and abs(self.period - cutting.usual_period) < SAME_PERIOD * self.period:
            self.period = cutting.usual_period
        parts = resampling.unbroken(seconds, max(GAP_SAMPLES * step, GAP_SHARE * self.period)) if step else []
        thinning = max(int(self.period / step / cutting.samples), 1) if step else 1
        self._pieces, is_own_guide = list[_Piece](), np.array_equal(values, guide, equal_nan=True)
        for part in parts:
            even = resampling.evenly(seconds[part], values[part], step, thinning)
            guiding = even if is_own_guide else resampling.evenly(seconds[part], guide[part], step, thinning)
            self._pieces.append(_Piece(seconds[part][0], step * thinning, even, guiding * cutting.direction))
        self._cutting, self._lag = cutting, self.period / (step * thinning or 1)
        usable = self._pieces and self._lag >= 4
        self._levels = self._measure_levels(np.concatenate([piece.guide for piece in self._pieces])) if usable else None

    def survey(self) -> Cutting | None:
        """The cutting, with what all recordings share learned from this one."""
        if not self._levels:
            return None
        guide = np.concatenate([piece.guide for piece in self._pieces])
        rest, is_down = find_rest(guide, self._lag, self._levels.low, self._levels.high)
        if is_down and self._cutting.threshold is None:
            self._pieces = [replace(piece, guide=-piece.guide) for piece in self._pieces]
            self._levels = replace(self._levels, low=-self._levels.high, high=-self._levels.low)
            self._cutting, rest = replace(self._cutting, direction=-1), 1 - rest
        self._cutting = replace(self._cutting, rest=rest if 0.15 < rest < 0.75 else 0.0)
        found = [(piece, self._rises(piece)) for piece in self._pieces]
        pauses = np.concatenate([np.diff(own[:, 1], prepend=0) for _, own in found]) / self._lag
        if not len(pauses):
            return None
        # A cycle begins after idling or, where the machine never idles, after its own longest lull.
        chosen = pauses > 1.5 if (pauses > 1.5).sum() >= 3 else pauses >= 0.85 * np.quantile(pauses, 0.75)
        foot, edge, peak = np.concatenate([own for _, own in found])[chosen].T
        sharp = (
            np.median(peak - edge) > 0
            and np.median(peak - foot) < 0.35 * self._lag
            and np.ptp(np.quantile(peak - edge, [0.25, 0.75])) < 0.03 * self._lag + 1
        )
        start = self._cutting.start or ("peak" if sharp else "edge")
        lead = float(np.median((peak if start == "peak" else edge) - foot)) / self._lag
        cutting = replace(
            self._cutting, start=start, lead=lead, usual_period=self.period, usual_spread=self._levels.spread
        )
        starts = [(piece, own[:, 1 + (start == "peak")]) for piece, own in found]
        guides = np.concatenate([_windows(piece.guide, at, self._lag, cutting) for piece, at in starts])
        shapes = standardise(guides[chosen][:500])
        likeness = shapes @ shapes.T / cutting.samples
        typical = likeness[np.median(likeness, axis=1).argmax()] > LIKE
        if not typical.any():
            return None
        measured = np.concatenate([_windows(piece.values, at, self._lag, cutting) for piece, at in starts])
        usual = measured[chosen][:500][typical]
        low, high = (float(np.median(ends)) for ends in (usual.min(axis=1), usual.max(axis=1)))
        self._cutting = replace(
            cutting,
            template=tuple(standardise(shapes[typical].mean(axis=0)).tolist()),
            known=(tuple(standardise(usual.mean(axis=0)).tolist()),),
            idle=find_rest(np.concatenate([piece.values for piece in self._pieces]), self._lag, low, high)[0],
        )
        cuts = self.cut()
        return replace(
            self._cutting,
            known=tuple(map(tuple, self._known(cuts.shapes[cuts.timed & ~cuts.overdue & ~cuts.aborted]).tolist())),
        )

    def cut(self) -> Cuts:
        cutting, rows, shapes, erratic = self._cutting, [np.empty((0, 5))], [np.empty((0, self._cutting.samples))], 0
        for piece in self._pieces if self._levels else ():
            starts, durations, aborted, timed, overdue, wild = self._cycles(piece)
            rows.append(
                np.column_stack([piece.first + starts * piece.step, durations * piece.step, aborted, timed, overdue])
            )
            whole = (durations > (1 - cutting.lead) * self._lag * WINDOW) & ~aborted
            lengths = np.where(whole & ~np.isclose(durations, (1 - cutting.lead) * self._lag), durations, self._lag)
            lengths = np.where(overdue | cutting.stretch, lengths, self._lag)
            shapes.append(_windows(piece.values, starts, lengths[:, None], cutting))
            erratic += wild
        starts, durations, *flags = np.concatenate(rows).T
        aborted, timed, overdue = np.array(flags) > 0
        threshold = cutting.direction * self._levels.threshold if self._levels else np.nan
        threshold = threshold if cutting.threshold is None else cutting.threshold
        return Cuts(self.period, threshold, starts, durations, np.concatenate(shapes), aborted, timed, overdue, erratic)

    def _measure_levels(self, guide: Numbers) -> SignalLevels | None:
        """A recording of one or two cycles shows no repeat; it counts if it is as lively as the usual ones."""
        found = measure_levels(guide, self._lag)
        if found is None and self._cutting.template and np.ptp(guide) > 2 * self._cutting.usual_spread:
            low, high, template = float(np.quantile(guide, 0.05)), float(guide.max()), np.array(self._cutting.template)
            high = min(high, low + 1.5 * np.ptp(template) * self._cutting.usual_spread)
            found = SignalLevels(low, high, (high - low) / np.ptp(template), np.inf)
        return found if found and found.spread > IDLE / 4 * self._cutting.usual_spread else None

    def _rises(self, piece: _Piece) -> Numbers:
        assert self._levels
        threshold = self._levels.threshold if self._cutting.threshold is None else self._cutting.threshold
        height, share = self._levels.high - self._levels.low, self._cutting.rest
        rest = self._levels.low + share * height
        held = np.inf if self._cutting.idle is None else rest + AWAY * height
        return find_rises(piece.guide, self._lag, height, threshold, rest if share else -np.inf, max(held, threshold))

    def _known(self, on_time: Numbers) -> Numbers:
        """The known shapes, and some of these that have their like among the others."""
        shapes = standardise(on_time[:: len(on_time) // 500 + 1])
        likeness, kept = shapes @ shapes.T / self._cutting.samples, list[int]()
        for place in np.flatnonzero((likeness > VERY_LIKE).sum(axis=1) > 1).tolist():
            kept += [place] * bool(len(kept) < MOST_KNOWN and likeness[place, kept].max(initial=0) < SAME)
        return np.vstack([*self._cutting.known, shapes[kept]])

    def _overruns(self, piece: _Piece, starts: Numbers) -> list[Overrun]:
        cutting, lag = self._cutting, self._lag
        if cutting.idle is None or not cutting.known:
            return []
        off = np.abs(np.diff(starts, append=np.inf) / lag - 1)
        known = self._known((shapes := _windows(piece.values, starts, lag, cutting))[off < ON_TIME])
        is_like = (standardise(shapes) @ known.T).max(axis=1) > LIKE * cutting.samples
        is_plain = is_like & (off < ON_TIME * (2 if cutting.stretch else 1))
        return list(Stopwatch(known, _phases(cutting), cutting.idle, lag).overruns(piece.values, starts, is_plain))

    def _cycles(self, piece: _Piece) -> tuple[Numbers, Numbers, np.ndarray, np.ndarray, np.ndarray, int]:
        """Starts and durations in samples, which were aborted, timed and overdue, and how many more were erratic."""
        assert self._levels
        cutting, lag, template = self._cutting, self._lag, np.array(self._cutting.template)
        candidates = np.unique(self._rises(piece)[:, 1 + (cutting.start == "peak")])
        windows = _windows(piece.guide, candidates, lag, cutting)
        likeness, spread = standardise(windows) @ template / len(template), windows.std(axis=1) / self._levels.spread
        steps = np.diff(piece.guide, append=piece.guide[-1]) ** 2
        roughness = np.sqrt(_windows(steps, candidates, lag, cutting).mean(axis=1)) / np.maximum(
            windows.std(axis=1), 1e-300
        )
        wild = (spread > 2 * WILD) | (
            (likeness < SOMEWHAT_LIKE) & (np.maximum(spread, roughness / self._levels.roughness) > WILD)
        )
        wild &= ~_begin_well(windows, template) | (spread > WILD)
        wild &= likeness < VERY_LIKE  # the usual shape is a cycle at any height
        sound = np.flatnonzero(~wild & (spread > IDLE))
        chain = sound[list(_chain_starts(candidates[sound] / lag, likeness[sound], spread[sound]))]

        starts, overruns = _with_overruns(candidates[chain], self._overruns(piece, candidates[chain]), cutting, lag)
        windows, overdue = _windows(piece.guide, starts, lag, cutting), overruns > 0
        until_next = np.diff(starts, append=np.inf) / lag
        followed = until_next < 1 + ON_TIME * (4 if cutting.stretch else 1)
        tail = slice(len(template) * 3 // 5, None)
        died = (windows[:, tail].std(axis=1) < IDLE * template[tail].std() * windows.std(axis=1)) & (
            template[tail].std() > 0.3
        )
        aborted = (until_next < 1 - ON_TIME * (2 if cutting.stretch else 1)) | (died & ~followed)
        begin = starts - cutting.lead * lag
        seen = np.maximum(-begin, begin + WINDOW * lag - len(piece.guide)) < MOST_MISSING * lag
        is_sure = overdue | aborted & _begin_well(windows, template)
        stray = ~_confirm_cycles(standardise(windows), template, followed, is_sure)
        kept = (seen | overdue) & ~stray
        timed = overdue | (followed & ~np.roll(overdue, -1))  # a slow stroke reaches its peak or edge late
        durations = np.select([overdue, followed], [overruns, until_next], 1 - cutting.lead) * lag
        stretches = int((np.diff(candidates[wild], prepend=-np.inf) > lag).sum() + stray.sum())
        return (starts[kept], durations[kept], (aborted & ~overdue)[kept], timed[kept], overdue[kept], stretches)


def _with_overruns(starts: Numbers, overruns: list[Overrun], cutting: Cutting, lag: float) -> tuple[Numbers, Numbers]:
    """Each overrun replaces the starts within it. With the periods that each takes, and 0 for the others."""
    own, durations, since, until = np.reshape(overruns, (-1, 4)).T
    begins = starts + (ON_TIME - cutting.lead) * lag
    others = starts[since.searchsorted(begins) <= np.sort(until).searchsorted(begins)]
    order = np.argsort(starts := np.append(others, own))
    return starts[order], np.append(np.zeros(len(others)), durations / lag)[order]


def _begin_well(windows: Numbers, template: Numbers) -> np.ndarray:
    head = len(template) // 4
    return np.asarray(standardise(windows[:, :head]) @ standardise(template[:head]) > VERY_LIKE * head)


def _confirm_cycles(shapes: Numbers, template: Numbers, followed: np.ndarray, is_sure: np.ndarray) -> np.ndarray:
    """An unusual shape is a cycle, and no jam, if it is on time beside a usual one or beside one like itself."""
    likeness = shapes @ template / len(template)
    alike = (shapes[:-1] * shapes[1:]).mean(axis=1) > VERY_LIKE
    vouched = (likeness > VERY_LIKE) | is_sure
    vouched[:-1] |= followed[:-1] & (alike | (likeness[1:] > LIKE))
    vouched[1:] |= followed[:-1] & (alike | (likeness[:-1] > LIKE))
    return np.asarray(vouched)


def _chain_starts(times: Numbers, likeness: Numbers, spread: Numbers) -> Iterator[int]:
    """Times are in periods. The next start is the one that is due; where none is, the one most like the usual shape."""

    def between(early: float, late: float) -> np.ndarray:
        return np.arange(*np.searchsorted(times, [early, late]))

    def opening(first: int) -> int:
        near = between(times[first], times[first] + 1 - ON_TIME)
        due = between(times[first] + 1 - ON_TIME, times[first] + 1 + ON_TIME)
        if first and times[first] - times[first - 1] > 1.5 and likeness[due].max(initial=0) > LIKE:
            return first  # after idling, and on time for a usual cycle
        return (
            first if likeness[first] > min(likeness[near].max() - UNLIKE, LIKE) else int(near[likeness[near].argmax()])
        )

    place = opening(0) if len(times) else len(times)
    while place < len(times):
        yield place
        now = times[place]
        due, early = between(now + 1 - ON_TIME, now + 1 + ON_TIME), between(now + ON_TIME, now + 1 - ON_TIME)
        early = early[spread[early] > 0.7 * spread[place]]  # a rebound within the cycle is no new one
        if len(due) and (
            max(likeness[due].max(), likeness[place]) > UNLIKE or likeness[early].max(initial=0) < VERY_LIKE
        ):
            place = int(due[np.abs(times[due] - now - 1).argmin()])
        elif len(early) and likeness[early].max() > max(LIKE, likeness[place] - 0.1):
            place = int(early[likeness[early].argmax()])
        else:
            place = int(np.searchsorted(times, now + 1 - ON_TIME))
            place = opening(place) if place < len(times) else place


def _phases(cutting: Cutting) -> Numbers:
    return np.linspace(0, WINDOW, cutting.samples) - cutting.lead


def _windows(values: Numbers, starts: Numbers, lengths: Numbers | float, cutting: Cutting) -> Numbers:
    places = starts[:, None] + _phases(cutting) * lengths
    return np.asarray(np.interp(places, np.arange(len(values)), values))
