"""The REST API of the Open Inference Protocol, version 2, with one tensor for each field."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version as installed
from math import prod
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.service.binary_tensors import EXTENSION, JSON_LENGTH, MEDIA_TYPE, decode_tensor, encode_tensor, split_body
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


class Parameters(StrictModel):
    """The size of a binary tensor, whether one output or all should be binary, and Triton's sequence."""

    binary_data_size: int | None = Field(default=None, ge=0)
    binary_data: bool | None = None
    binary_data_output: bool = False
    sequence_id: int | str | None = None
    sequence_start: bool = False


class Tensor(TensorMetadata):
    """An input or output, with a value for each row."""

    data: list[Cell | list[Cell]] = Field([], max_length=MOST_ROWS, fail_fast=True)
    parameters: Parameters | None = None


class RequestedOutput(StrictModel):
    """An output that the reply should hold."""

    name: str
    parameters: Parameters | None = None


class InferenceRequest(StrictModel):
    """The rows to score, as a tensor for each input."""

    id: str | None = None
    inputs: list[Tensor] = Field(fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, fail_fast=True)
    parameters: Parameters | None = None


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
    server = {"name": "mm2nn", "version": installed("mm2nn"), "extensions": [EXTENSION]}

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

    @routes.get(f"{versioned}/config", include_in_schema=False)
    @routes.get(f"{model}/config", include_in_schema=False)
    @routes.post("/repository/index", include_in_schema=False)
    async def tritons_own() -> Response:
        advice = "GET /v2/models/ID gives a model's tensors, and GET /openscoring/model lists the models"
        raise HTTPException(404, f"this is an extension of Triton's, which the service lacks; {advice}")

    @routes.post(f"{versioned}/infer", include_in_schema=False)
    @routes.post(
        f"{model}/infer",
        response_model=InferenceResponse,
        responses={200: {"content": {MEDIA_TYPE: {}}}},
        openapi_extra=document_json_body(InferenceRequest),
    )
    async def infer(name: str, request: Request) -> Response:
        """Each tensor has the shape [rows] or [rows, 1]. A declined row has nulls, and its `status` says why."""
        work = partial(_infer, json_length=request.headers.get(JSON_LENGTH))
        return await find(name, request).run(work, await read_body(request))

    return routes


def _infer(served: ServedModel, body: bytes, json_length: str | None) -> Response:
    text, binary = split_body(body, json_length)
    asked = parse(InferenceRequest, text)
    columns = dict(_columns(asked.inputs, binary))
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
    sequence = asked.parameters or Parameters()  # for Triton, the ids 0 and "" mean that there is none
    streams = [sequence.sequence_id or asked.id] * len(rows)
    results = served.predict_rows(rows, streams if served.streams else ids, sequence.sequence_start)
    outputs, contents = [], []
    for name in wanted:
        tensor, values = _describe_tensor(name, served.numeric[name], len(results)), [each[name] for each in results]
        if _wants_binary(asked, name):
            contents.append(encode_tensor(values, served.numeric[name]))
            outputs.append({**tensor, "parameters": {"binary_data_size": len(contents[-1])}})
        else:
            outputs.append({**tensor, "data": values})
    echo = {} if asked.id is None else {"id": asked.id}
    answer = reply({"model_name": served.name, "model_version": served.version, **echo, "outputs": outputs})
    if not contents:
        return answer
    headers = {JSON_LENGTH: str(len(answer.body))}
    return Response(b"".join([answer.body, *contents]), headers=headers, media_type=MEDIA_TYPE)


def _wants_binary(asked: InferenceRequest, name: str) -> bool:
    """An output's own wish goes before the request's."""
    wishes = (one.parameters.binary_data for one in asked.outputs or () if one.name == name and one.parameters)
    for_all = bool(asked.parameters and asked.parameters.binary_data_output)
    return next((wish for wish in wishes if wish is not None), for_all)


def _columns(tensors: Sequence[Tensor], binary: bytes) -> Iterator[tuple[str, list[Cell]]]:
    sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in tensors]
    if sum(filter(None, sizes)) != len(binary):
        raise InputError(f"the tensors' `binary_data_size` must add up to the {len(binary):,} bytes after the JSON")
    start = 0
    for tensor, size in zip(tensors, sizes, strict=True):
        if size is None:
            cells = [cell for entry in tensor.data for cell in (entry if isinstance(entry, list) else [entry])]
            rows = len(tensor.data)
        else:
            cells = decode_tensor(tensor.name, tensor.datatype, binary[start : start + size])
            rows, start = len(cells), start + size
        if not 0 < len(tensor.shape) <= 2 or not tensor.shape[0] == prod(tensor.shape) == len(cells) == rows:
            raise InputError(f'"{tensor.name}" must have one value a row, and the shape [rows] or [rows, 1]')
        yield tensor.name, cells


def _describe_tensor(name: str, numeric: bool, rows: int) -> dict[str, Any]:
    return {"name": name, "datatype": "FP64" if numeric else "BYTES", "shape": [rows]}
