"""Single rows and batches, in JSON."""

from collections.abc import Sequence
from typing import Any

from fastapi import Response
from pydantic import Field, ValidationError

from mm2nn.core.faults import InputError
from mm2nn.service.messages import MOST_ROWS, Cell, Strict, explained, parse, reply
from mm2nn.service.served import Served
from mm2nn.service.traffic import Row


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
