"""Records, arrays and tables as JSON. Reading makes nothing but the kinds of record that the caller lists."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.common import migrations


def dumps(value: object) -> bytes:
    """JSON in which each dataclass, array and table is tagged with its type."""
    return json.dumps(_plain(value)).encode()


def loads(content: bytes, kinds: Iterable[type]) -> Any:
    """Undoes `dumps`, with stored names brought up to date. Raises KeyError for a class that is not listed."""
    makers: dict[str, Any] = {kind.__name__: partial(_record, kind) for kind in kinds}
    makers = {old: makers[new] for old, new in migrations.CLASSES.items() if new in makers} | makers
    makers |= {
        "mapping": dict,
        "set": frozenset,
        "array": lambda text: np.load(BytesIO(b64decode(text)), allow_pickle=False),
        "levels": lambda parts: pd.Categorical.from_codes(parts[0], pd.Index(parts[1], dtype=str)),
        "arrays": lambda stack: np.fromiter(stack, object, len(stack)),
        "table": lambda columns: pd.DataFrame(dict(columns)),
    }

    def made(value: Any) -> Any:
        if isinstance(value, dict):
            ((tag, parts),) = value.items()
            return makers[tag](made(parts))
        return tuple(map(made, value)) if isinstance(value, list) else value

    return made(json.loads(content))


def _record(kind: type, parts: Iterable[tuple[str, Any]]) -> Any:
    renamed = migrations.FIELDS.get(kind.__name__, {})
    return kind(**{renamed.get(name, name): value for name, value in parts})


def _plain(value: Any) -> Any:
    if type(value) in (float, int, str):  # most are, and the tests below are slow
        return value
    if is_dataclass(value):
        return {type(value).__name__: [[one.name, _plain(getattr(value, one.name))] for one in fields(value)]}
    if isinstance(value, pd.DataFrame):
        return {"table": _plain([(name, column.values) for name, column in value.items()])}
    if isinstance(value, pd.Categorical):
        return {"levels": _plain([value.codes, value.categories.tolist()])}
    if isinstance(value, np.ndarray) and value.dtype == object and all(isinstance(one, np.ndarray) for one in value):
        return {"arrays": _plain(np.array(value.tolist()))}
    if isinstance(value, np.ndarray):
        np.save(buffer := BytesIO(), value, allow_pickle=False)
        return {"array": b64encode(buffer.getvalue()).decode()}
    if isinstance(value, Mapping):
        return {"mapping": _plain(list(value.items()))}
    if isinstance(value, frozenset):
        return {"set": sorted(value)}
    if isinstance(value, np.generic):
        return value.item()
    return list(map(_plain, value)) if isinstance(value, tuple | list) else value
