"""The limits of a control chart of moving means, for values that may run on from row to row."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Numbers

WINDOWS = (30, 200, 1_000)  # rows: the first finds a shift soon, and the others find a small one
FEWEST = 20
OPENS_AT = (FEWEST, 60, 1_000)  # rows, from which each window takes as many as there are
SIGMAS, TIGHT_SIGMAS = 3.0, 2.4
CALM = (0.4, 0.5)  # wander over the validated error: up to which limits are tight, and from which they are not
ROWS_TO_A_FALSE_ALARM = 370  # at least, on average, as for a Shewhart chart; benchmarks/feedback.py measures it
SLIP = 4.0  # times the usual error, beyond which a value counts as no farther out
BLOCKS = (1, 4, 16, 64)  # rows. Slow wander under fast noise shows only in the means of blocks.
SETTLED = 200  # rows, from which their own wander takes over from that of validation
MOST_PERSISTENT = 0.995


@dataclass(frozen=True)
class Point:
    """The mean of the latest rows, and how far from 0 chance may take it."""

    rows: int
    mean: float
    limit: float

    @property
    def excess(self) -> float:
        """Over 1 beyond the upper limit."""
        return self.mean / self.limit if self.limit else float(np.sign(self.mean)) * np.inf if self.mean else 0.0


def latest_points(
    values: Numbers, *, least: float = 0, least_spread: float = 0, wander: float = 0, first: float = SIGMAS
) -> list[Point]:
    """One for each window that is open. No limit is below `least`, and no spread counts as below the other.

    The first window's limit lies `first` standard errors out.
    A few rows can't show how far a slow wander goes, so that of validation stands in until there are enough.
    """
    wander *= min(SETTLED / max(len(values), 1), 1) ** 0.5
    windows = [min(rows, len(values)) for rows, fewest in zip(WINDOWS, OPENS_AT, strict=True) if len(values) >= fewest]
    errors = [
        max(standard_error(values, rows), least_spread / rows**0.5, wander * (WINDOWS[0] / rows) ** 0.25)
        for rows in windows
    ]
    return [
        Point(rows, float(values[-rows:].mean()), float(max(sigmas * error, least)))
        for rows, error, sigmas in zip(windows, errors, (first, SIGMAS, SIGMAS), strict=False)
    ]


def sigmas_for_bias(wander: float | None, validated: float) -> float:
    """Errors that hardly wandered in validation leave false alarms to spare, which buy an earlier true one."""
    return float(np.interp(wander / validated, CALM, (TIGHT_SIGMAS, SIGMAS))) if wander and validated else SIGMAS


def standard_error(values: Numbers, rows: int) -> float:
    """Of the mean of the latest rows, by an AR(1) model of all the values, and of their means in blocks.

    The rows since the likeliest shift have a mean of their own, or it would pass for wander and widen its own limits.
    """
    since = max(rows_since_shift(values), min(rows, WINDOWS[0]))
    parts = [part for part in (values[:-since], values[-since:]) if len(part) >= FEWEST // 2]
    deviations, variances = np.concatenate([part - part.mean() for part in parts]), [0.0]
    for size in BLOCKS:
        if (count := len(deviations) // size) >= FEWEST and 4 * size <= rows:
            means = deviations[-count * size :].reshape(count, size).mean(axis=1)
            variances.append(_variance_of_mean(means, rows // size, len(parts), is_cautious=size == 1))
    return float(np.sqrt(max(variances)))


def wander_of(errors: Numbers) -> float | None:
    """The root mean square of the mean of a first window of neighbouring errors. None if they fill too few windows."""
    if len(errors) < 4 * (rows := WINDOWS[0]):
        return None
    reach = SLIP * np.quantile(np.abs(errors), 0.8)
    sums = np.append(0, np.cumsum(errors.clip(-reach, reach)))
    return float(np.sqrt(np.mean((sums[rows:] - sums[:-rows]) ** 2)) / rows)


def rows_since_shift(values: Numbers) -> int:
    """How many of the latest values most likely have another mean than 0."""
    return int(np.argmax(np.cumsum(values[::-1]) ** 2 / np.arange(1, len(values) + 1))) + 1


def _variance_of_mean(deviations: Numbers, rows: int, means: int, *, is_cautious: bool) -> float:
    if not (total := float(deviations @ deviations)):
        return 0.0
    count, plain = len(deviations), float(deviations[1:] @ deviations[:-1]) / total
    rho = plain + means * (1 + 3 * plain) / count  # each mean that was taken out has lowered it
    rho = float(
        np.clip(rho + is_cautious * max(plain, 0.2) * 2 / count**0.5 * (1 - plain**2) ** 0.5, 0, MOST_PERSISTENT)
    )
    spread, lags = total / (count - means) * max((1 - plain**2) / (1 - rho**2), 1), np.arange(1, rows)
    return float(spread / rows * (1 + 2 * np.sum((1 - lags / rows) * rho**lags)))
