"""A metric that is mostly zero, such as scrap: why its R² is low, and what can still be told of it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import hypergeom

from mm2nn.pipeline.scores import Score

MOSTLY, CHANCE, MOST_KEPT = 0.5, 0.025, 6


def remark_on_zeros(score: Score, metric: str, inputs: Sequence[str]) -> Iterator[str]:
    """The advice keeps the inputs, since a few rare cases may not prove them again as a category."""
    measured, predicted = score.measured[:, 0], score.predicted[:, 0]
    has_any = measured > 0
    if score.is_category or measured.min() < 0 or not 0 < has_any.mean() < MOSTLY:
        return
    cause = f"{metric} is 0 in {1 - has_any.mean():.0%} of the rows, so a few large values decide its R²."
    is_high = predicted > np.quantile(predicted, 0.75)
    if inputs and hypergeom.sf(has_any[is_high].sum() - 1, len(has_any), has_any.sum(), is_high.sum()) < CHANCE:
        cause += (
            f" The model does show where the risk lies: of the quarter of tested rows that it put highest, "
            f"{has_any[is_high].mean():.0%} had some, against {has_any[~is_high].mean():.0%} of the others."
        )
    yield cause
    keep = f" {{ keep {', '.join(inputs)} }}" * (0 < len(inputs) <= MOST_KEPT)
    yield (
        f'For the chance that there is any, add `metric any_{metric}: category = if({metric} > 0, "some", "none")` '
        f"to the process, and `predict any_{metric}{keep}`."
    )
