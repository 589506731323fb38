"""`feedback`: brings a result's feedback home from where it is served, and says what that comes to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted
from mm2nn.feedback import store as feedback
from mm2nn.feedback.health import ModelHealth, assess_result
from mm2nn.feedback.location import SUFFIX, lineage_at, named_after, path_of, stores_of, tell_of_others, versions_in
from mm2nn.feedback.signature import versions_of
from mm2nn.live.marks import pass_on_marks
from mm2nn.results.summary import Summary

TOKEN_VARIABLE = "MM2NN_TOKEN"
PATIENCE = 60  # seconds
OTHER_NAME = "If the result has another name there, end the address with /feedback/NAME"
NONE_HERE = "If this result was moved here, its feedback has stayed behind. Give --from with the old parent folder."


@dataclass(frozen=True)
class Gathered:
    """How a result does in use, and how many rows of feedback have just come home."""

    health: ModelHealth
    added: int
    account: str


def gather_feedback(folder: Path | str, source: Path | str | None = None, *, adopt: bool = False) -> Gathered:
    """Says whether to relearn, after adding the feedback of `source`, each row once.

    That is the address of a service, whose token is in MM2NN_TOKEN; or a package, a served folder or a store's file.
    Feedback on another model is taken only with `adopt`.
    """
    summary, added = Summary.read(folder := Path(folder)), 0
    if source is not None:
        with _copy_of(str(source), folder) as (path, has_lineage):
            known, found = versions_of(folder) | versions_in(path_of(folder)), versions_in(path)
            if found and not (found & known or has_lineage or adopt):
                raise InputError(
                    f"the feedback of {source} is on no version of {folder}, so it was not taken; "
                    "give --adopt if it is of the same machine"
                )
            with feedback.open_store(folder, path) as theirs, feedback.open_store(folder) as ours:
                added = ours.take_over(theirs)
    pass_on_marks(folder)
    health = assess_result(folder, summary)
    lines = [f"Took {counted(added, 'new row')} of feedback from {source}."] if source is not None else []
    others = list(tell_of_others(folder)) or [NONE_HERE] * (not feedback.is_kept(folder))
    lines += [f"Advice: {health.advice}", *health.reasons, *others]
    if health.unlearned and not health.measured:
        lines.append(f"It has feedback on {counted(health.unlearned, 'row')}, which `learn` can use.")
    if health.advice == "relearn" and health.unlearned:
        lines += [f"{step.text}\n    {step.command}" for step in health.next_steps(folder, summary)]
    return Gathered(health, added, "\n".join(lines))


@contextmanager
def _copy_of(source: str, folder: Path) -> Iterator[tuple[Path, bool]]:
    """A store's copy, and whether it was named after the result's lineage.

    So one of an earlier format is migrated here, and not where it is in use.
    """
    with TemporaryDirectory() as scratch:
        copy, name, lineage = Path(scratch, "feedback.sqlite"), folder.resolve().name, lineage_at(folder)
        if "://" in source:
            _download(source, name, lineage, copy)
            yield copy, False
        else:
            feedback.copy_store(found := _find_file(Path(source), name, lineage), copy)
            yield copy, found.name.endswith(f".{lineage}{SUFFIX}")


def _find_file(source: Path, name: str, lineage: str) -> Path:
    """The first place is that of a result which was moved away from its store."""
    places = map(path_of, [source / name, source / "models" / name, source])
    if found := next(filter(Path.is_file, chain([source, named_after(source / name, lineage)], places)), None):
        return found
    match [*stores_of(lineage, source), *stores_of(lineage, source / "models")]:
        case [renamed]:
            return renamed
        case [*copies] if copies:
            raise InputError(
                f"{source} holds feedback on several copies of {name}; name one of these:", *map(str, copies)
            )
    raise InputError(f"{source} holds no feedback on {name}; name its service's address, or its file")


class _NoRedirects(HTTPRedirectHandler):
    """The token is for the service that was named, and for no other."""

    def redirect_request(self, *_: object) -> None:
        return None


def _download(address: str, name: str, lineage: str, path: Path) -> None:
    try:
        parts = urlsplit(address)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or "@" in parts.netloc:
        raise InputError(f"an address looks like http://edge:8080, and its token goes into {TOKEN_VARIABLE}")
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise InputError(f"set {TOKEN_VARIABLE} to the token of {address}")
    url = address.rstrip("/") + (
        "/store" if "/feedback/" in parts.path else f"/feedback/{quote(name)}/store?lineage={lineage}"
    )
    try:
        request = Request(url, headers={"Authorization": f"Bearer {token}"})
        with build_opener(_NoRedirects).open(request, timeout=PATIENCE) as reply, path.open("wb") as file:
            shutil.copyfileobj(reply, file)
    except HTTPError as error:
        hints = {
            401: f"{TOKEN_VARIABLE} is not its token",
            403: "it has no token, or is not known by that name",
            404: f"it has no feedback on {name}, or an earlier mm2nn packaged it. {OTHER_NAME}",
        }
        raise InputError(f"{address} answered {error.code}: {hints.get(error.code, error.reason)}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise InputError(f"can't get the feedback from {address}: {cause}") from None
