"""Openscoring's REST API, written from its public description."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from mm2nn.service.browser import require_stamp
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.messages import (
    IDENTITY,
    NEEDS_TOKEN,
    ErrorResponse,
    document_json_body,
    document_text_body,
    read_body,
    reply,
)
from mm2nn.service.routers.openscoring.descriptions import (
    BatchModelResponse,
    ModelResponse,
    describe_briefly,
    describe_model,
)
from mm2nn.service.routers.openscoring.evaluation import (
    PREFIX,
    BatchEvaluationRequest,
    BatchEvaluationResponse,
    EvaluationRequest,
    EvaluationResponse,
    score_batch,
    score_row,
    score_table,
)


def router(catalogue: Catalogue) -> APIRouter:
    """The routes under /openscoring/model."""
    routes = APIRouter(prefix=PREFIX, tags=["Openscoring"], responses={"4XX": {"model": ErrorResponse}})

    @routes.post("/{id}", response_model=EvaluationResponse, openapi_extra=document_json_body(EvaluationRequest))
    async def score_a_row(id: str, request: Request) -> Response:
        """Arguments go by the data's column names. A row that gets no prediction is a 400, with the reason."""
        return await catalogue[id].run(score_row, await read_body(request))

    @routes.post(
        "/{id}/batch", response_model=BatchEvaluationResponse, openapi_extra=document_json_body(BatchEvaluationRequest)
    )
    async def score_a_batch(id: str, request: Request) -> Response:
        """A bad row gets its own `message`, and the others their results."""
        return await run_in_threadpool(score_batch, catalogue[id], await read_body(request))

    @routes.post(
        "/{id}/csv",
        response_class=Response,
        responses=_gives("text/plain"),
        openapi_extra=document_text_body("text/plain"),
    )
    async def score_a_table(
        id: str, request: Request, delimiter: Annotated[str, Query(alias="delimiterChar")] = ""
    ) -> Response:
        """All rows or none. A first column named Id is copied to the reply."""
        return await run_in_threadpool(score_table, catalogue[id], await read_body(request), delimiter)

    @routes.get("", response_model=BatchModelResponse)
    async def list_the_models() -> Response:
        return reply({"responses": [describe_briefly(served) for _, served in sorted(catalogue.models.items())]})

    @routes.get("/{id}", response_model=ModelResponse)
    async def describe_a_model(id: str) -> Response:
        return reply(describe_model(catalogue[id]))

    @routes.get("/{id}/pmml", response_class=Response, responses=_gives("application/xml"))
    async def download_a_model(id: str, request: Request) -> Response:
        require_stamp(id, request.query_params.get("stamp"), (served := catalogue[id]).stamp)
        # A browser would run any script in the document as one of this service's own pages.
        headers = {**IDENTITY, "Content-Security-Policy": "sandbox", "Content-Disposition": "attachment"}
        return Response(served.shared_document, headers=headers, media_type="application/xml")

    @routes.put(
        "/{id}",
        response_model=ModelResponse,
        responses={201: {"model": ModelResponse}},
        openapi_extra=document_text_body("application/xml") | NEEDS_TOKEN,
    )
    async def upload_a_model(id: str, request: Request) -> Response:
        """The reply comes once the document is checked, on disk and serving."""
        served, is_new = await run_in_threadpool(catalogue.upload, id, await read_body(request))
        return reply(describe_model(served), 201 if is_new else 200)

    @routes.delete("/{id}", openapi_extra=NEEDS_TOKEN)
    async def delete_a_model(id: str) -> Response:
        """Its file moves to the folder `.replaced`. Result folders are left alone."""
        await run_in_threadpool(catalogue.delete, id)
        return reply({})

    return routes


def _gives(media_type: str) -> dict[int | str, dict[str, Any]]:
    refusal = {"application/json": {"schema": ErrorResponse.model_json_schema()}}
    return {200: {"content": {media_type: {}}}, "4XX": {"content": refusal}}
