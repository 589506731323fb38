"""A few numbers that stand for a data set, and how far two such fingerprints lie apart."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from mm2nn.signals.outlines import commonest, middle_and_spread, of_table, of_windows

if TYPE_CHECKING:
    from pyecore.ecore import EObject

    from mm2nn.language import CheckedModel

Fingerprint: TypeAlias = Mapping[str, Any]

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


def _of_statement(model: "CheckedModel", statement: "EObject | None") -> dict[str, Any]:
    from mm2nn.analyses.context import stated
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
    return dict(stated(model, statement)["recording"])


def _of_result(folder: Path) -> dict[str, Any]:
    import numpy as np

    from mm2nn.core.summaries import summary_of
    from mm2nn.pipeline.memory import MEMORY, Memory
    from mm2nn.scoring.classify.model import Setup

    summary = summary_of(folder)
    if "fingerprint" in summary:
        return dict(summary["fingerprint"])
    if summary.get("kind") == "classify":  # as first released, with windows in place of prototypes
        setup = Setup.read(folder)
        return of_windows(setup.familiar.examples, setup.channels) if setup.familiar else {}
    if summary.get("kind") != "predict":
        return dict(summary.get("context", {}).get("recording", {}))
    found: dict[str, Any] = {"numbers": {}, "levels": {}}
    if MEMORY in summary["files"]:
        found = of_table(Memory.read((folder / MEMORY).read_bytes()).kept_rows.table[[summary["metric"]]])
    for name, seen in summary["training_inputs"].items():
        if "levels" in seen:
            found["levels"][name] = commonest(dict(zip(seen["levels"], seen["shares"], strict=True)))
        else:
            found["numbers"][name] = middle_and_spread(np.array(seen["deciles"]))
    return found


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
