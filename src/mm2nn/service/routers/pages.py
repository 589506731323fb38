"""The web pages: the list of models, a page for each, and the scoring of a chosen file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError
from mm2nn.data.dialect import dialect_of
from mm2nn.reporting.rendering import PROFILER, bundle_script
from mm2nn.results.folder import PROFILE, REPORT
from mm2nn.results.sharing_format_1 import RANGES_ONLY
from mm2nn.scoring.files import write_scores
from mm2nn.service.browser import (
    PAGE_SCRIPTS,
    count_headers,
    list_columns,
    page_response,
    read_file,
    require_stamp,
    save_upload,
    stamp_of,
)
from mm2nn.service.catalogue import DOCUMENT, Catalogue
from mm2nn.service.messages import LARGEST_BODY, MEGABYTE, read_body, reply
from mm2nn.service.model_health import current_summary, health_of, health_section, regrade
from mm2nn.service.results import ServedResult, scan_results
from mm2nn.service.served import ServedModel

DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+")  # but not 2,500, which may be 2500


def router(catalogue: Catalogue) -> APIRouter:
    """The routes of the front page and of each model's page."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/")
    def front_page() -> Response:
        found, serving = scan_results(catalogue.folder), catalogue.models
        of_recordings = {name for name, result in found.items() if result.reads_recordings}
        models = [served for name, served in sorted(serving.items()) if name not in of_recordings]
        built = {name: one.summary for name, one in found.items()} | {one.name: one.summary for one in models}
        return page_response(
            "service_front.html",
            models=models,
            columns={served.name: list_columns(served.inputs.values()) for served in models},
            results=found,
            summaries={name: current_summary(catalogue, name, summary) for name, summary in built.items()},
            faults=catalogue.faults,
            stamps=_stamps(serving, found),
            largest=LARGEST_BODY,
            script=bundle_script(*PAGE_SCRIPTS),
        )

    @routes.get("/stamps")
    def stamps() -> Response:
        """An open page asks for these, to learn whether it is out of date."""
        return reply(_stamps(catalogue.models, scan_results(catalogue.folder)))

    @routes.get("/models/{name}")
    @routes.get("/results/{name}")
    @routes.get("/live/{name}")
    def add_the_slash(name: str) -> Response:
        return RedirectResponse(f"./{quote(name)}/")

    @routes.get("/models/{name}/")
    def model_page(name: str, request: Request) -> Response:
        if (result := scan_results(catalogue.folder).get(name)) and result.reads_recordings:
            return RedirectResponse(f"../../results/{quote(name)}/")
        served = catalogue[name]
        health, files = health_of(catalogue, name), served.summary.files
        common = {
            "served": served,
            "summary": regrade(served.summary, health),
            "report_stamp": REPORT in files and stamp_of(files),
            "columns": {name: list_columns(served.inputs.values())},
            **health_section(catalogue, name, served.summary, health),
            "stamps": {name: served.stamp},
            "largest": LARGEST_BODY,
        }
        if profile := _read_profile(catalogue, served):
            common["ranges_only"] = f'"{RANGES_ONLY}":true'.encode() in profile
            return page_response(
                "service_model.html", **common, profile=profile, script=bundle_script(*PROFILER, *PAGE_SCRIPTS)
            )
        return page_response(
            "service_model.html",
            **common,
            **_fill_form(served, request.query_params),
            script=bundle_script(*PAGE_SCRIPTS),
        )

    @routes.post("/models/{name}/scores")
    async def score_a_file(
        name: str, request: Request, file: str = "the file", stamp: str | None = None, explain: bool = False
    ) -> Response:
        require_stamp(name, stamp, (served := catalogue[name]).stamp)
        return await run_in_threadpool(_score_upload, served, await read_body(request), file, explain)

    return routes


def _stamps(serving: Mapping[str, ServedModel], found: Mapping[str, ServedResult]) -> dict[str, str]:
    """A recording is scored with the files on disk, and a row with the model that was loaded."""
    on_disk = {name: result.stamp for name, result in found.items() if result.reads_recordings or name not in serving}
    return {name: served.stamp for name, served in serving.items()} | on_disk


def _read_profile(catalogue: Catalogue, served: ServedModel) -> bytes | None:
    """Only if it was built with the very document that serves."""
    if served.summary.files.get(DOCUMENT) == served.checksum:
        with suppress(HTTPException):
            return read_file(catalogue.folder, catalogue.source(served.name), served.summary, PROFILE)
    return None


def _fill_form(served: ServedModel, query: Mapping[str, str]) -> dict[str, Any]:
    row = {column: query.get(column, "") for column in served.inputs}
    if not query and row:
        return {"row": row, "results": None}
    numbers = (column for column, field in served.inputs.items() if field.kind == "number")
    row |= {column: row[column].replace(",", ".") for column in numbers if DECIMAL_COMMA.fullmatch(row[column])}
    try:
        return {"row": row, "results": served.model.predict_row(row)}
    except InputError as error:
        return {"row": row, "results": {"status": str(error)}}


def _score_upload(served: ServedModel, body: bytes, name: str, explain: bool) -> Response:
    """What `mm2nn score` writes."""
    if explain and len(body) > MEGABYTE:
        raise InputError(f'{name} is over the 1 MB that is explained here; "mm2nn score --explain" takes any size')
    with ExitStack() as on_failure, save_upload(body, name) as path:
        scores = on_failure.enter_context(TemporaryFile())
        dialect = dialect_of(str(path), served.model.fields, served.model.predictor.reading)
        counts = write_scores(served.model, served.model.score(path, explain=explain), scores, dialect)
        on_failure.pop_all()
    return StreamingResponse(_stream_file(scores), headers=count_headers(counts), media_type="text/csv")


def _stream_file(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while part := file.read(MEGABYTE):
            yield part
