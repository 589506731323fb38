"""The golden band: the course that a peer group's sensors usually take, and a batch's departures from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.analyses.batches.runtime.warping import Aligned, Alignment
from mm2nn.common.text import amount
from mm2nn.ir.columns import Array, Indices, Mask, Numbers
from mm2nn.signals.features import FeatureLayout

MOST_NAMED, OFF = 3, 1.0  # sensors; standard deviations
SWING, FEWEST_TURNS = 2.0, 3  # standard deviations; changes of side
OFTEN = 0.125  # of a phase's points; chance puts 0.023 of them that far out on one side


@cache
def stretches(phases: int, points: int) -> Indices:
    """The start and stop of each: first every single point, then lengths that double and overlap by half."""
    lengths = [*(2**power for power in range((points - 1).bit_length())), points]
    within = (
        [(start, start + length) for start in {*range(0, points - length, max(length // 2, 1)), points - length}]
        for length in lengths
    )
    offsets = points * np.arange(phases)[:, None, None]
    return np.concatenate([(np.array(sorted(spans)) + offsets).reshape(-1, 2) for spans in within])


def stretch_means(series: Array, layout: FeatureLayout) -> Numbers:
    """Batches × (stretches × sensors), from batches × points × sensors. One with a missing point is missing."""
    starts, stops = stretches(len(layout.phases), layout.points).T
    padded = np.pad(series.astype(np.float64), ((0, 0), (1, 0), (0, 0)))
    sums, gaps = np.nan_to_num(padded).cumsum(axis=1), np.isnan(padded).cumsum(axis=1)
    means = (sums[:, stops] - sums[:, starts]) / (stops - starts)[:, None]
    return np.where(gaps[:, stops] > gaps[:, starts], np.nan, means).reshape(len(series), -1)


class Reason(NamedTuple):
    """One thing that is odd about a batch."""

    sensor: str  # or a parameter; empty if it is about none
    text: str


def in_words(reasons: Iterable[Reason]) -> str:
    """As a table's cell has them."""
    return "; ".join(one.text for one in reasons)


class Departure(NamedTuple):
    """A stretch of points in which a sensor stands off its band."""

    sensor: int
    start: int
    stop: int
    size: float  # signed, in standard deviations
    swings: bool = False  # to both sides of the band


@dataclass(frozen=True, eq=False)
class GoldenBand:
    """The norms of each sensor's mean over each stretch."""

    norms: Norms
    alignment: Alignment

    def compare(self, series: Array, groups: Indices, layout: FeatureLayout) -> "Comparison":
        aligned = self.alignment(series, groups)
        found, columns = self.norms.deviations(stretch_means(aligned.judged, layout), groups), aligned.judged.shape[2]
        centres = self.norms.centres[groups, : aligned.judged[0].size].reshape(aligned.judged.shape)
        usual = centres if aligned.usual is None else aligned.usual
        return Comparison(found.reshape(len(series), -1, columns), aligned, usual, layout)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Batches beside their band."""

    deviations: Numbers  # batches × stretches × the columns of `aligned.judged`
    aligned: Aligned
    usual: Array  # batches × points × sensors
    layout: FeatureLayout

    def reasons(self, limit: float, seconds: Numbers, units: dict[str, str]) -> list[Reason]:
        """Of the first batch, the oddest first. `seconds` are those that each phase of the series spans."""
        layout, told = self.layout, []
        for sensor, start, stop, size, swings in find_departures(self.deviations[0], layout, limit):
            phase = start // layout.points
            ends = (self.aligned.places[0, [start, stop - 1]] / layout.points - phase).clip(0, 1) * seconds[phase]
            since, until = (_moment(end, np.nanmax(seconds), units[""]) for end in ends)
            where = f"from {since} to {until}" + f" of phase {layout.phases[phase]}" * bool(layout.phases[phase])
            if sensor == len(layout.sensors):
                told.append(Reason("", f"the batch is {'slow' if size > 0 else 'fast'} {where}"))
                continue
            name = layout.sensors[sensor]
            values, usual = (one[0, start:stop, sensor] for one in (self.aligned.values, self.usual))
            if swings:
                low, high = (amount(off, digits=2) for off in ((values - usual).min(), (values - usual).max()))
                sizes = f"{low} to +{f'{high} {units[name]}'.strip()} around the usual {amount(usual.mean())}"
                told.append(Reason(name, f"{name} swings both ways {where}: {sizes}"))
                continue
            value, centre = values.mean(), usual.mean()
            digits = int(np.clip(np.log10(abs(centre) / (abs(value - centre) + 1e-300) + 1) + 2, 3, 6))
            sizes = f"{amount(value, units[name], digits)} (usually {amount(centre, digits=digits)})"
            told.append(Reason(name, f"{name} is {'high' if size > 0 else 'low'} {where}: {sizes}"))
        return told


def _moment(elapsed: float, latest: float, unit: str) -> str:
    if unit != "s":
        return f"sample {elapsed + 1:.0f}"
    unit, size = ("h", 3600) if latest > 36_000 else ("min", 60) if latest > 600 else ("s", 1)
    return amount(elapsed / size, unit)


def _swings(is_above: Mask, points: int) -> bool:
    """Whether the points that are far out lie on both sides by turns, and on each more often than by chance."""
    rarer = min(is_above.sum(), (~is_above).sum())
    return bool(rarer >= OFTEN * points and np.diff(is_above).sum() >= FEWEST_TURNS)


def find_departures(deviations: Numbers, layout: FeatureLayout, limit: float) -> list[Departure]:
    """Of the sensors beyond the limit. Each runs as far as its points mostly stand off to that side, or swing."""
    spans, peaks, found = stretches(len(layout.phases), layout.points), np.abs(deviations).max(axis=0), []
    for sensor in (one for one in np.argsort(-peaks)[:MOST_NAMED].tolist() if peaks[one] > limit):
        own = deviations[:, sensor]
        size, (start, stop) = own[np.abs(own).argmax()], spans[np.abs(own).argmax()]
        first, single = start - start % layout.points, own * np.sign(size)
        far = first + np.flatnonzero(np.abs(own[first : first + layout.points]) > SWING)
        if sensor < len(layout.sensors) and _swings(own[far] > 0, layout.points):
            found.append(Departure(sensor, int(far[0]), int(far[-1]) + 1, float(size), swings=True))
            continue
        sums = np.append(0, (single[first : first + layout.points] - min(single[start:stop].mean() / 2, OFF)).cumsum())
        stop = int((sums - np.minimum.accumulate(sums)).argmax()) or layout.points
        found.append(Departure(sensor, first + int(sums[:stop].argmin()), first + stop, float(size)))
    return found
