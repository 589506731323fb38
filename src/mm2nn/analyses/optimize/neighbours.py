"""How far settings are from the nearest run that was made: to choose new runs, and to settle ties."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mm2nn.core.columns import Column, Numbers, to_table
from mm2nn.learning.preparation import Preparation

MOST_ROWS = 5_000
THINNEST = 0.01  # variance, in correlations, that is granted to any direction
LEAST_SPACING = 0.35  # standard deviations; repeats with a little jitter must not shrink the spacing to nothing


class Neighbours:
    """Distances count more across the directions in which the rows hardly spread."""

    def __init__(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        table = table[list(names)].drop_duplicates()
        table = table.iloc[:: len(table) // MOST_ROWS + 1]
        self._preparation = Preparation.learn(table, names)
        self._features = [one for one in self._preparation.linear_features() if one.role != "gap"]
        x = self._preparation.matrix(table, self._features)
        self._centre, scales = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        scaled = (x - self._centre) / scales
        spreads, axes = np.linalg.eigh(scaled.T @ scaled / len(x))
        self._whitening = axes / scales[:, None] / np.sqrt(spreads + THINNEST)
        self._tree = KDTree((x - self._centre) @ self._whitening)
        gaps = self._tree.query(self._tree.data, k=2)[0][:, 1] if len(x) > 1 else np.zeros(1)
        self.spacing = max(float(np.median(gaps)), LEAST_SPACING)

    def places(self, settings: Mapping[str, Column], rows: int) -> Numbers:
        table = to_table({name: settings[name] for name in self._preparation.inputs}, pd.RangeIndex(rows))
        return np.asarray((self._preparation.matrix(table, self._features) - self._centre) @ self._whitening)

    def distance(self, places: Numbers) -> Numbers:
        """To the nearest training row."""
        return np.asarray(self._tree.query(places)[0])
