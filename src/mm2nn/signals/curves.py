"""Brings a whole curve of any length to a given one, and tells curves from vibration."""

from collections.abc import Sequence

import numpy as np

from mm2nn.ir.columns import Array, Numbers
from mm2nn.signals.resampling import interval, standardise

FEWEST_SAMPLES, MOST_EMPTY = 4, 0.2
NEARLY_ALL, POINTS, MORE_ALIKE = 0.98, 64, 0.9
STRETCHES, STEADY = 16, 1 / 3  # a vibration has, in most stretches, more than this share of its whole spread


def resample_curve(values: Array, seconds: Numbers | None, length: int, span: float = 0) -> Array | None:
    """Samples × channels, evenly over the `span`, or with none from end to end. None if a channel has too few samples.

    With no `seconds`, each channel ends at its own last value, as a curve in a table's row does.
    """
    channels, clock = [], None if seconds is None else _elapsed(seconds)
    for channel in values.T:
        known = np.flatnonzero(np.isfinite(channel))
        places = np.arange(known.max(initial=0) + 1) if clock is None else clock
        if len(known) < max(FEWEST_SAMPLES, (1 - MOST_EMPTY) * len(places)):
            return None
        end = span or places[-1]
        averaged = max(round(min(end / places[-1] * len(places), len(places) + length * POINTS) / length), 1)
        fine = np.interp(np.linspace(0, end, length * averaged), places[known], channel[known])
        channels.append(fine.reshape(length, -1).mean(axis=1))
    return np.column_stack(channels).astype(np.float32)


def common_span(curves: Sequence[tuple[Array, Numbers | None]]) -> float:
    """The time that holds nearly all these curves; or 0, if they are more alike when stretched to one length."""
    ends = [duration_of(values) - 1 if seconds is None else _elapsed(seconds)[-1] for values, seconds in curves]
    span = float(np.quantile(ends, NEARLY_ALL, method="higher"))

    def scatter(span: float) -> float:
        shapes = [one.T for curve in curves if (one := resample_curve(*curve, POINTS, span)) is not None]
        return float(standardise(np.array(shapes, float)).var(axis=0).mean()) if shapes else 0.0

    return 0.0 if scatter(0) < MORE_ALIKE * scatter(span) else span


def duration_of(values: Array, seconds: Numbers | None = None) -> float:
    """In seconds; with none, in samples."""
    if seconds is None:
        return float(np.flatnonzero(np.isfinite(values).any(axis=1)).max(initial=-1) + 1)
    return round(float(_elapsed(seconds)[-1] + interval(seconds)), 6)


def side_by_side(signals: Sequence[Array]) -> Array:
    """From a table of rows × samples for each signal, to rows × samples × signals. The shorter end in gaps."""
    width = max(one.shape[1] for one in signals)
    return np.stack([np.pad(one, ((0, 0), (0, width - one.shape[1])), constant_values=np.nan) for one in signals], 2)


def vibrates(values: Array) -> bool:
    """Whether at least half of the channels swing about a level all along, where a curve would take a course."""
    values = np.where(np.isfinite(values), values, np.nanmean(values, axis=0))
    local = np.median([part.std(axis=0) for part in np.array_split(values, STRETCHES)], axis=0)
    return bool(np.mean(local > STEADY * values.std(axis=0)) >= 0.5)


def _elapsed(seconds: Numbers) -> Numbers:
    """A clock may start anew with each phase. Stamps that are coarser than the samples are spread evenly."""
    steps = np.diff(seconds)
    steps = np.where(steps < 0, interval(seconds), steps)
    if not steps.all():
        steps = np.full(len(steps), steps.mean() or 1.0)
    return np.append(0, steps.cumsum())
