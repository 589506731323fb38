"""The inference protocol's extension for binary tensors: their bytes follow the JSON, in order and little-endian."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.service.messages import MOST_ROWS, Cell

EXTENSION, JSON_LENGTH = "binary_tensor_data", "Inference-Header-Content-Length"
MEDIA_TYPE = "application/octet-stream"
NUMPY_KINDS = {"FP": "f", "INT": "i", "UINT": "u"}
PREFIX = 4  # bytes, which give the length of each text


def split_body(body: bytes, json_length: str | None) -> tuple[bytes, bytes]:
    """The JSON, and the tensors' bytes."""
    if json_length is None:
        return body, b""
    if not (json_length.isdecimal() and len(json_length) < 20 and int(json_length) <= len(body)):
        raise InputError(f"{JSON_LENGTH} must be the number of bytes of JSON at the start of the body")
    return body[: int(json_length)], body[int(json_length) :]


def decode_tensor(name: str, datatype: str, content: bytes) -> list[Cell]:
    """A tensor's values."""
    try:
        cells = list(islice(_texts(content), MOST_ROWS + 1)) if datatype == "BYTES" else _numbers(datatype, content)
    except ValueError:
        raise InputError(f'the bytes of "{name}" are no whole values of {datatype}; texts are UTF-8') from None
    if len(cells) > MOST_ROWS:
        raise InputError(f'"{name}" has over {MOST_ROWS:,} rows')
    return cells


def encode_tensor(values: Sequence[object], numeric: bool) -> bytes:
    """As FP64 or BYTES, which have no null: a gap is NaN, or an empty text."""
    if numeric:
        return np.array(values, "<f8").tobytes()
    texts = (b"" if value is None else str(value).encode() for value in values)
    return b"".join(len(text).to_bytes(PREFIX, "little") + text for text in texts)


def _numbers(datatype: str, content: bytes) -> list[Any]:
    kind = datatype.rstrip("0123456789")
    dtype = "?" if kind == "BOOL" else f"<{NUMPY_KINDS[kind]}{int(datatype.removeprefix(kind)) // 8}"
    values = np.frombuffer(content, dtype)[: MOST_ROWS + 1]
    if datatype == "FP32":  # its 34.6 is 34.599998, which would lie outside a range that starts at 34.6
        values = values.astype(str).astype(np.float64)
    return list(values.tolist())


def _texts(content: bytes) -> Iterator[Cell]:
    end = 0
    while end < len(content):
        start = end + PREFIX
        if (end := start + int.from_bytes(content[end:start], "little")) > len(content):
            raise ValueError
        yield content[start:end].decode()
