"""A few numbers that stand for a data set, and how far two such fingerprints lie apart."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from pyecore.ecore import EObject

    from mm2nn.core.columns import Numbers
    from mm2nn.language import CheckedModel

Fingerprint: TypeAlias = Mapping[str, Any]

DIGITS = 4
MOST_LEVELS = 20
FARTHEST = 3.0  # so that one wild column can't outweigh all the others
UNKNOWN = 1.0


def fingerprint(source: "Path | CheckedModel", statement: "EObject | None" = None) -> dict[str, Any]:
    """Of a result folder, or of the data of a model's statement.

    `numbers` has a middle and a spread, `levels` the shares of a category, and `spectra` each band's power in bels.
    """
    found = _of_result(source) if isinstance(source, Path) else _of_statement(source, statement)
    return {part: values for part, values in found.items() if values}


def distance(a: Fingerprint, b: Fingerprint) -> float:
    """0 for data alike. 1 is a shift by one spread, a spectrum 10 dB away, or nothing to compare."""
    parts = list(_parts(a, b))
    return sum(parts) / len(parts) if parts else UNKNOWN


def of_table(table: "pd.DataFrame") -> dict[str, Any]:
    import numpy as np

    known = {str(name): column.dropna() for name, column in table.items() if column.notna().any()}
    return {
        "numbers": {
            name: _spread(np.unique(np.quantile(column, np.arange(1, 10) / 10)))
            for name, column in known.items()
            if column.dtype != "category"
        },
        "levels": {
            name: _shares(column.value_counts(normalize=True).to_dict())
            for name, column in known.items()
            if column.dtype == "category"
        },
    }


def of_windows(features: "Numbers", channels: tuple[str, ...]) -> dict[str, Any]:
    """From `signals.spectra.features`. The median spectrum is little moved by a few faulty runs."""
    import numpy as np

    from mm2nn.signals.spectra import STATISTICS

    own = dict(zip(channels, np.split(features, len(channels), axis=1), strict=True))
    bands = {name: np.median(values[:, len(STATISTICS) :], axis=0) for name, values in own.items()}
    return {
        "numbers": {
            f"{name}_{statistic}": _spread(values[:, STATISTICS.index(statistic)])
            for name, values in own.items()
            for statistic in ("log_rms", "log_kurtosis")
        },
        "spectra": {name: values.round(2).tolist() for name, values in bands.items()},
    }


def _of_statement(model: "CheckedModel", statement: "EObject | None") -> dict[str, Any]:
    from mm2nn.language import folder

    if statement is None or folder(statement) not in model.datasets:
        return {}
    if statement.eClass.name == "Classify":
        from mm2nn.analyses.classify import from_statement
        from mm2nn.analyses.classify.gathering import gathered
        from mm2nn.signals.spectra import features

        windows = gathered(from_statement(model, statement, 0)).windows
        return of_windows(features(windows.values), windows.channels)
    if statement.eClass.name == "Predict":
        table = model.datasets[folder(statement)].table
        return of_table(table[table[statement.metric.name].notna()])
    return {}


def _of_result(folder: Path) -> dict[str, Any]:
    import numpy as np

    from mm2nn.analyses.results import summary_of
    from mm2nn.pipeline.memory import MEMORY, Memory
    from mm2nn.scoring.classify.model import setup_of

    summary = summary_of(folder)
    if summary.get("kind") == "classify":
        setup = setup_of(folder)
        return of_windows(setup.familiar.examples, setup.channels) if setup.familiar else {}
    if summary.get("kind") != "predict":
        return {}
    found: dict[str, Any] = {"numbers": {}, "levels": {}}
    if MEMORY in summary["files"]:
        found = of_table(Memory.read((folder / MEMORY).read_bytes()).kept_rows.table[[summary["metric"]]])
    for name, seen in summary["training_inputs"].items():
        if "levels" in seen:
            found["levels"][name] = _shares(dict(zip(seen["levels"], seen["shares"], strict=True)))
        else:
            found["numbers"][name] = _spread(np.array(seen["deciles"]))
    return found


def _spread(values: "Numbers") -> list[float]:
    return [float(f"{value:.{DIGITS}g}") for value in (values.mean(), values.std())]


def _shares(shares: Mapping[Any, float]) -> dict[str, float]:
    from mm2nn.core.columns import level_key

    commonest = sorted(shares, key=lambda level: (-shares[level], level))[:MOST_LEVELS]
    return {level_key(level): round(shares[level], DIGITS) for level in commonest if shares[level]}


def _parts(a: Fingerprint, b: Fingerprint) -> Iterator[float]:
    for part, apart in (("numbers", _shift), ("levels", _turnover), ("spectra", _loudness)):
        theirs = b.get(part, {})
        if found := [
            min(apart(one, theirs[name]), FARTHEST) for name, one in a.get(part, {}).items() if name in theirs
        ]:
            yield sum(found) / len(found)


def _shift(a: list[float], b: list[float]) -> float:
    """Wasserstein's distance between two bell curves, in their spread."""
    apart, spread = math.dist(a, b), max(a[1], b[1])
    return apart / spread if spread else FARTHEST * bool(apart)


def _turnover(a: Mapping[str, float], b: Mapping[str, float]) -> float:
    return sum(abs(a.get(level, 0) - b.get(level, 0)) for level in a.keys() | b.keys()) / 2


def _loudness(a: list[float], b: list[float]) -> float:
    return math.dist(a, b) / math.sqrt(len(a)) if len(a) == len(b) else UNKNOWN
