"""The outer folds of a validation, and which rows must stay together so that it never tests on what it trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.data import splits
from mm2nn.data.joins.keys import link_groups
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices
from mm2nn.learning.rows import Rows

Scheme: TypeAlias = Literal["shuffled", "groups", "blocks", "later", "runs"]
FOLDS = 3
ONE_HOLD_OUT_FROM = 20_000
FEWEST_TRAINING_ROWS = 4
FEWEST_SETTINGS = 10


def outer_splits(rows: Rows, grouped: bool, seed: int) -> dict[Scheme, list[Split]]:
    """The scheme that the model asks for comes first."""
    large, name = len(rows) >= ONE_HOLD_OUT_FROM, rows.metric.name
    schemes: dict[Scheme, list[Split]]
    if rows.order is not None:
        schemes = {"later": splits.later(rows.groups, rows.order, (0.8,) if large else (1 / 2, 2 / 3, 5 / 6))}
    else:
        count = 5 if large else FOLDS
        schemes = {
            "groups" if grouped else "shuffled": splits.shuffled_folds(
                rows.groups, count, np.random.default_rng(seed), rows.classes
            )
        }
        if not grouped:
            schemes["blocks"] = splits.blocks(rows.groups, count, rows.classes)
    for scheme, found in schemes.items():
        usable = [split for split in found if len(split.train) >= FEWEST_TRAINING_ROWS]
        # Few or uneven groups leave a single hold-out to luck, so there every fold is used.
        schemes[scheme] = usable[-1:] if large and len(np.unique(rows.groups)) >= 100 else usable
    if not next(iter(schemes.values())):
        cause = "`order by` leaves no later rows" if rows.order is not None else "`group by` leaves no other group"
        raise InputError(f"{name} can't be validated: {cause} to test on, or too few rows to train on")
    return {scheme: found for scheme, found in schemes.items() if found}


@dataclass(frozen=True, eq=False)
class Groups:
    """The cross-validation group of each row."""

    codes: Indices
    caveat: str = ""  # set where rows with identical inputs could not stay together


def validation_groups(
    table: pd.DataFrame, inputs: Sequence[str], groups: Indices | None, order: Indices | None
) -> Groups:
    """Joins declared groups, and rows with identical inputs, into cross-validation groups."""
    settings = np.zeros(len(table), np.intp)
    for name in inputs:
        codes, distinct = pd.factorize(table[name], use_na_sentinel=False)
        settings = pd.factorize(settings * len(distinct) + codes)[0]
        if settings.max() + 1 == len(table):
            break
    if order is not None:
        settings = _runs(settings, order)
    count = int(settings.max()) + 1

    if groups is not None:
        merged = link_groups([groups, settings])
        if np.bincount(merged).max() <= max(len(table) / 2, np.bincount(groups).max()):
            first_groups = pd.Series(groups).groupby(merged).transform("min")  # so units keep the groups' order
            return Groups(np.asarray(pd.factorize(first_groups, sort=True)[0], np.intp))
        return Groups(
            groups, "The groups share settings, so this is the error for a new group at settings seen before."
        )
    if count < len(table) and (count < FEWEST_SETTINGS or _only_names_settings(table[list(inputs)], count)):
        caveat = f"The rows repeat only {count} settings, so this is the error for repeats of those, not for new ones."
        return Groups(np.arange(len(table)), caveat)
    if order is None and count <= len(table) / 2:
        caveat = (
            f"The rows repeat {count:,} settings. Repeats were tested together, so this is the error at new settings."
        )
        return Groups(settings, caveat)
    return Groups(settings)


def _runs(settings: Indices, order: Indices) -> Indices:
    """In time, a setting that comes back is a fair test; only an unbroken run of it stays together."""
    sequence = np.argsort(order, kind="stable")
    runs = np.empty_like(settings)
    runs[sequence] = np.append(0, np.cumsum(np.diff(settings[sequence]) != 0))
    return runs


def _only_names_settings(given: pd.DataFrame, settings: int) -> bool:
    """Where the inputs are mere labels, a held-out setting is an unknown level and can't be predicted at all."""
    return given.select_dtypes("number").columns.empty and bool(given.nunique().max() > settings / 2)
