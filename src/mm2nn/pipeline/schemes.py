"""The outer folds of a validation."""

from typing import Literal, TypeAlias

import numpy as np

from mm2nn.core.faults import InputError
from mm2nn.data import splits
from mm2nn.data.splits import Split
from mm2nn.learning.rows import Rows

Scheme: TypeAlias = Literal["shuffled", "groups", "blocks", "later"]

FOLDS = 3
ONE_HOLD_OUT_FROM = 20_000
FEWEST_TRAINING_ROWS = 4


def outer_splits(rows: Rows, grouped: bool, seed: int) -> dict[Scheme, list[Split]]:
    """The scheme that the model asks for comes first."""
    large, name = len(rows) >= ONE_HOLD_OUT_FROM, rows.metric.name
    schemes: dict[Scheme, list[Split]]
    if rows.order is not None:
        schemes = {"later": splits.later(rows.units, rows.order, (0.8,) if large else (1 / 2, 2 / 3, 5 / 6))}
    else:
        count = 5 if large else FOLDS
        schemes = {
            "groups" if grouped else "shuffled": splits.shuffled(
                rows.units, count, np.random.default_rng(seed), rows.classes
            )
        }
        if not grouped:
            schemes["blocks"] = splits.blocks(rows.units, count, rows.classes)
    for scheme, found in schemes.items():
        usable = [split for split in found if len(split.train) >= FEWEST_TRAINING_ROWS]
        # Few or uneven groups leave a single hold-out to luck, so there every fold is used.
        schemes[scheme] = usable[-1:] if large and len(np.unique(rows.units)) >= 100 else usable
    if not next(iter(schemes.values())):
        cause = "`order by` leaves no later rows" if rows.order is not None else "`group by` leaves no other group"
        raise InputError(f"{name} can't be validated: {cause} to test on, or too few rows to train on")
    return {scheme: found for scheme, found in schemes.items() if found}
