"""The result folders of every kind under the served folder, whether or not they hold a model to score with."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.common.folders import await_update
from mm2nn.live import journal
from mm2nn.results.folder import SUMMARY, parse_manifest
from mm2nn.results.summary import BLANK, Summary
from mm2nn.service.browser import stamp_of


@dataclass(frozen=True)
class ServedResult:
    """A result folder of any kind. Its summary is blank but for the verdict if it can't be used."""

    folder: Path
    summary: Summary

    @property
    def stamp(self) -> str:
        return stamp_of(self.summary.files)

    @property
    def scores(self) -> str:
        """As its analysis says; nothing, if it is damaged or of a newer format."""
        return self.summary.analysis.scores if self.summary.kind else "nothing"

    @property
    def can_watch(self) -> bool:
        return self.scores != "nothing"

    @property
    def reads_recordings(self) -> bool:
        return reads_recordings(self.summary)

    @property
    def is_watched(self) -> bool:
        return journal.is_kept(self.folder)


def reads_recordings(summary: Summary) -> bool:
    """Whether it is of a result that scores a file as a whole, and not row by row."""
    return bool(summary.kind) and summary.analysis.scores == "recordings"


def scan_results(root: Path) -> dict[str, ServedResult]:
    """The result folders that are there now, by name."""
    found = {}
    for folder in [root] if (root / SUMMARY).is_file() else sorted(root.glob("[!.]*")):
        with suppress(InputError, OSError):
            if folder.name.isprintable() and (path := (folder / SUMMARY).resolve()).is_relative_to(root):
                await_update(folder, SUMMARY)
                facts = path.stat()  # on Windows, a file inherits the ctime of the one that it replaces
                if summary := _read_summary(path, (facts.st_ctime_ns, facts.st_mtime_ns)):
                    found[folder.name] = ServedResult(folder, summary)
    return found


def find_result(root: Path, name: str) -> ServedResult:
    """A result folder by name; else a 404."""
    if found := scan_results(root).get(name):
        return found
    raise HTTPException(404, "there is no such result")


@lru_cache(1024)
def _read_summary(path: Path, _changed: object) -> Summary | None:
    """None if it is no result's. Where it can't be used, the verdict says why."""
    try:
        manifest = parse_manifest(path.read_bytes(), path.parent.name)
        return Summary.parse(manifest, path.parent.name) if manifest else None
    except InputError as refusal:
        return Summary.model_validate(BLANK | {"verdict": str(refusal)})
