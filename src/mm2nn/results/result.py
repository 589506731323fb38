"""What an analysis hands over to be written: its summary, its files and its printed account."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from markupsafe import Markup

from mm2nn.data import Dataset
from mm2nn.data.intake import Intake
from mm2nn.results.summary import BLANK, Summary

Content: TypeAlias = bytes | Callable[[Path], None]  # of a file: the bytes, or what writes them to a path
S = TypeVar("S", bound=Summary, covariant=True)


@dataclass(frozen=True)
class Result:
    """A result that is ready for its folder."""

    summary: Summary
    files: Mapping[str, Content]
    account: Callable[[Path], str]  # what `build` prints, given the result's folder
    shown: Mapping[str, Any]  # what its report was filled with, besides the summary
    inherited: Dataset | None = None  # the rows of a stored result that it has learned too


@dataclass(frozen=True)
class ResultParts(Generic[S]):
    """A result that several steps add to, before its report is made."""

    summary: S
    files: dict[str, Content] = field(default_factory=dict)
    figures: dict[str, Markup] = field(default_factory=dict)


def provenance(kind: str, folder: str, seed: int, digest: str, data: Dataset | Intake | None) -> dict[str, Any]:
    """The fields that every summary starts with. Its verdict and its files are filled in later."""
    fields = BLANK | {"mm2nn": version("mm2nn"), "kind": kind, "name": folder, "seed": seed, "model_sha256": digest}
    if data is None:
        return fields
    used = len(data.table) if isinstance(data, Dataset) else data.rows_read - sum(data.left_out.values())
    rows = {"rows": used, "rows_read": data.rows_read, "left_out": data.left_out}
    return fields | {"data_sha256": data.digest, **rows, "notes": data.notes}
