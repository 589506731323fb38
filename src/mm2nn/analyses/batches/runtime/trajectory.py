"""The golden band: the course that a peer group's sensors usually take, and a batch's departures from it."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mm2nn.analyses.batches.runtime.norms import Norms
from mm2nn.common.text import amount
from mm2nn.ir.columns import Array, Indices, Numbers
from mm2nn.signals.features import FeatureLayout

MOST_WARP, WARP_PENALTY = 0.2, 0.1  # of a batch's length; in standard deviations of the sensors' courses
MOST_NAMED, OFF = 3, 1.0  # sensors; standard deviations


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


def warp(series: Array, reference: Array, weights: Numbers | float) -> Numbers:
    """By dynamic time warping: the place in a batch's series that matches each point of the reference."""
    from dtaidistance import dtw

    reference = np.nan_to_num(reference)
    filled = np.where(np.isnan(series), reference, series)
    own, usual = (np.ascontiguousarray(one * weights, np.float64).squeeze() for one in (filled, reference))
    window = int(MOST_WARP * len(own)) + 1
    path = dtw.warping_path(usual, own, window=window, penalty=WARP_PENALTY, use_c=True, use_ndim=own.ndim > 1)
    theirs, ours = np.array(path).T
    return np.asarray(np.bincount(theirs, ours) / np.bincount(theirs))


def read_at(series: Array, places: Numbers) -> Array:
    """Its values at these places, which may lie between two points."""
    before, share = places.astype(np.intp), (places % 1)[:, None]
    return np.asarray((1 - share) * series[before] + share * series[np.ceil(places).astype(np.intp)])


class Departure(NamedTuple):
    """A stretch of points in which a sensor stands off its band."""

    sensor: int
    start: int
    stop: int
    size: float  # signed, in standard deviations


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each phase is stretched to one length already. With references, a batch is also warped onto its group's."""

    references: Array | None = None  # groups × points × sensors
    weights: Numbers | float = 1  # of the sensors

    def places(self, series: Array, group: int) -> Numbers:
        """In a batch's series, of each point of the band."""
        if self.references is None:
            return np.arange(1.0 * len(series))
        return warp(series, self.references[group], self.weights)

    def __call__(self, series: Array, groups: Indices) -> Array:
        if self.references is None:
            return series
        return np.array([read_at(one, self.places(one, group)) for one, group in zip(series, groups, strict=True)])


@dataclass(frozen=True, eq=False)
class GoldenBand:
    """The norms of each sensor's mean over each stretch."""

    norms: Norms
    alignment: Alignment

    def deviations(self, series: Array, groups: Indices, layout: FeatureLayout) -> Numbers:
        """Batches × stretches × sensors."""
        return self._of_aligned(self.alignment(series, groups), groups, layout)

    def _of_aligned(self, series: Array, groups: Indices, layout: FeatureLayout) -> Numbers:
        found = self.norms.deviations(stretch_means(series, layout), groups)
        return found.reshape(len(series), -1, len(layout.sensors))

    def reasons(
        self, series: Array, group: int, layout: FeatureLayout, limit: float, seconds: Numbers, units: dict[str, str]
    ) -> dict[str, str]:
        """By sensor, the oddest first. `seconds` are those that each phase of the series spans."""
        places, told = self.alignment.places(series, group), {}
        aligned = read_at(series, places)
        deviations = self._of_aligned(aligned[None], np.array([group]), layout)[0]
        for sensor, start, stop, size in find_departures(deviations, layout, limit):
            name, (phase, _) = layout.sensors[sensor], divmod(start, layout.points)
            ends = (places[[start, stop - 1]] / layout.points - phase).clip(0, 1) * seconds[phase]
            since, until = (_moment(end, ends[1], units[""]) for end in ends)
            own = np.arange(start, stop) * len(layout.sensors) + sensor
            value, centre = aligned[start:stop, sensor].mean(), self.norms.centres[group, own].mean()
            digits = int(np.clip(np.log10(abs(centre) / (abs(value - centre) + 1e-300) + 1) + 2, 3, 6))
            where = f" of phase {layout.phases[phase]}" if layout.phases[phase] else ""
            told[name] = (
                f"{name} is {'high' if size > 0 else 'low'} from {since} to {until}{where}: "
                f"{amount(value, units[name], digits)} (usually {amount(centre, digits=digits)})"
            )
        return told


def _moment(elapsed: float, latest: float, unit: str) -> str:
    if unit != "s":
        return f"sample {elapsed + 1:.0f}"
    unit, size = ("h", 3600) if latest > 36_000 else ("min", 60) if latest > 600 else ("s", 1)
    return amount(elapsed / size, unit)


def find_departures(deviations: Numbers, layout: FeatureLayout, limit: float) -> list[Departure]:
    """Of the sensors beyond the limit. Each runs as far as its points mostly stand off to that side."""
    spans, peaks, found = stretches(len(layout.phases), layout.points), np.abs(deviations).max(axis=0), []
    for sensor in (one for one in np.argsort(-peaks)[:MOST_NAMED].tolist() if peaks[one] > limit):
        own = deviations[:, sensor]
        size, (start, stop) = own[np.abs(own).argmax()], spans[np.abs(own).argmax()]
        first, single = start - start % layout.points, own * np.sign(size)
        sums = np.append(0, (single[first : first + layout.points] - min(single[start:stop].mean() / 2, OFF)).cumsum())
        stop = int((sums - np.minimum.accumulate(sums)).argmax()) or layout.points
        found.append(Departure(sensor, first + int(sums[:stop].argmin()), first + stop, float(size)))
    return found
