"""Takes measured values and corrections, and says when to relearn."""

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from mm2nn.service.catalogue import Catalogue
from mm2nn.service.ledger import FeedbackRecord, Ledger
from mm2nn.service.messages import NEEDS_TOKEN, ErrorResponse, StrictModel, document_json_body, parse, read_body, reply
from mm2nn.service.model_health import ModelHealth, assess_health

MOST_RECORDS = 10_000


class FeedbackRequest(StrictModel):
    """Feedback on one or more predictions."""

    rows: list[FeedbackRecord] = Field(min_length=1, max_length=MOST_RECORDS, fail_fast=True)


def router(catalogue: Catalogue, ledger: Ledger) -> APIRouter:
    """The routes under /feedback."""
    routes = APIRouter(prefix="/feedback", tags=["Feedback"], responses={"4XX": {"model": ErrorResponse}})

    @routes.get("/{name}", response_model=ModelHealth)
    def advise(name: str) -> Response:
        """The live error beside the validated one, the inputs that drift, and whether to relearn."""
        return reply(assess_health(catalogue[name], catalogue.source(name)))

    @routes.patch(
        "/{name}", response_model=ModelHealth, openapi_extra=document_json_body(FeedbackRequest) | NEEDS_TOKEN
    )
    async def give_feedback(name: str, request: Request) -> Response:
        """Each row names an earlier prediction by its id. The reply comes once all are on disk; else none is stored."""
        served, body = catalogue[name], await read_body(request)
        await run_in_threadpool(lambda: ledger.take(served, parse(FeedbackRequest, body).rows))
        return await run_in_threadpool(advise, name)

    @routes.delete("/{name}", response_model=ModelHealth, openapi_extra=NEEDS_TOKEN)
    def withdraw_feedback(name: str, id: str = "") -> Response:
        ledger.withdraw(catalogue[name], id)
        return advise(name)

    return routes
