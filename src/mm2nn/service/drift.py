"""How far an input's latest values have moved from those of training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mm2nn.core.columns import level_key

FEWEST_VALUES = 100  # with fewer, chance alone looks like drift
SMALLEST_SHARE = 0.001  # keeps an empty bin's logarithm finite
BINS = 10


def drift(values: Sequence[Any], training: Mapping[str, Any]) -> float | None:
    """The population stability index. `training` is an entry of a summary's `training_inputs`.

    The last bin holds what training never saw. Levels past the commonest share a bin, as they would be too thin alone.
    """
    if len(values) < FEWEST_VALUES:
        return None
    shares = training["shares"]
    if "levels" in training:
        shares = [*shares[: BINS - 1], sum(shares[BINS - 1 :])]
        places = {level_key(level): min(place, BINS - 1) for place, level in enumerate(training["levels"])}
        bins = np.array([places.get(level_key(value), len(shares)) for value in values])
    else:
        numbers = np.array(values, np.float64)
        outside = (numbers < training["low"]) | (numbers > training["high"])
        bins = np.where(outside, len(shares), np.searchsorted(training["deciles"], numbers))
    found = np.maximum(np.bincount(bins, minlength=len(shares) + 1) / len(values), SMALLEST_SHARE)
    expected = np.maximum([*shares, 0], SMALLEST_SHARE)
    return float(((found - expected) * np.log(found / expected)).sum())
