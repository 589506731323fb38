"""How far the prediction moves when one input alone takes its value from another training row."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers
from mm2nn.ir.predictor import Predictor
from mm2nn.results.summary import Importance

FEWEST_PAIRS, MOST_PAIRS, PREDICTIONS = 200, 1_000, 20_000


def importance(predictor: Predictor, table: pd.DataFrame, labels: Mapping[str, str], seed: int) -> list[Importance]:
    """The root mean square change, greatest first: of a number, or of the probability that passes to other levels.

    Fields that have one label change together.
    """
    if not labels:
        return []
    metric, table = predictor.metric, table[list(labels)]
    fields: dict[str, list[str]] = {}
    for name, label in labels.items():
        fields.setdefault(label, []).append(name)
    count = int(np.clip(PREDICTIONS // len(fields), FEWEST_PAIRS, MOST_PAIRS))
    own, donors = (
        table.iloc[rows].reset_index(drop=True)
        for rows in np.random.default_rng(seed).integers(len(table), size=(2, count))
    )

    def predicted(rows: pd.DataFrame) -> Numbers:
        return predictor.evaluate(rows)[list(metric.probabilities or [metric.predicted])].to_numpy(np.float64)

    def change(label: str) -> float:
        mixed = pd.concat([own.drop(columns=fields[label]), donors[fields[label]]], axis=1)
        moves = np.abs(predicted(mixed) - before).sum(axis=1) / (2 if metric.levels else 1)
        moves = moves[np.isfinite(moves)]
        return float(f"{np.sqrt(np.mean(moves**2)):.3g}") if len(moves) else 0.0

    before = predicted(own)
    changes = {label: change(label) for label in fields}
    return [Importance(name=name, change=changes[name]) for name in sorted(changes, key=lambda one: -changes[one])]
