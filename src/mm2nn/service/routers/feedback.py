"""Takes measured values and corrections, and says when to relearn."""

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from mm2nn.service.catalogue import Catalogue
from mm2nn.service.ledger import FeedbackRecord, Ledger
from mm2nn.service.messages import NEEDS_TOKEN, Refusal, Strict, parse, read_body, reply, takes
from mm2nn.service.model_health import ModelHealth, assess_health

MOST_WORDS = 10_000


class Feedback(Strict):
    rows: list[FeedbackRecord] = Field(min_length=1, max_length=MOST_WORDS, fail_fast=True)


def router(catalogue: Catalogue, ledger: Ledger) -> APIRouter:
    routes = APIRouter(prefix="/feedback", tags=["Feedback"], responses={"4XX": {"model": Refusal}})

    @routes.get("/{name}", response_model=ModelHealth)
    def advise(name: str) -> Response:
        """The live error beside the validated one, the inputs that drift, and whether to relearn."""
        return reply(assess_health(catalogue[name], catalogue.source(name)))

    @routes.patch("/{name}", response_model=ModelHealth, openapi_extra=takes(Feedback) | NEEDS_TOKEN)
    async def give_feedback(name: str, request: Request) -> Response:
        """Each row names an earlier prediction by its id. The reply comes once all are on disk; else none is stored."""
        served, body = catalogue[name], await read_body(request)
        await run_in_threadpool(lambda: ledger.take(served, parse(Feedback, body).rows))
        return await run_in_threadpool(advise, name)

    @routes.delete("/{name}", response_model=ModelHealth, openapi_extra=NEEDS_TOKEN)
    def withdraw_feedback(name: str, id: str = "") -> Response:
        ledger.withdraw(catalogue[name], id)
        return advise(name)

    return routes
