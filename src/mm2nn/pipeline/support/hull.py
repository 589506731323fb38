"""The region that a designed experiment covers: an ellipsoid around its runs, in coded units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.expressions import Expression, Reference, call, sum_terms

BEYOND = 1.55  # times the squared distance of the farthest run; that takes in the corners of a Box-Behnken cube
THINNEST = 1e-4  # of a factor's variance, across a direction in which no run moves, as in a mixture
PROBES = 512


@dataclass(frozen=True, eq=False)
class OutsideHull:
    """All that lies farther from the runs' centre than `limit`, by the squared Mahalanobis distance."""

    inputs: tuple[str, ...]
    centre: Numbers
    whitening: Numbers  # a column for each direction
    limit: float

    @property
    def named(self) -> tuple[str, ...]:
        return self.inputs

    @property
    def condition(self) -> Expression:
        centred = [
            call("-", Reference(f"{name}.known"), c) for name, c in zip(self.inputs, self.centre.tolist(), strict=True)
        ]
        along = (
            sum_terms([call("*", one, weight) for one, weight in zip(centred, weights, strict=True) if weight])
            for weights in self.whitening.T.tolist()
        )
        return call("greaterThan", sum_terms([call("*", one, one) for one in along]), self.limit)

    def holds(self, values: Mapping[str, Numbers]) -> Mask:
        centred = np.column_stack([values[name] for name in self.inputs]) - self.centre
        return np.asarray(((centred @ self.whitening) ** 2).sum(axis=1) > self.limit)


def outside_hull(runs: pd.DataFrame, random: np.random.Generator) -> tuple[OutsideHull, ...]:
    """Of the factors that are numbers. Empty where the runs cover all their ranges together."""
    names, x = tuple(runs.columns), runs.to_numpy()
    if len(names) < 2 or len(x) < 2 or not np.ptp(x, axis=0).all():
        return ()
    scales = x.std(axis=0)
    whitening = np.linalg.cholesky(np.linalg.inv(np.corrcoef(x.T) + THINNEST * np.eye(len(names))))
    whitening = np.where(np.abs(whitening) > 1e-9, whitening, 0) / scales[:, None]
    farthest = (((x - x.mean(axis=0)) @ whitening) ** 2).sum(axis=1).max()
    region = OutsideHull(names, x.mean(axis=0), whitening, BEYOND * float(farthest))
    corners = {name: random.choice([own.min(), own.max()], PROBES) for name, own in zip(names, x.T, strict=True)}
    return (region,) if region.holds(corners).any() else ()
