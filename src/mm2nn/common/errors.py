"""Faults in what the user gave us, and missing extras, reported without a traceback."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

SHORT_WORD = 4  # letters, of which one slip changes a large share
MOST_NEIGHBOURS = 1_000
_TENSORFLOW = "tensorflow" if sys.platform == "darwin" else "tensorflow-cpu"
EXTRAS = {  # as in pyproject.toml, which an installed or packaged mm2nn does not have
    "dask": ("dask[distributed]>=2024.8",),
    "deep": ("keras>=3.6", "onnx>=1.16", "optuna>=4.0", f"{_TENSORFLOW}>=2.18"),
    "mlflow": ("mlflow-skinny>=3.2", "alembic>=1.13", "sqlalchemy>=2.1"),
    "onnx": ("onnx>=1.16",),
    "opcua": ("asyncua>=2.0",),
    "sql": ("sqlalchemy>=2.1", "psycopg[binary]>=3.2.1"),
    "tdms": ("nptdms>=1.10",),
    "tsfresh": ("tsfresh>=0.21",),
}


@dataclass(frozen=True, order=True)
class Position:
    """A place in a text file. Lines and columns count from 1."""

    file: str
    line: int
    column: int = 1
    source_line: str = ""


@dataclass(frozen=True)
class Fault:
    """One diagnostic: what is wrong, and where."""

    message: str
    position: Position | None = None
    check: str = ""  # a stable id, such as "unknown-name"

    def __str__(self) -> str:
        at = self.position
        if at is None:
            return self.message
        heading = f"{at.file}:{at.line}:{at.column}: {self.message}"
        if not at.source_line:
            return heading
        return f"{heading}\n    {at.source_line.expandtabs(1)}\n    {' ' * (at.column - 1)}^"


class InputError(Exception):
    """One or more faults in the user's model, data or documents."""

    def __init__(self, *faults: Fault | str) -> None:
        self.faults = tuple(Fault(fault) if isinstance(fault, str) else fault for fault in faults)
        super().__init__(*self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The tail of a message that suggests the nearest known word, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    near = (name for name in get_close_matches(word.lower(), by_lower_case) if _is_slip(word.lower(), name))
    return next((f'; did you mean "{by_lower_case[name]}"?' for name in near), "")


def _is_slip(word: str, name: str) -> bool:
    """Sharing some letters, as "voltage" and "age" do, is not enough."""
    shorter, longer = sorted((word, name), key=len)
    least = 0.6 if len(longer) <= SHORT_WORD else 0.72
    is_part = longer.startswith(shorter) or shorter in re.split(r"[\W_]+", longer)
    return is_part or SequenceMatcher(None, word, name).ratio() >= least


def similar_path(absent: Path) -> str:
    """As `did_you_mean`, among what its folder holds."""
    names = [path.name for path in islice(absent.parent.glob("[!.]*"), MOST_NEIGHBOURS)]
    nearest = get_close_matches(absent.name, names, n=1, cutoff=0.7)
    return f'; did you mean "{absent.with_name(nearest[0])}"?' if nearest and nearest != [absent.name] else ""


def require_extra(extra: str, asker: str, *modules: str) -> None:
    """Refuses unless these modules are installed, and imports none of them.

    The command names the libraries, so it works however mm2nn itself was installed.
    """
    if not all(map(find_spec, modules)):
        libraries = " ".join(f'"{library}"' for library in EXTRAS[extra])
        raise InputError(f"{asker} needs the extra `{extra}`: pip install {libraries}")
