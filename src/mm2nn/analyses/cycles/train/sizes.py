"""The amplitudes and durations that the cycles of each cluster may have."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

Limits: TypeAlias = dict[str, tuple[float, float]]
LEAST_MARGIN = 0.05  # of the logarithm


def find_limits(labels: Indices, sizes: Mapping[str, Numbers], count: int) -> list[Limits]:
    """Fences outside the deciles of the logarithms, so that a tenth of faulty cycles does not widen them."""
    limits = [Limits() for _ in range(count)]
    for name, values in sizes.items():
        groups = {k: np.log(own) for k in range(count) if len(own := values[(labels == k) & (values > 0)])}
        # A few cycles scatter less than new ones will, so no cluster has a smaller margin than the largest.
        least = max(_margin(max(groups.values(), key=len)), LEAST_MARGIN) if groups else 0
        for label, own in groups.items():
            fences = np.quantile(own, [0.1, 0.9]) + max(_margin(own), least) * np.array([-1, 1])
            limits[label][name] = float(np.exp(fences[0])), float(np.exp(fences[1]))
    return limits


def _margin(values: Numbers) -> float:
    """For fences 4.5 standard deviations out. Where two sizes are usual, their scatter counts and not their gap."""
    lowest, low, high, highest = np.quantile(values, [0.1, 0.25, 0.75, 0.9])
    return float(min(1.25 * (highest - lowest), 5 * (low - lowest + highest - high)))
