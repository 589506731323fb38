"""The smallest fault that a review would see, found by shifting the sensors of an ordinary batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.runtime.detectors import BatchFeatures
from mm2nn.analyses.batches.train.norms import quantile
from mm2nn.analyses.batches.train.review import Review
from mm2nn.ir.columns import Mask, Numbers, level_key
from mm2nn.signals.runs import Run

LEVELS = ("mean", "minimum", "maximum", "start", "end")  # the statistics that a shift moves
MOST_SENSORS, MOST_PEERS, HALVINGS = 24, 200, 6
SMALLEST, LARGEST = 0.1, 100.0  # standard deviations


def smallest_shifts(batches: BatchSet, review: Review, group: int) -> dict[str, tuple[float, float]]:
    """By sensor: the shift throughout the longest phase that is flagged in this group, and the usual scatter."""
    layout, phase = batches.layout, int(batches.samples.sum(axis=0).argmax())
    model = review.model if group < len(review.model.groups) else review.model.marked
    assert model
    peers = np.setdiff1d(np.flatnonzero(review.groups == group), review.fragments)
    points = slice(phase * layout.points, (phase + 1) * layout.points)
    row, courses = (
        int(peers[np.argsort(review.scores[peers])[len(peers) // 2]]),
        batches.series[peers[:MOST_PEERS], points],
    )
    off = np.abs(courses - quantile(courses, 0.5)).reshape(-1, len(layout.sensors))
    scatter = np.nan_to_num(quantile(off, 0.68))
    if not len(sensors := np.flatnonzero(scatter > 0)[:MOST_SENSORS]):
        return {}
    moved = np.array(
        [
            [
                name == one.sensor and one.phase == layout.phases[phase] and one.statistic in LEVELS
                for one in layout.features
            ]
            for name in layout.sensors
        ]
    )
    steps, raw = np.vstack([np.diag(side * scatter)[sensors] for side in (-1, 1)]), list[Run]()

    def is_flagged(shifts: Numbers) -> Mask:
        def runs() -> Iterator[tuple[int, Run]]:
            raw[:] = raw or [next(run for place, run in batches.runs() if place == row)]
            inside = np.isin(np.arange(len(raw[0].seconds)), raw[0].phases.get(level_key(layout.phases[phase]), []))
            return enumerate(replace(raw[0], values=raw[0].values + np.outer(inside, shift)) for shift in shifts)

        values, series = batches.values[row] + shifts @ moved, np.repeat(batches.series[[row]], len(shifts), axis=0)
        series[:, points] += shifts[:, None]
        own = model.norms.deviations(values, group), series, np.full(len(shifts), group)
        return model.detector.scores(BatchFeatures(*own, layout, runs, values)) > model.threshold

    low, high = np.full(len(steps), SMALLEST), np.full(len(steps), LARGEST)
    for _ in range(HALVINGS):
        is_seen = is_flagged(steps * (middle := np.sqrt(low * high))[:, None])
        low, high = np.where(is_seen, low, middle), np.where(is_seen, middle, high)
    sizes = high.reshape(2, -1).mean(axis=0) * scatter[sensors]
    return {layout.sensors[at]: (float(size), float(scatter[at])) for at, size in zip(sensors, sizes, strict=True)}
