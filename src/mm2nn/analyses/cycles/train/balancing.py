"""A training set in which every cluster has about as many shapes."""

import numpy as np

from mm2nn.ir.columns import Indices, Numbers

MOST_OF_EACH = 2_000
FEWEST_OF_EACH = 50  # undersampling goes no lower, so that one tiny cluster does not empty the others


def balance_shapes(shapes: Numbers, labels: Indices, method: str, seed: int) -> tuple[Numbers, Indices, int]:
    """With the number of shapes, at the start, that were measured and not made up."""
    from imblearn.over_sampling import ADASYN, SMOTE
    from imblearn.under_sampling import RandomUnderSampler

    counts = dict(zip(*map(np.ndarray.tolist, np.unique(labels, return_counts=True)), strict=True))
    most = min(
        max(min(counts.values()), FEWEST_OF_EACH) if method == "undersample" else max(counts.values()), MOST_OF_EACH
    )
    if len(counts) == 1:
        return shapes[:most], labels[:most], min(most, len(labels))
    shares = {label: min(count, most) for label, count in counts.items()}
    rows, labels = RandomUnderSampler(sampling_strategy=shares, random_state=seed).fit_resample(
        np.arange(len(labels))[:, None], labels
    )
    shapes, measured = shapes[rows[:, 0]], len(labels)
    for label in (label for label, count in counts.items() if 1 < count < most and method != "undersample"):
        settings, neighbours = {"sampling_strategy": {label: most}, "random_state": seed}, min(counts[label] - 1, 5)
        smote = SMOTE(k_neighbors=neighbours, **settings)
        sampler = ADASYN(n_neighbors=neighbours, **settings) if method == "adasyn" else smote
        try:
            shapes, labels = sampler.fit_resample(shapes, labels)
        except (RuntimeError, ValueError):  # ADASYN draws near other clusters, and this one has none near it
            shapes, labels = smote.fit_resample(shapes, labels)
    return shapes, labels, measured
