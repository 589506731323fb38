"""Scores single rows and batches in JSON, and tables in CSV."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from fastapi import Response
from pydantic import Field, ValidationError

from mm2nn.common.errors import InputError
from mm2nn.data import write_csv
from mm2nn.ir.predictor import STATUS
from mm2nn.service.messages import IDENTITY, MOST_ROWS, Cell, Strict, as_file, explained, parse, reply
from mm2nn.service.served import Served
from mm2nn.service.traffic import Row

DELIMITERS = (",", ";", "\t", "|")


class Evaluation(Strict):
    id: str | int | None = None
    arguments: dict[str, Cell]


class Batch(Strict):
    id: str | int | None = None
    requests: list[Any] = Field(max_length=MOST_ROWS)


class Evaluated(Strict):
    id: str | int | None = None
    results: dict[str, Cell] = Field({})
    message: str = ""


class BatchEvaluated(Strict):
    id: str | int | None = None
    responses: list[Evaluated]


def score_row(served: Served, body: bytes) -> Response:
    asked = parse(Evaluation, body)
    answer = _answer(served, asked.id, served.predict_row(asked.arguments, asked.id))
    return reply(answer, 400 if "message" in answer else 200)


def score_batch(served: Served, body: bytes) -> Response:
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
    return {**_echo(id), "results": {served.target: results[served.outputs[0]], **results}}


def _echo(id: object) -> Row:
    if isinstance(id, int) and abs(id) >= 2**63:
        return {"id": str(id)}
    return {"id": id} if isinstance(id, str | int) else {}


def score_table(served: Served, body: bytes, delimiter: str) -> Response:
    delimiter = delimiter.replace("\\t", "\t")
    if delimiter and delimiter not in DELIMITERS:
        raise InputError("delimiterChar is a comma, a semicolon, a tab or |")
    reply = BytesIO()
    with as_file(body, "the table", ".csv") as path:
        chunks = list(served.traffic.revealing.score(path))
    for chunk in chunks:
        served.traffic.note_table(chunk)
    delimiter = delimiter or _delimiter(body, chunks[0].columns.tolist())
    for chunk in chunks:
        for row, status in chunk.loc[chunk[served.outputs[0]].isna(), STATUS].items():
            raise InputError(f"data row {int(str(row)) + 1}: {status}")
        key = {chunk.columns[0]: chunk.iloc[:, 0]} if chunk.columns[0].lower() == "id" else {}
        columns = {**key, served.target: chunk[served.outputs[0]], **{name: chunk[name] for name in served.outputs}}
        write_csv(chunk[[]].assign(**columns), reply, header=not reply.tell(), separator=delimiter)
    return Response(reply.getvalue(), headers=IDENTITY, media_type="text/plain")


def _delimiter(body: bytes, headings: Sequence[str]) -> str:
    """That of the request: the commonest in its first line, leaving out those within headings."""
    line = body.partition(b"\n")[0]
    return max(DELIMITERS, key=lambda sign: line.count(sign.encode()) - "".join(headings).count(sign))
