"""A few numbers that stand for a data set, and how far two such fingerprints lie apart."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

# `numbers` has a middle and a spread, `levels` the shares of a category, and `spectra` each band's power in bels.
Fingerprint: TypeAlias = Mapping[str, Any]

FARTHEST = 3.0  # so that one wild column can't outweigh all the others
UNKNOWN = 1.0


def distance(a: Fingerprint, b: Fingerprint) -> float:
    """0 for data alike. 1 is a shift by one spread, a spectrum 10 dB away, or nothing to compare."""
    parts = list(_parts(a, b))
    return sum(parts) / len(parts) if parts else UNKNOWN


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
