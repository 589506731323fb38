"""How far windows lie from those of training."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads `spatial` on first use

from mm2nn.core.columns import Numbers


@dataclass(frozen=True, eq=False)
class Familiar:
    examples: Numbers  # prototypes: each is the mean of the features of a few like windows
    scales: Numbers  # of each feature
    limit: float  # the distance within which the windows of an unseen run usually stay

    def distances(self, features: Numbers) -> Numbers:
        """To the nearest example; the limit is 1."""
        return np.asarray(self._apart(features).min(axis=1) / self.limit)

    def departures(self, features: Numbers) -> Numbers:
        """Of each feature from the nearest example's, in its scale."""
        return np.asarray((features - self.examples[self._apart(features).argmin(axis=1)]) / self.scales)

    def _apart(self, features: Numbers) -> Numbers:
        return np.asarray(scipy.spatial.distance.cdist(features / self.scales, self.examples / self.scales))
