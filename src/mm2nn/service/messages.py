"""Bodies in and replies out, for every router."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

import orjson
from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from mm2nn.common.errors import InputError
from mm2nn.feedback.store import StoreError

MEGABYTE = 1_000_000
LARGEST_BODY, LARGEST_UPLOAD = 32 * MEGABYTE, 200 * MEGABYTE
MOST_ROWS = 200_000  # in one JSON request
SMALL_BODY = 16_000
IDENTITY = {"X-Application": "Openscoring/2.2 (compatible; mm2nn)"}  # Openscoring's client insists on it
SHAPES = {"arguments": '{"HEADING": VALUE, …}', "requests": '[{"arguments": {"HEADING": VALUE, …}}, …]'}
NEEDS_TOKEN: dict[str, Any] = {"security": [{"token": []}]}

Cell: TypeAlias = str | bool | int | float | None

log = logging.getLogger(__name__)


class StrictModel(BaseModel):
    """A JSON body whose values are not coerced."""

    model_config = ConfigDict(strict=True)


class ErrorResponse(StrictModel):
    """Why a request was refused."""

    message: str


Shape = TypeVar("Shape", bound=StrictModel)


def body_limit(scope: Scope) -> int:
    """The most bytes that this request may send."""
    return LARGEST_UPLOAD if scope["method"] == "PUT" else LARGEST_BODY


def too_large_error(limit: int) -> HTTPException:
    """The 413 for a body over the limit."""
    return HTTPException(413, f"the body is over the limit of {limit // MEGABYTE} MB")


async def read_body(request: Request) -> bytes:
    """A request's body, decompressed within the limit."""
    try:
        body = await request.body()
    except ClientDisconnect:
        raise InputError("the body was cut short") from None
    encoding = dict(request.scope["headers"]).get(b"content-encoding", b"identity").lower()
    if encoding in (b"gzip", b"deflate"):
        return await run_in_threadpool(_decompress, body, body_limit(request.scope))
    if encoding != b"identity":
        raise HTTPException(415, "send the body as it is, or packed with gzip or deflate")
    return body


@contextmanager
def as_file(body: bytes, name: str, suffix: str) -> Iterator[Path]:
    """A body as a temporary file, for the readers of tables. Their faults speak of `name`."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"body{suffix}")).write_bytes(body)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def parse(shape: type[Shape], body: bytes) -> Shape:
    """Validates a JSON body, or raises InputError."""
    try:
        return shape.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise InputError(explain_error(error)) from None


def explain_error(error: ValidationError) -> str:
    """The first fault of a body, with its place."""
    first = error.errors()[0]
    *place, last = map(str, first["loc"] or ["the request"])
    if place and last == "str":  # the first choice of a Cell
        return f"{'.'.join(place)}: a value is a number, a text or null"
    if first["type"] == "missing" and not place:
        return f'{last}: the body lacks this key, as in {{"{last}": {SHAPES.get(last, "…")}}}'
    return f"{'.'.join([*place, last])}: {first['msg']}"


def reply(content: object, status: int = 200) -> Response:
    """A JSON response. orjson writes null for NaN and infinity, which JSON lacks."""
    return Response(orjson.dumps(content), status, IDENTITY, "application/json")


def error_reply(scope: Scope, error: Exception) -> Response:
    """An error as JSON, in the form of the protocol that was asked."""
    refusal = _as_refusal(error)
    response = reply({"error" if scope["path"].startswith("/v2") else "message": refusal.detail}, refusal.status_code)
    response.headers.update(refusal.headers or {})
    return response


async def on_error(request: Request, error: Exception) -> Response:
    """`error_reply` as an exception handler."""
    return error_reply(request.scope, error)


def document_json_body(shape: type[StrictModel]) -> dict[str, Any]:
    """Documents a JSON body that the route parses itself, so that a large one is parsed off the event loop."""
    schema = shape.model_json_schema()
    parts = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(inlined, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(parts[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items()}

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}


def document_text_body(media_type: str) -> dict[str, Any]:
    """Documents a body that is no JSON."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": {"type": "string"}}}}}


def _as_refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, StoreError | OSError):  # such as a full disk: no fault of the caller, who may try again
        log.warning("%s", error)
        cause = error.strerror if isinstance(error, OSError) else error
        return HTTPException(503, f"the service's disk failed, and nothing was changed: {cause}")
    if isinstance(error, InputError):
        return HTTPException(400, str(error))
    return HTTPException(500, "the service failed; its log says why")


def _decompress(body: bytes, limit: int) -> bytes:
    unpacker = zlib.decompressobj(zlib.MAX_WBITS + 32)
    try:
        unpacked = unpacker.decompress(body, limit + 1)
    except zlib.error:
        raise InputError("the body is not packed as its Content-Encoding says") from None
    if len(unpacked) > limit:
        raise too_large_error(limit)
    if not unpacker.eof or unpacker.unused_data:
        raise InputError("the packed body is cut short, or has more than one part")
    return unpacked
