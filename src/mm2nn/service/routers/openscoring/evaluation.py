"""Scores single rows and batches in JSON, and tables in CSV."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from fastapi import Response
from pydantic import Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from mm2nn.common.errors import InputError
from mm2nn.data.csv_output import Dialect, write_csv
from mm2nn.ir.predictor import STATUS
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.messages import (
    IDENTITY,
    MOST_ROWS,
    Cell,
    StrictModel,
    as_file,
    error_reply,
    explain_error,
    parse,
    read_body,
    reply,
)
from mm2nn.service.served import ServedModel
from mm2nn.service.traffic import Row

DELIMITERS = (",", ";", "\t", "|")
PREFIX = "/openscoring/model"


class EvaluationRequest(StrictModel):
    """A row to score. With an id, it can get feedback later. For a soft sensor, the id names its stream."""

    id: str | int | None = None
    arguments: dict[str, Cell]


class BatchEvaluationRequest(StrictModel):
    """Several rows to score."""

    id: str | int | None = None
    requests: list[Any] = Field(max_length=MOST_ROWS)


class EvaluationResponse(StrictModel):
    """A row's results, or why it has none."""

    id: str | int | None = None
    results: dict[str, Cell] = Field({})
    message: str = ""


class BatchEvaluationResponse(StrictModel):
    """A response for each row, in order."""

    id: str | int | None = None
    responses: list[EvaluationResponse]


def score_row(served: ServedModel, body: bytes) -> Response:
    """Answers an EvaluationRequest."""
    asked = parse(EvaluationRequest, body)
    answer = _answer(served, asked.id, served.predict_row(asked.arguments, asked.id))
    return reply(answer, 400 if "message" in answer else 200)


def score_batch(served: ServedModel, body: bytes) -> Response:
    """Answers a BatchEvaluationRequest. A bad row fails alone."""
    batch = parse(BatchEvaluationRequest, body)
    answers: dict[int, Row] = {}
    alike: dict[frozenset[str], dict[int, EvaluationRequest]] = {}  # by their keys, since an absent one fails them all
    for place, request in enumerate(batch.requests):
        try:
            asked = EvaluationRequest.model_validate(request)
            if served.streams and asked.id is None:
                asked.id = batch.id
            alike.setdefault(frozenset(() if served.streams else asked.arguments), {})[place] = asked
        except ValidationError as error:
            id = request.get("id") if isinstance(request, dict) else None
            answers[place] = {**_echo(id), "message": explain_error(error)}
    for group in alike.values():
        answers.update(zip(group, _answers(served, list(group.values())), strict=True))
    return reply({**_echo(batch.id), "responses": [answers[place] for place in range(len(answers))]})


def _answers(served: ServedModel, group: Sequence[EvaluationRequest]) -> list[Row]:
    try:
        results = served.predict_rows([asked.arguments for asked in group], [asked.id for asked in group])
    except InputError as error:
        message = str(error)
        return [{**_echo(asked.id), "message": message} for asked in group]
    return [_answer(served, asked.id, each) for asked, each in zip(group, results, strict=True)]


def _answer(served: ServedModel, id: object, results: Row) -> Row:
    if (refusal := served.refusal(results)) is not None:
        return {**_echo(id), "message": refusal}
    return {**_echo(id), "results": {served.target: results[served.outputs[0]], **results}}


def _echo(id: object) -> Row:
    if isinstance(id, int) and abs(id) >= 2**63:
        return {"id": str(id)}
    return {"id": id} if isinstance(id, str | int) else {}


def score_table(served: ServedModel, body: bytes, delimiter: str) -> Response:
    """Scores a CSV body, all rows or none."""
    delimiter = delimiter.replace("\\t", "\t")
    if delimiter and delimiter not in DELIMITERS:
        raise InputError("delimiterChar is a comma, a semicolon, a tab or |")
    reply = BytesIO()
    with as_file(body, "the table", ".csv") as path:
        chunks = served.score_table(path)
    delimiter = delimiter or _delimiter(body, chunks[0].columns.tolist())
    for chunk in chunks:
        for row, status in chunk.loc[chunk[served.outputs[0]].isna(), STATUS].items():
            raise InputError(f"data row {int(str(row)) + 1}: {status}")
        key = {chunk.columns[0]: chunk.iloc[:, 0]} if chunk.columns[0].lower() == "id" else {}
        columns = {**key, served.target: chunk[served.outputs[0]], **{name: chunk[name] for name in served.outputs}}
        write_csv(chunk[[]].assign(**columns), reply, header=not reply.tell(), dialect=Dialect(delimiter))
    return Response(reply.getvalue(), headers=IDENTITY, media_type="text/plain")


def _delimiter(body: bytes, headings: Sequence[str]) -> str:
    """That of the request: the commonest in its first line, leaving out those within headings."""
    line = body.partition(b"\n")[0]
    return max(DELIMITERS, key=lambda sign: line.count(sign.encode()) - "".join(headings).count(sign))


ROUTE = Route(f"{PREFIX}/{{id}}", score_row)  # names these requests in the metrics


@dataclass
class SingleRowFastPath:
    """ASGI middleware that takes single rows past FastAPI's routing, which would take longer than scoring them.

    It answers as the route `score_a_row` does, which documents the request and takes those for an unknown model.
    """

    app: ASGIApp
    catalogue: Catalogue

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, _, name = scope.get("path", "").rpartition("/")
        if folder != PREFIX or scope.get("method") != "POST" or not (served := self.catalogue.models.get(name)):
            return await self.app(scope, receive, send)
        scope["route"] = ROUTE
        try:
            response = await served.run(score_row, await read_body(Request(scope, receive)))
        except (HTTPException, InputError) as error:
            response = error_reply(scope, error)
        await asyncio.sleep(0)  # waiting rows are scored first, while the model is in the processor's cache
        return await response(scope, receive, send)
