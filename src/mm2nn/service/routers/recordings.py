"""For a result that reads recordings: its page, and the scoring of a chosen file."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.common.text import counted
from mm2nn.feedback.clips import Clipper
from mm2nn.reporting.rendering import bundle_script, render
from mm2nn.scoring.files import Counts
from mm2nn.scoring.recorder import Recorder
from mm2nn.scoring.sampler import Sampler, Tally
from mm2nn.scoring.score_recordings import score_recordings
from mm2nn.scoring.watcher import open_watcher
from mm2nn.service.browser import (
    PAGE_SCRIPTS,
    count_headers,
    list_columns,
    page_response,
    require_stamp,
    save_upload,
)
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.ledger import LONGEST_TEXT
from mm2nn.service.messages import LARGEST_BODY, read_body, reply
from mm2nn.service.model_health import current_summary, health_of, health_section
from mm2nn.service.results import ServedResult, find_result

FLAWS = {"malformed": "could not be read", "late": "came out of order"}  # as a tally counts them


def router(catalogue: Catalogue) -> APIRouter:
    """The routes under /results/NAME, other than its files."""
    routes = APIRouter(include_in_schema=False)

    def reader(name: str) -> ServedResult:
        if not (result := find_result(catalogue.folder, name)).reads_recordings:
            raise HTTPException(404, "this result reads no recordings")
        return result

    @routes.get("/results/{name}/")
    def result_page(name: str) -> Response:
        result = reader(name)
        summary = current_summary(catalogue, name, result.summary)
        form = {
            "row_name": summary.analysis.row_name,
            "columns": {name: _needed_columns(result.folder, result.stamp)},
            "largest": LARGEST_BODY,
            **health_section(catalogue, name, result.summary, health_of(catalogue, name)),
            "script": bundle_script("trend.js", *PAGE_SCRIPTS),
        }
        return page_response("service_recordings.html", name=name, summary=summary, stamps={name: result.stamp}, **form)

    @routes.post("/results/{name}/scores")
    async def score_a_file(name: str, request: Request, file: str = "the file", id: str = "") -> Response:
        """With an id, the recording is remembered for feedback."""
        result = await run_in_threadpool(reader, name)
        with _unplaced(result):
            table, counts = await run_in_threadpool(_score_and_remember, result, await read_body(request), file, id)
        return Response(table, headers=count_headers(counts), media_type="text/csv")

    @routes.post("/results/{name}/conclusion")
    async def conclude_on_a_file(name: str, request: Request, stamp: str, file: str = "the file") -> Response:
        """For the page: the scores, and a part of a page that says what they come to."""

        def concluded(body: bytes) -> Response:
            require_stamp(name, stamp, (result := reader(name)).stamp)
            try:
                with _unplaced(result):
                    recorder, tally = Recorder(open_watcher(result.folder)), Tally()
                    table, _ = _score_upload(result, body, file, tally, recorder)
                    conclusion = recorder.placed(result.summary.analysis.conclude(recorder.findings, result.folder))
            finally:  # a build may have come between the reading of two files
                require_stamp(name, stamp, reader(name).stamp)
            summary = current_summary(catalogue, name, result.summary)
            shown = {"conclusion": conclusion, "file": file, "flaws": list(_flaws(tally)), "summary": summary}
            part = render("service_conclusion.html", **shown, trend=recorder.draw(conclusion))
            return reply({"conclusion": part, "scores": b64encode(table).decode()})

        return await run_in_threadpool(concluded, await read_body(request))

    return routes


@lru_cache
def _needed_columns(folder: Path, _stamp: str) -> str:
    try:
        return list_columns(Sampler(open_watcher(folder).recipe, Tally()).fields)
    except InputError:  # an upload will say why
        return "not known"


def _score_upload(
    result: ServedResult, body: bytes, name: str, tally: Tally, recorder: Recorder | None = None
) -> tuple[bytes, Counts]:
    """What `mm2nn score` writes, with no path of this machine."""
    scores = BytesIO()
    with save_upload(body, name) as path:
        counts = score_recordings(result.folder, str(path), scores, tally=tally, watcher=recorder)
        if not tally.counts["samples"]:
            raise InputError(f"{path} holds no sample that could be read")
    for finding in recorder.findings if recorder else ():
        if finding.get("batch") == path.stem:  # under `batch file`
            finding["batch"] = Path(name).stem
    return scores.getvalue().replace(bytes(path), b"the file"), counts  # under `batch file`, it names the batch


def _score_and_remember(result: ServedResult, body: bytes, name: str, id: str) -> tuple[bytes, Counts]:
    if not id:
        return _score_upload(result, body, name, Tally())
    if result.summary.analysis.feedback_on != "batch" or len(id) > LONGEST_TEXT:
        raise InputError(f"an id has at most {LONGEST_TEXT} characters, and is for results that judge runs or batches")
    recorder = Recorder(open_watcher(result.folder))
    scored = _score_upload(result, body, name, Tally(), recorder)
    Clipper(result.folder, recorder.recipe, id).note(recorder.blocks, recorder.findings, ends=True)
    return scored


@contextmanager
def _unplaced(result: ServedResult) -> Iterator[None]:
    """A refusal names the result, and not its path on this machine."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(str(result.folder), result.folder.name)) from None


def _flaws(tally: Tally) -> Iterator[str]:
    for flaw, words in FLAWS.items():
        if count := tally.counts[flaw]:
            yield f"Of the file, {counted(count, 'sample')} {words}."
