"""What an analysis hands over to be written: its summary, its files and its printed account."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from markupsafe import Markup

from mm2nn.data import Dataset
from mm2nn.data.intake import Intake

Content: TypeAlias = bytes | Callable[[Path], None]


@dataclass(frozen=True)
class Result:
    summary: Mapping[str, Any]
    files: Mapping[str, Content]  # the bytes, or what writes them to a path
    account: str  # what `build` prints
    shown: Mapping[str, Any] = field(default_factory=dict)  # what its report was filled with, besides the summary


def heading(kind: str, folder: str, seed: int, digest: str, data: Dataset | Intake | None) -> dict[str, Any]:
    """What every summary starts with."""
    facts = {"kind": kind, "name": folder, "seed": seed, "model_sha256": digest, "data_sha256": ""}
    if data is None:
        return facts
    used = len(data.table) if isinstance(data, Dataset) else data.rows_read - sum(data.left_out.values())
    rows = {"rows": used, "rows_read": data.rows_read, "left_out": dict(data.left_out)}
    return {**facts, "data_sha256": data.digest, **rows, "notes": list(data.notes)}


@dataclass
class ResultParts:
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary
    files: dict[str, Content] = field(default_factory=dict)
    figures: dict[str, Markup] = field(default_factory=dict)
