"""Openscoring's REST API, written from its public description."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.routing import Route

from mm2nn.core.faults import InputError
from mm2nn.core.predictor import STATUS
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.messages import (
    IDENTITY,
    MOST_ROWS,
    Cell,
    Strict,
    explained,
    parse,
    read_body,
    reply,
    takes,
    takes_text,
)
from mm2nn.service.served import Served
from mm2nn.service.traffic import Row

DELIMITERS = (",", ";", "\t", "|")
CLUSTERING = re.compile(rb"<(?:\w+:)?ClusteringModel\b")
NEEDS_TOKEN: dict[str, Any] = {"security": [{"token": []}]}
EXAMPLE = {"Feed rate (mm/min)": 600, "Strategy": "Climb"}


class Evaluation(Strict):
    id: str | int | None = Field(None, examples=["cut-1"])
    arguments: dict[str, Cell] = Field(examples=[EXAMPLE])


class Batch(Strict):
    id: str | int | None = None
    requests: list[Any] = Field(max_length=MOST_ROWS, examples=[[{"id": "cut-1", "arguments": EXAMPLE}]])


class Evaluated(Strict):
    id: str | int | None = None
    results: dict[str, Cell] = Field({})
    message: str = ""


class BatchEvaluated(Strict):
    id: str | int | None = None
    responses: list[Evaluated]


class Description(Strict):
    id: str
    miningFunction: str
    summary: str
    properties: dict[str, Cell]
    fields: dict[str, list[dict[str, Any]]] = Field({}, alias="schema")


class Descriptions(Strict):
    responses: list[Description]


class Refusal(Strict):
    message: str


def router(catalogue: Catalogue) -> APIRouter:
    routes = APIRouter(prefix="/openscoring/model", tags=["Openscoring"], responses={"4XX": {"model": Refusal}})

    @routes.post("/{id}", response_model=Evaluated, openapi_extra=takes(Evaluation))
    async def score_a_row(id: str, request: Request) -> Response:
        """Arguments go by the data's column names. A row that gets no prediction is a 400, with the reason."""
        return await catalogue[id].run(_single, await read_body(request))

    @routes.post("/{id}/batch", response_model=BatchEvaluated, openapi_extra=takes(Batch))
    async def score_a_batch(id: str, request: Request) -> Response:
        """A bad row gets its own `message`, and the others their results."""
        return await run_in_threadpool(_batch, catalogue[id], await read_body(request))

    @routes.post(
        "/{id}/csv", response_class=Response, responses=_gives("text/plain"), openapi_extra=takes_text("text/plain")
    )
    async def score_a_table(
        id: str, request: Request, delimiter: Annotated[str, Query(alias="delimiterChar")] = ""
    ) -> Response:
        """All rows or none. A first column named Id is copied to the reply."""
        return await run_in_threadpool(_table, catalogue[id], await read_body(request), delimiter)

    @routes.get("", response_model=Descriptions)
    async def list_the_models() -> Response:
        return reply({"responses": [_summary(served) for _, served in sorted(catalogue.models.items())]})

    @routes.get("/{id}", response_model=Description)
    async def describe_a_model(id: str) -> Response:
        return reply(_description(catalogue[id]))

    @routes.get("/{id}/pmml", response_class=Response, responses=_gives("application/xml"))
    async def download_a_model(id: str) -> Response:
        # A browser would run any script in the document as one of this service's own pages.
        headers = {**IDENTITY, "Content-Security-Policy": "sandbox", "Content-Disposition": "attachment"}
        return Response(catalogue[id].document, headers=headers, media_type="application/xml")

    @routes.put(
        "/{id}",
        response_model=Description,
        responses={201: {"model": Description}},
        openapi_extra=takes_text("application/xml") | NEEDS_TOKEN,
    )
    async def upload_a_model(id: str, request: Request) -> Response:
        """The reply comes once the document is checked, on disk and serving."""
        served, is_new = await run_in_threadpool(catalogue.upload, id, await read_body(request))
        return reply(_description(served), 201 if is_new else 200)

    @routes.delete("/{id}", openapi_extra=NEEDS_TOKEN)
    async def delete_a_model(id: str) -> Response:
        """Its file moves to the folder `.replaced`. Result folders are left alone."""
        await run_in_threadpool(catalogue.delete, id)
        return reply({})

    return routes


def shortcut(catalogue: Catalogue) -> Route:
    """`score_a_row` as a plain route, since FastAPI's handling of parameters takes longer than scoring a row."""

    async def score_a_row(request: Request) -> Response:
        request.scope["route"] = route  # for the meter
        return await catalogue[request.path_params["id"]].run(_single, await read_body(request))

    route = Route("/openscoring/model/{id}", score_a_row, methods=["POST"])
    return route


def _gives(media_type: str) -> dict[int | str, dict[str, Any]]:
    refusal = {"application/json": {"schema": Refusal.model_json_schema()}}
    return {200: {"content": {media_type: {}}}, "4XX": {"content": refusal}}


