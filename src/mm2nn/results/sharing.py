"""Which files of a result may leave its folder, and in what form. All that hands files out asks here."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from hashlib import sha256
from html import unescape
from pathlib import Path

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError
from mm2nn.results import sharing_format_1 as format_1
from mm2nn.results.folder import PROFILE, REPORT, SUMMARY
from mm2nn.results.summary import Summary

FEWEST_AVERAGED = 3  # a mean of fewer rows, cycles or batches gives them away
FIGURE_OF_ROWS = re.compile(r'<figure class="rows">.*?</figure>', re.DOTALL)
LINK_TO_FILE = re.compile(r'<a href="([^"#]+)">\1</a>')


def model_files(summary: Summary) -> list[str]:
    """The files of a result that scoring reads, with the main one first."""
    if names := _match_files(summary, summary.analysis.model_files):
        return names
    raise InputError(f"{summary.name} is damaged; build it again ({SUMMARY} lists no model)")


def shared_files(summary: Summary) -> list[str]:
    """The files of a result that may leave, besides summary.json."""
    if not (declared := analyses().get(summary.kind)):
        return []
    names = _match_files(summary, (*declared.model_files, *declared.shared_files, REPORT))
    return [name for name in names if not format_1.holds_windows(summary, name)]


def read_shared(folder: Path, summary: Summary, name: str) -> bytes:
    """One of `shared_files` or `model_files`, as it leaves. One that was edited is the user's own, and is refused."""
    content = (folder / name).read_bytes()
    if sha256(content).hexdigest() != summary.files[name]:
        raise InputError(f"{folder / name} has changed since it was built, so it is not handed out; build it again")
    if name == REPORT:
        return _share_report(content.decode(), summary).encode()
    if name == PROFILE:
        return format_1.strip_profile(content, summary)
    return share_document(content, summary) if name.endswith(".pmml") else content


def share_document(document: bytes, summary: Summary) -> bytes:
    """A PMML document as it leaves. One that belongs to no result, and so has a blank summary, stays as it is."""
    return format_1.strip_verification(document) if summary.format_version == 1 else document


def _match_files(summary: Summary, patterns: Iterable[str]) -> list[str]:
    names = [name for name in summary.files if Path(name).name == name]
    return [name for pattern in patterns for name in names if fnmatchcase(name, pattern)]


def _share_report(page: str, summary: Summary) -> str:
    home = summary.files.keys() - shared_files(summary)
    page = FIGURE_OF_ROWS.sub(format_1.CHART_LEFT_OUT, page)
    page = format_1.strip_report(page) if summary.format_version == 1 else page
    return LINK_TO_FILE.sub(lambda link: f"{link[1]} (not shared)" if unescape(link[1]) in home else link[0], page)
