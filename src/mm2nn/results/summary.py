"""Reads summary.json, which says what a result folder is and which files it holds."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.common.errors import InputError, similar_path
from mm2nn.common.folders import await_update

FORMAT_VERSION = 2
SUMMARY, CHECKPOINT = "summary.json", "memory.json"


def summary_of(folder: Path) -> dict[str, Any]:
    """Empty, unless this is a result folder. One of a newer format is refused."""
    await_update(folder, SUMMARY)
    try:
        summary = parse_summary((folder / SUMMARY).read_bytes(), folder)
    except (OSError, ValueError):
        return {}
    return summary if summary.get("format_version") and isinstance(summary.get("files"), dict) else {}


def required_summary(folder: Path) -> dict[str, Any]:
    if not folder.exists():
        raise InputError(f"there is no result folder {folder}{similar_path(folder)}")
    if not (summary := summary_of(folder)):
        inside = ", ".join(sorted(str(path.parent) for path in folder.glob(f"*/{SUMMARY}")))
        raise InputError(
            f"{folder} is no result folder; name one " + (f"of {inside}" if inside else "that `mm2nn build` wrote")
        )
    return summary


def kind_of(folder: Path) -> str:
    """Empty, unless this is a result folder."""
    return str(summary_of(folder).get("kind", ""))


def encode_summary(summary: Mapping[str, Any]) -> bytes:
    """The content of summary.json."""
    return f"{json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()


def parse_summary(content: bytes, origin: Path | str) -> dict[str, Any]:
    """Raises ValueError if it is damaged."""
    summary = json.loads(content)
    if not isinstance(summary, dict):
        raise ValueError(f"{SUMMARY} holds no JSON object")
    if isinstance(found := summary.get("format_version"), int | float) and found > FORMAT_VERSION:
        raise InputError(
            f"{origin} is a result of format {found}, and this mm2nn reads format {FORMAT_VERSION}; "
            "use the newer mm2nn that wrote it"
        )
    return summary
