"""The usual value and spread of each feature in each peer group."""

from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Indices, Numbers
from mm2nn.signals.deviates import as_normal

NO_PEERS = -1


@dataclass(frozen=True, eq=False)
class Norms:
    """Peer groups × features. NaN where a group has too few values."""

    centres: Numbers
    scales: Numbers
    freedom: Numbers  # the degrees of freedom of each scale
    reach: Numbers | float = np.inf  # the largest deviation that each may count with
    tails: Numbers | float = 1  # how much farther than a bell curve its batches usually stray

    def deviations(self, values: Numbers, group: int | Indices) -> Numbers:
        found = as_normal((values - self.centres[group]) / self.scales[group], self.freedom[group])
        tails = np.broadcast_to(self.tails, self.centres.shape)[group]
        return np.asarray((found / tails).clip(-self.reach, self.reach))