def _single(served: Served, body: bytes) -> Response:
    asked = parse(Evaluation, body)
    answer = _answer(served, asked.id, served.predict_row(asked.arguments, asked.id))
    return reply(answer, 400 if "message" in answer else 200)


def _batch(served: Served, body: bytes) -> Response:
    batch = parse(Batch, body)
    answers: dict[int, Row] = {}
    alike: dict[frozenset[str], dict[int, Evaluation]] = {}  # an absent key fails all the rows that have the same keys
    for place, request in enumerate(batch.requests):
        try:
            asked = Evaluation.model_validate(request)
            alike.setdefault(frozenset(asked.arguments), {})[place] = asked
        except ValidationError as error:
            id = request.get("id") if isinstance(request, dict) else None
            answers[place] = {**_echo(id), "message": explained(error)}
    for group in alike.values():
        answers.update(zip(group, _answers(served, list(group.values())), strict=True))
    return reply({**_echo(batch.id), "responses": [answers[place] for place in range(len(answers))]})


def _answers(served: Served, group: Sequence[Evaluation]) -> list[Row]:
    try:
        results = served.predict_rows([asked.arguments for asked in group], [asked.id for asked in group])
    except InputError as error:
        message = str(error)
        return [{**_echo(asked.id), "message": message} for asked in group]
    return [_answer(served, asked.id, each) for asked, each in zip(group, results, strict=True)]


def _answer(served: Served, id: object, results: Row) -> Row:
    if (refusal := served.refusal(results)) is not None:
        return {**_echo(id), "message": refusal}
    return {**_echo(id), "results": {_target(served): results[served.outputs[0]], **results}}


def _echo(id: object) -> Row:
    if isinstance(id, int) and abs(id) >= 2**63:
        return {"id": str(id)}
    return {"id": id} if isinstance(id, str | int) else {}


def _target(served: Served) -> str:
    """Openscoring's callers look for the prediction under the name of the target field."""
    return served.metric.column or served.outputs[0]


def _table(served: Served, body: bytes, delimiter: str) -> Response:
    delimiter = delimiter.replace("\\t", "\t")
    if delimiter and delimiter not in DELIMITERS:
        raise InputError("delimiterChar is a comma, a semicolon, a tab or |")
    parts: list[str] = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "request.csv")
        path.write_bytes(body)
        try:
            chunks = list(served.traffic.revealing.score(path))
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the table")) from None
    for chunk in chunks:
        served.traffic.note_table(chunk)
    delimiter = delimiter or _delimiter(body, chunks[0].columns.tolist())
    for chunk in chunks:
        for row, status in chunk.loc[chunk[served.outputs[0]].isna(), STATUS].items():
            raise InputError(f"data row {int(str(row)) + 1}: {status}")
        key = {chunk.columns[0]: chunk.iloc[:, 0]} if chunk.columns[0].lower() == "id" else {}
        columns = {**key, _target(served): chunk[served.outputs[0]], **{name: chunk[name] for name in served.outputs}}
        parts.append(
            chunk[[]].assign(**columns).to_csv(sep=delimiter, index=False, header=not parts, lineterminator="\n")
        )
    return Response("".join(parts), headers=IDENTITY, media_type="text/plain")


def _delimiter(body: bytes, headings: Sequence[str]) -> str:
    """That of the request: the commonest in its first line, leaving out those within headings."""
    line = body.partition(b"\n")[0]
    return max(DELIMITERS, key=lambda sign: line.count(sign.encode()) - "".join(headings).count(sign))


def _summary(served: Served) -> dict[str, object]:
    function = "regression" if served.numeric[served.outputs[0]] and not served.metric.levels else "classification"
    return {
        "id": served.name,
        "miningFunction": "clustering" if CLUSTERING.search(served.document, 0, 1_000_000) else function,
        "summary": served.summary.get("verdict", f"Predicts {served.metric.name}"),
        "properties": {
            "created.timestamp": served.loaded.isoformat(timespec="milliseconds"),
            "file.size": len(served.document),
            "file.checksum": served.checksum,
        },
    }


def _description(served: Served) -> dict[str, object]:
    def values(name: str) -> list[str]:
        seen = served.training.get(name, {})
        return [f"[{seen['low']}, {seen['high']}]"] if "low" in seen else seen.get("levels", [])

    target, metric = _target(served), served.metric
    schema = {
        "inputFields": [_field(name, each.kind == "number", values(each.name)) for name, each in served.inputs.items()],
        "targetFields": [_field(target, served.numeric[served.outputs[0]], metric.levels)],
        "outputFields": [_field(name, numeric) for name, numeric in served.numeric.items() if name != target],
    }
    return {**_summary(served), "schema": schema}


def _field(name: str, numeric: bool, values: Sequence[str] = ()) -> dict[str, object]:
    data_type, op_type = ("double", "continuous") if numeric else ("string", "categorical")
    return {"id": name, "dataType": data_type, "opType": op_type, **({"values": values} if values else {})}
