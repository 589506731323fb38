"""The result folders of every kind under the served folder, whether or not they hold a model to score with."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError
from mm2nn.common.folders import await_update
from mm2nn.live import journal
from mm2nn.results.summary import SUMMARY, parse_summary
from mm2nn.service.browser import stamp_of


@dataclass(frozen=True)
class ServedResult:
    folder: Path
    summary: Mapping[str, Any]

    @property
    def stamp(self) -> str:
        return stamp_of(self.summary["files"])

    @property
    def scores(self) -> str:
        """As its analysis says; nothing, if it is damaged or of a newer format."""
        analysis = analyses().get(self.summary["kind"])
        return analysis.scores if analysis else "nothing"

    @property
    def can_watch(self) -> bool:
        return self.scores != "nothing"

    @property
    def reads_recordings(self) -> bool:
        """It scores a file as a whole, and not row by row."""
        return self.scores == "recordings"

    @property
    def is_watched(self) -> bool:
        return journal.is_kept(self.folder)


def results(root: Path) -> dict[str, ServedResult]:
    found = {}
    for folder in [root] if (root / SUMMARY).is_file() else sorted(root.glob("[!.]*")):
        with suppress(InputError, OSError, ValueError, LookupError, TypeError):
            if folder.name.isprintable() and (path := (folder / SUMMARY).resolve()).is_relative_to(root):
                await_update(folder, SUMMARY)
                found[folder.name] = ServedResult(folder, _summary(path, path.stat().st_ctime_ns))
    return found


def named(root: Path, name: str) -> ServedResult:
    if found := results(root).get(name):
        return found
    raise HTTPException(404, "there is no such result")


@lru_cache(1024)
def _summary(path: Path, _changed: int) -> Mapping[str, Any]:
    try:
        stored = parse_summary(path.read_bytes(), path.parent.name)
    except InputError as refusal:
        stored = {"kind": "", "files": {}, "verdict": refusal}
    texts = {key: str(stored.get(key, "")) for key in ("verdict", "grade")}
    return {**stored, "kind": str(stored["kind"]), "files": dict(stored["files"]), **texts}
