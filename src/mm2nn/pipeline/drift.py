"""Drift, as it shows in held-out errors that wander along the table."""

import numpy as np

from mm2nn.core.columns import Numbers

STRETCHES, FEWEST_ROWS = 12, 48
WANDERING = 3.5  # an F statistic, which chance passes about once in 5,000 tables
AHEAD = 0.25  # of the table's length


def wanders(residuals: Numbers) -> bool:
    """Whether stretches of these errors, which are in sequence, lean to different sides."""
    if len(residuals) < FEWEST_ROWS:
        return False
    means, noise = _stretches(residuals)
    return bool(means.var(ddof=1) > WANDERING * noise)


def growth_ahead(residuals: Numbers) -> float:
    """The factor by which the error is expected to grow, if its bias goes on as a random walk from where it is now."""
    if not wanders(residuals):
        return 1.0
    means, noise = _stretches(residuals)
    step = 1.5 * max(np.mean(np.diff(means) ** 2) - 2 * noise, 0)  # means of stretches show 2/3 of a walk's steps
    bias = max(means[-1] ** 2 - noise, 0) + step * (1 / 3 + AHEAD * STRETCHES / 2)
    return max(float(np.sqrt((residuals.var() - means.var() + bias) / np.mean(residuals**2))), 1.0)


def _stretches(residuals: Numbers) -> tuple[Numbers, float]:
    """The mean of each, and the variance that chance alone gives such a mean."""
    parts = np.array_split(residuals, STRETCHES)
    return np.array([part.mean() for part in parts]), float(np.mean([part.var(ddof=1) / len(part) for part in parts]))
