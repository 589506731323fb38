"""The REST API of the Open Inference Protocol, version 2, with one tensor for each field."""

from importlib.metadata import version as installed
from math import prod
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.service.catalogue import Catalogue
from mm2nn.service.ledger import LONGEST_TEXT
from mm2nn.service.messages import MOST_ROWS, Cell, StrictModel, document_json_body, parse, read_body, reply
from mm2nn.service.served import ServedModel

Datatype = Literal[
    "FP64", "FP32", "FP16", "BYTES", "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"
]


class TensorMetadata(StrictModel):
    """The name, type and shape of an input or output."""

    name: str
    datatype: Datatype
    shape: list[int]


class Tensor(TensorMetadata):
    """An input or output, with a value for each row."""

    data: list[Cell | list[Cell]] = Field(max_length=MOST_ROWS, fail_fast=True)


class RequestedOutput(StrictModel):
    """An output that the reply should hold."""

    name: str


class InferenceRequest(StrictModel):
    """The rows to score, as a tensor for each input."""

    id: str | None = None
    inputs: list[Tensor] = Field(fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, fail_fast=True)


class InferenceResponse(StrictModel):
    """The scores, as a tensor for each output."""

    model_name: str
    model_version: str
    id: str | None = None
    outputs: list[Tensor]


class ModelMetadata(StrictModel):
    """A model's version, inputs and outputs."""

    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class InferenceError(StrictModel):
    """Why a request was refused."""

    error: str


def router(catalogue: Catalogue) -> APIRouter:
    """The routes under /v2."""
    routes = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses={"4XX": {"model": InferenceError}})
    model, versioned = "/models/{name}", "/models/{name}/versions/{version}"
    server = {"name": "mm2nn", "version": installed("mm2nn"), "extensions": []}

    def find(name: str, request: Request) -> ServedModel:
        served = catalogue[name]
        if request.path_params.get("version", served.version) != served.version:
            raise HTTPException(404, f'the version of "{name}" that serves is {served.version}')
        return served

    @routes.get("")
    async def server_metadata() -> Response:
        return reply(server)

    @routes.get("/health/live")
    async def server_live() -> Response:
        return reply({"live": True})

    @routes.get("/health/ready")
    async def server_ready() -> Response:
        """The service listens only once its models are loaded."""
        return reply({"ready": True})

    @routes.get(versioned, include_in_schema=False)
    @routes.get(model, response_model=ModelMetadata)
    async def model_metadata(name: str, request: Request) -> Response:
        served = find(name, request)
        inputs = [_describe_tensor(column, field.kind == "number", -1) for column, field in served.inputs.items()]
        outputs = [_describe_tensor(output, numeric, -1) for output, numeric in served.numeric.items()]
        facts = {"name": name, "versions": [served.version], "platform": "pmml"}
        return reply({**facts, "inputs": inputs, "outputs": outputs})

    @routes.get(f"{versioned}/ready", include_in_schema=False)
    @routes.get(f"{model}/ready")
    async def model_ready(name: str, request: Request) -> Response:
        return reply({"name": find(name, request).name, "ready": True})

    @routes.post(f"{versioned}/infer", include_in_schema=False)
    @routes.post(f"{model}/infer", response_model=InferenceResponse, openapi_extra=document_json_body(InferenceRequest))
    async def infer(name: str, request: Request) -> Response:
        """Each tensor has the shape [rows] or [rows, 1]. A declined row has nulls, and its `status` says why."""
        return await find(name, request).run(_infer, await read_body(request))

    return routes


def _infer(served: ServedModel, body: bytes) -> Response:
    asked = parse(InferenceRequest, body)
    columns = {tensor.name: _column(tensor) for tensor in asked.inputs}
    if len(columns) < len(asked.inputs):
        raise InputError("two tensors have the same name")
    if len(set(map(len, columns.values()))) != 1:
        raise InputError("send one tensor for each input, all with the same number of rows")
    wanted = list(dict.fromkeys(each.name for each in asked.outputs or ())) or served.outputs
    for name in wanted:
        if name not in served.outputs:
            raise InputError(f'there is no output "{name}"{did_you_mean(name, served.outputs)}')
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    is_named = asked.id is not None and len(asked.id) <= LONGEST_TEXT
    ids = [asked.id] if len(rows) == 1 else [f"{asked.id}/{place + 1}" for place in range(len(rows) * is_named)]
    results = served.predict_rows(rows, [asked.id] * len(rows) if served.streams else ids)
    outputs = [
        {**_describe_tensor(name, served.numeric[name], len(results)), "data": [each[name] for each in results]}
        for name in wanted
    ]
    echo = {} if asked.id is None else {"id": asked.id}
    return reply({"model_name": served.name, "model_version": served.version, **echo, "outputs": outputs})


def _column(tensor: Tensor) -> list[Cell]:
    cells = [cell for entry in tensor.data for cell in (entry if isinstance(entry, list) else [entry])]
    if not 0 < len(tensor.shape) <= 2 or not tensor.shape[0] == prod(tensor.shape) == len(cells) == len(tensor.data):
        raise InputError(f'"{tensor.name}" must have one value a row, and the shape [rows] or [rows, 1]')
    return cells


def _describe_tensor(name: str, numeric: bool, rows: int) -> dict[str, Any]:
    return {"name": name, "datatype": "FP64" if numeric else "BYTES", "shape": [rows]}
