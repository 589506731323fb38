"""Statistics and spectra that outline a table, windows or a recording in a few numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers, level_key

DIGITS = 4
MOST_LEVELS = 20
WINDOW, MOST_SAMPLES = 128, 100_000


def of_table(table: pd.DataFrame) -> dict[str, Any]:
    """The mean and spread of each number column, and the commonest levels of the others."""
    known = {str(name): column.dropna() for name, column in table.items() if column.notna().any()}
    return {
        "numbers": {
            name: middle_and_spread(np.unique(np.quantile(column, np.arange(1, 10) / 10)))
            for name, column in known.items()
            if column.dtype != "category"
        },
        "levels": {
            name: commonest(column.value_counts(normalize=True).to_dict())
            for name, column in known.items()
            if column.dtype == "category"
        },
    }


def of_windows(features: Numbers, channels: tuple[str, ...]) -> dict[str, Any]:
    """From `signals.spectra.features`. The median spectrum is little moved by a few faulty runs."""
    from mm2nn.signals.spectra import STATISTICS

    own = dict(zip(channels, np.split(features, len(channels), axis=1), strict=True))
    bands = {name: np.median(values[:, len(STATISTICS) :], axis=0) for name, values in own.items()}
    return {
        "numbers": {
            f"{name}_{statistic}": middle_and_spread(values[:, STATISTICS.index(statistic)])
            for name, values in own.items()
            for statistic in ("log_rms", "log_kurtosis")
        },
        "spectra": {name: values.round(2).tolist() for name, values in bands.items()},
    }


def of_recording(table: pd.DataFrame) -> dict[str, Any]:
    """The table's, with a spectrum for each number column that varies."""
    from mm2nn.signals.spectra import spectrum

    table, spectra = table.head(MOST_SAMPLES), {}
    for name, column in table.select_dtypes("number").items():
        values = column.dropna().to_numpy()
        if len(values) >= WINDOW and np.ptp(values):
            windows = values[: len(values) // WINDOW * WINDOW].reshape(-1, WINDOW, 1)
            spectra[str(name)] = np.median(spectrum(windows)[:, 0], axis=0).round(2).tolist()
    return of_table(table) | {"spectra": spectra}


def middle_and_spread(values: Numbers) -> list[float]:
    """The mean and the standard deviation, rounded."""
    return [float(f"{value:.{DIGITS}g}") for value in (values.mean(), values.std())]


def commonest(shares: Mapping[Any, float]) -> dict[str, float]:
    """The largest shares, rounded."""
    kept = sorted(shares, key=lambda level: (-shares[level], level))[:MOST_LEVELS]
    return {level_key(level): round(shares[level], DIGITS) for level in kept if shares[level]}
