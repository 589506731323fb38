"""The live dashboard of each result, from the journal that `mm2nn monitor` keeps beside it."""

from collections.abc import Mapping
from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Response
from starlette.exceptions import HTTPException

from mm2nn.live import journal
from mm2nn.live.marks import pass_on_marks
from mm2nn.reporting.rendering import bundle_script
from mm2nn.results.folder import REPORT
from mm2nn.scoring.watcher import remedies_of
from mm2nn.service.browser import page_response
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.results import ServedResult, find_result

SHOWN = 50


def router(catalogue: Catalogue) -> APIRouter:
    """The routes under /live."""
    routes = APIRouter(include_in_schema=False)

    @routes.get("/live/{name}/")
    def dashboard(name: str) -> Response:
        result = find_result(catalogue.folder, name)
        return page_response(
            "service_live.html", name=name, report=REPORT, script=bundle_script("live.js"), **_present(result)
        )

    @routes.get("/live/{name}/present")
    def present(name: str) -> Response:
        return page_response("service_present.html", **_present(find_result(catalogue.folder, name)))

    @routes.post("/live/{name}/findings/{number}/{mark}", status_code=204)
    def mark_a_finding(name: str, number: Annotated[int, fastapi.Path(ge=1, lt=2**63)], mark: journal.Mark) -> None:
        if journal.is_kept(folder := find_result(catalogue.folder, name).folder):
            with journal.open_journal(folder) as book:
                is_found = book.mark(number, mark)
            if is_found:
                return pass_on_marks(folder, number)
        raise HTTPException(404, "there is no such finding")

    return routes


def _present(result: ServedResult) -> Mapping[str, Any]:
    if not journal.is_kept(folder := result.folder):
        return {"sources": [], "findings": [], "open": 0}
    with journal.open_journal(folder) as book:
        found = {"sources": book.sources(), "findings": book.recent(SHOWN), "open": book.count_open()}
    is_markable = result.summary.analysis.is_markable if result.summary.kind else lambda _: False
    return found | {"is_markable": is_markable, "remedies_of": remedies_of}
