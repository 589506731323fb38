"""The model for a metric that nothing predicts: its mean, or each level's share."""

import numpy as np

from mm2nn.core.estimators import Linear
from mm2nn.core.program import Estimate
from mm2nn.learning.plan import Trained
from mm2nn.learning.rows import Rows


def train_mean(rows: Rows) -> Trained:
    means = rows.targets.mean(axis=0).tolist()
    steps = tuple(Estimate((f"mean.{place}",), Linear(np.zeros(0), mean), ()) for place, mean in enumerate(means))
    return Trained((), steps, tuple(step.gives[0] for step in steps))
