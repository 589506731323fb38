"""Tells whether a folder is a result, of which kind, and with which files.

This much of summary.json is read without its typed model: `score` starts sooner, a result with a damaged summary can be
built over, and a copy keeps the summary as it is.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mm2nn.common.errors import InputError, similar_path
from mm2nn.common.folders import await_update

FORMAT_VERSION = 2
SUMMARY, REPORT, CHECKPOINT, PROFILE = "summary.json", "report.html", "memory.json", "profiler.json"
ARCHIVE = "training.zip"


class Manifest(NamedTuple):
    """What says which files of a folder are a result's. `files` and `exports` give each one's SHA-256."""

    kind: str
    files: dict[str, str]
    exports: dict[str, str]
    stored: dict[str, Any]  # all of summary.json but the exports, for a copy that changes nothing


def parse_manifest(content: bytes, origin: Path | str) -> Manifest | None:
    """None unless this is the summary.json of a result. One of a newer format is refused."""
    try:
        stored = json.loads(content, parse_constant=int)  # which refuses NaN, as writing it back would
        if (found := stored["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{origin} is a result of format {found}, and this mm2nn reads format {FORMAT_VERSION}; "
                "use the newer mm2nn that wrote it"
            )
        return Manifest(str(stored.get("kind", "")), {**stored["files"]}, {**stored.pop("exports", {})}, stored)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def read_manifest(folder: Path) -> Manifest | None:
    """None unless this is a result folder."""
    await_update(folder, SUMMARY)
    try:
        return parse_manifest((folder / SUMMARY).read_bytes(), folder)
    except OSError:
        return None


def require_manifest(folder: Path) -> Manifest:
    """Raises InputError, with a hint at what was meant, unless this is a result folder."""
    if manifest := read_manifest(folder):
        return manifest
    if not folder.exists():
        raise InputError(f"there is no result folder {folder}{similar_path(folder)}")
    if (folder / SUMMARY).is_file():
        raise InputError(f"{folder} is damaged; build it again ({SUMMARY} is not that of a result)")
    inside = ", ".join(sorted(str(path.parent) for path in folder.glob(f"*/{SUMMARY}")))
    raise InputError(
        f"{folder} is no result folder; name one " + (f"of {inside}" if inside else "that `mm2nn build` wrote")
    )


def kind_of(folder: Path) -> str:
    """The analysis that made a result folder; empty for any other path."""
    return manifest.kind if (manifest := read_manifest(folder)) else ""


def files_of(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file that was built into a result folder; empty for any other path."""
    return manifest.files if (manifest := read_manifest(folder)) else {}


def encode_summary(stored: Mapping[str, Any]) -> bytes:
    """The content of summary.json."""
    return f"{json.dumps(stored, indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()


def journal_home(folder: Path) -> Path:
    """The folder of a result's journal. It lies beside the result, which a build replaces."""
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.monitor")
