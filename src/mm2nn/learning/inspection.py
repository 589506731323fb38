"""Pass or fail: which levels are bad, what the two mistakes cost, and the threshold that follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mm2nn.ir.columns import Mask, Numbers, level_key

GOOD_WORDS = {"good", "ok", "okay", "pass", "passed", "accept", "accepted", "io", "i.o.", "none"}
TRUST = 2.0  # the weight of the probabilities as they stand, against the evidence of held-out rows
SUREST = 1e-6


@dataclass(frozen=True)
class Inspection:
    """What a model says of a category. With no levels named, all are bad but one with a name such as "ok"."""

    bad: tuple[str, ...] = ()
    escape_cost: float = 0.0  # of a bad part that is passed
    reject_cost: float = 0.0  # of a good part that is rejected

    @property
    def has_costs(self) -> bool:
        return bool(self.escape_cost and self.reject_cost)

    def is_bad(self, levels: Sequence[str]) -> Mask:
        """For each level. All are false if it can't be told."""
        keys = [level_key(level) for level in levels]
        if self.bad:
            return np.isin(keys, [level_key(level) for level in self.bad])
        is_good = np.isin(keys, list(GOOD_WORDS))
        return np.asarray(~is_good & (is_good.sum() == 1))

    def cost(self, is_bad: Mask, is_rejected: Mask) -> float:
        """Of all the mistakes in these rows."""
        return float(
            self.escape_cost * (is_bad & ~is_rejected).sum() + self.reject_cost * (is_rejected & ~is_bad).sum()
        )

    def threshold(self, chances: Numbers, is_bad: Mask) -> float:
        """The chance of being bad from which rejecting is cheaper, once Platt scaling has corrected those chances."""
        from scipy.optimize import minimize
        from scipy.special import expit, logit

        scores = logit(np.clip(chances, SUREST, 1 - SUREST))

        def surprise(line: Numbers) -> float:
            corrected = np.exp(line[0]) * scores + line[1]
            return float((np.logaddexp(0, corrected) - is_bad * corrected).sum() + TRUST * line @ line / 2)

        log_slope, offset = minimize(surprise, np.zeros(2)).x
        found = expit((np.log(self.reject_cost / self.escape_cost) - offset) / np.exp(log_slope))
        return float(np.clip(found, SUREST, 1 - SUREST))


UNSTATED = Inspection()
