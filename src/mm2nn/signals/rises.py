"""The levels between which a repeating signal moves, and the rises at which a cycle might start."""

from dataclasses import dataclass

import numpy as np
import scipy  # loads its parts when they are first used, which keeps other commands quick

from mm2nn.ir.columns import Numbers
from mm2nn.signals.resampling import vertex
from mm2nn.signals.rest import points_down, rest_level, runs_of

SMOOTHING, FLAT = 0.01, 0.15  # of a period; a top that is level for so long has no peak, only its edge
THRESHOLD, PROMINENCE, EDGE, FOOT = 0.35, 0.25, 0.3, 0.05  # of a cycle's height


@dataclass(frozen=True)
class SignalLevels:
    """Of a recording's cycles."""

    low: float
    high: float
    spread: float  # standard deviation
    roughness: float  # that of the steps from sample to sample, over the spread

    @property
    def threshold(self) -> float:
        return self.low + THRESHOLD * (self.high - self.low)


def smooth_signal(values: Numbers, period: float) -> Numbers:
    """A Gaussian filter whose width is a fixed share of the period."""
    return np.asarray(scipy.ndimage.gaussian_filter1d(values, max(SMOOTHING * period, 0.5), mode="nearest"))


def measure_levels(values: Numbers, period: float) -> SignalLevels | None:
    """From the stretches that repeat one period later, which neither idling nor a jam does."""
    lag = round(period)
    if len(values) < 2 * lag:
        return None

    def variance(x: Numbers) -> Numbers:
        return np.maximum(scipy.ndimage.uniform_filter1d(x * x, lag) - scipy.ndimage.uniform_filter1d(x, lag) ** 2, 0)  # type: ignore[no-any-return]

    centred = values - np.median(values)
    smooth = smooth_signal(centred, period)
    own, likeness = variance(smooth)[:-lag], variance(smooth[lag:] - smooth[:-lag])
    repeating = (likeness < 0.6 * own) & (own > 1e-4 * own.max())
    if repeating.sum() < lag / 2:
        return None
    low, high, spread, steps = (
        float(np.median(rolling[: len(repeating)][repeating]))
        for rolling in (
            scipy.ndimage.minimum_filter1d(smooth, lag),
            scipy.ndimage.maximum_filter1d(smooth, lag),
            variance(centred),
            variance(np.diff(centred)),
        )
    )
    return SignalLevels(
        low + float(np.median(values)), high + float(np.median(values)), spread**0.5, (steps / spread) ** 0.5
    )


def find_rest(values: Numbers, period: float, low: float, high: float) -> tuple[float, bool]:
    """Where between a cycle's lowest and highest value the signal rests, and whether strokes leave that downwards."""
    shares = (smooth_signal(values, period) - low) / (high - low or 1)
    rest = rest_level(shares, period, -low / (high - low or 1))
    return rest, points_down(shares, period, rest)


def find_rises(values: Numbers, period: float, height: float, threshold: float, rest: float, held: float) -> Numbers:
    """A row for each rise that ends above the threshold: its foot, its edge and its first peak, in samples.

    A rise from below the level of rest counts from that level, as the first one after idling does. One that
    stays above `held` for a whole period counts too, though it has no peak in sight.
    """
    smooth, reach = smooth_signal(values, period), int(period)
    tops = scipy.signal.find_peaks(smooth, height=threshold, prominence=PROMINENCE * height, wlen=2 * reach + 3)[0]
    above = runs_of(smooth > held)
    for since, until in above[(above[:, 1] - above[:, 0] > reach) & (above[:, 0] > 0)].tolist():
        if tops.searchsorted(since) == tops.searchsorted(since + reach // 2):
            tops = np.sort(
                np.append(tops[(tops < since) | (tops > until)], since + smooth[since : since + reach // 2].argmax())
            )
    summits, found, previous = np.append(scipy.signal.find_peaks(smooth, height=threshold)[0], len(smooth) - 1), [], 0
    for top in tops.tolist():
        first = max(top - reach, previous)
        before, previous = smooth[first : top + 1], top
        base = max(before.min(), rest)
        climb = before[-1] - base
        if climb >= PROMINENCE * height:
            foot, under = (first + int(np.flatnonzero(before <= base + share * climb)[-1]) for share in (FOOT, EDGE))
            edge = under + (base + EDGE * climb - smooth[under]) / (smooth[under + 1] - smooth[under])
            peak = int(summits[np.searchsorted(summits, edge)])
            is_flat = smooth[peak : peak + int(FLAT * period) + 2].min() > smooth[peak] - FOOT * climb
            found.append((foot, edge, edge if is_flat else peak + vertex(smooth[peak - 1 : peak + 2])))
    return np.array(found).reshape(-1, 3)
