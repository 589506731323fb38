"""What a browser gets and sends: our pages, stamped with the version that they show; results' files; and uploads."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import orjson
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from mm2nn.common.errors import Fault, InputError
from mm2nn.common.text import listed
from mm2nn.ir.program import Field
from mm2nn.reporting.rendering import render
from mm2nn.results.folder import SUMMARY
from mm2nn.results.sharing import read_shared, shared_files
from mm2nn.results.summary import Summary
from mm2nn.scoring.files import Counts
from mm2nn.service.messages import as_file, error_reply

PAGE_SCRIPTS = ("upload.js", "stamps.js")
SUFFIX = re.compile(r"(\.[a-z0-9]{1,10})?$")
PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-cache"}
MOST_COLUMNS = 60
CLAUSE = re.compile(r'((?:"[^"]*"|(?!; ).)+)(?:; )?', re.DOTALL)
FOR_THE_MODEL = re.compile(r"`[a-z-].*`|data block| --[a-z]")
USUAL_ADVICE = "save the file as the model's own data was saved, or show this to whoever built the model"
ADVICE = {  # by check
    "ambiguous-sheet": "save the sheet that you mean as a file of its own",
    "ambiguous-date": "write the dates with the year first, as in 2026-03-09",
    "ambiguous-number": "save the file as a workbook, or with no thousands separators and more or fewer decimals",
    "text-in-number": "correct the cell, or leave it empty",
}


def stamp_of(*parts: object) -> str:
    """A short digest of what a page shows. The parts are digests of files, so a rollback gives the earlier one."""
    return sha256(orjson.dumps(parts)).hexdigest()[:12]


def require_stamp(name: str, given: str | None, current: str) -> None:
    """Refuses a request from a page that is out of date. One with no stamp takes whichever version serves."""
    if given not in (None, current):
        raise HTTPException(409, f'"{name}" has changed since its page was opened; reload that page')


def page_response(template: str, status: int = 200, /, **values: object) -> Response:
    """A filled template, which is neither cached nor framed."""
    return HTMLResponse(render(template, **values), status, PAGE_HEADERS)


@contextmanager
def save_upload(body: bytes, name: str) -> Iterator[Path]:
    """An upload as a temporary file. Of its name, only the suffix reaches the disk."""
    with as_file(body, name, SUFFIX.findall(name.lower())[0]) as path:
        try:
            yield path
        except InputError as error:
            raise InputError(*map(_advise_on_the_file, error.faults)) from None


def _advise_on_the_file(fault: Fault) -> Fault:
    """Whoever uploads can change the file, but neither the model nor a command's options."""
    cause, *clauses = CLAUSE.findall(fault.message)
    if (kept := [one for one in clauses if not FOR_THE_MODEL.search(one)]) == clauses:
        return fault
    return replace(fault, message="; ".join([cause, *kept, ADVICE.get(fault.check, USUAL_ADVICE)]))


def list_columns(fields: Iterable[Field]) -> str:
    """Those that an upload needs."""
    names = dict.fromkeys(
        f"no. {one.position}" if one.position else f'"{one.column}"' for one in fields if not one.optional
    )
    return listed(names, most=MOST_COLUMNS)


def count_headers(counts: Counts) -> dict[str, str]:
    """The numbers of scored, flagged and declined rows, as X- headers."""
    return {f"X-{kind.title()}": str(count) for kind, count in vars(counts).items()}


def read_file(root: Path, folder: Path, summary: Summary, file: str) -> bytes:
    """A result's file as it may leave, and only from within the served folder; else a 404."""
    if file not in (*shared_files(summary), SUMMARY):
        if file in summary.files:
            raise HTTPException(404, f"{file} holds the plant's data, so it is not served; it is in the result folder")
        raise HTTPException(404, "no such file")
    if not (path := (folder / file).resolve()).is_relative_to(root) or not path.is_file():
        raise HTTPException(404, "no such file")
    try:
        return path.read_bytes() if file == SUMMARY else read_shared(folder, summary, file)
    except InputError:
        raise HTTPException(404, f"{file} has changed since it was built, so it is not served") from None


async def handle_error(request: Request, error: Exception) -> Response:
    """Someone who follows a link gets a page, and a program gets JSON."""
    is_visit = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    if not is_visit or not isinstance(error, HTTPException):
        return error_reply(request.scope, error)
    home = "../" * (request.scope["path"].count("/") - 1) or "./"
    return page_response("service_absent.html", error.status_code, message=error.detail, home=home)
