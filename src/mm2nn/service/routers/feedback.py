"""Takes measured values and corrections, and says when to relearn."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from mm2nn.feedback import store as feedback
from mm2nn.feedback.health import ModelHealth, most_urgent
from mm2nn.feedback.signature import lineage_of
from mm2nn.live.marks import pass_on_marks
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.ledger import FeedbackRecord, Ledger
from mm2nn.service.messages import NEEDS_TOKEN, ErrorResponse, StrictModel, document_json_body, parse, read_body, reply
from mm2nn.service.model_health import assess_health, reader_of
from mm2nn.service.results import scan_results

MOST_RECORDS = 10_000


class FeedbackRequest(StrictModel):
    """Feedback on one or more predictions."""

    rows: list[FeedbackRecord] = Field(min_length=1, max_length=MOST_RECORDS, fail_fast=True)


def router(catalogue: Catalogue, ledger: Ledger) -> APIRouter:
    """The routes under /feedback."""
    routes = APIRouter(prefix="/feedback", tags=["Feedback"], responses={"4XX": {"model": ErrorResponse}})

    def folder_of(name: str) -> Path:
        return result.folder if (result := reader_of(catalogue, name)) else catalogue.source(catalogue[name].name)

    @routes.get("/{name}", response_model=ModelHealth)
    def advise(name: str) -> Response:
        """The bias, error, coverage and skill in use, the inputs that drift, and whether to relearn."""
        return reply(most_urgent(assess_health(catalogue, name)))

    @routes.get("/{name}/store", response_class=Response, openapi_extra=NEEDS_TOKEN)
    def hand_over(name: str, lineage: str = "") -> Response:
        """All its feedback, for `mm2nn feedback --from`. An unknown name gives way to the lineage."""
        if lineage and name not in catalogue.models and name not in (results := scan_results(catalogue.folder)):
            alike = [own for own, one in results.items() if lineage_of(one.summary) == lineage]
            name = alike[0] if len(alike) == 1 else name
        if not feedback.is_kept(folder := folder_of(name)):
            raise HTTPException(404, f'"{name}" has had no feedback')
        pass_on_marks(folder)
        with feedback.open_store(folder) as store:
            return Response(store.snapshot(), media_type="application/vnd.sqlite3")

    @routes.patch(
        "/{name}", response_model=ModelHealth, openapi_extra=document_json_body(FeedbackRequest) | NEEDS_TOKEN
    )
    async def give_feedback(name: str, request: Request) -> Response:
        """Each row names an earlier prediction by its id. The reply comes once all are on disk; else none is stored."""
        judge, body = await run_in_threadpool(reader_of, catalogue, name) or catalogue[name], await read_body(request)
        await run_in_threadpool(lambda: ledger.take(judge, parse(FeedbackRequest, body).rows))
        return await run_in_threadpool(advise, name)

    @routes.delete("/{name}", response_model=ModelHealth, openapi_extra=NEEDS_TOKEN)
    def withdraw_feedback(name: str, id: str = "") -> Response:
        ledger.withdraw(folder_of(name), id)
        return advise(name)

    return routes
