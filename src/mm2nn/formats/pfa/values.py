"""Takes values out of JSON, and refuses what has another shape."""

import json
import sys

import numpy as np

from mm2nn.formats.pfa.dialect import Json
from mm2nn.ir.columns import Numbers


class Refusal(Exception):
    """The reason why a document cannot be loaded."""


def unexpected(found: Json, wanted: str) -> Refusal:
    text = json.dumps(found, ensure_ascii=False)
    return Refusal(f"expected {wanted}, but found {text if len(text) <= 80 else f'{text[:80]}…'}")


def members(value: Json, names: str) -> list[Json]:
    """The values of an object that has just these names, which spaces divide."""
    keys = names.split()
    if not isinstance(value, dict) or value.keys() != set(keys):
        raise unexpected(value, f"an object with {', '.join(keys)}")
    return [value[key] for key in keys]


def listed(value: Json) -> list[Json]:
    if not isinstance(value, list):
        raise unexpected(value, "a list")
    return value


def named(value: Json) -> dict[str, Json]:
    if not isinstance(value, dict):
        raise unexpected(value, "an object")
    return value


def text(value: Json) -> str:
    if not isinstance(value, str):
        raise unexpected(value, "a text")
    return value


def texts(value: Json) -> tuple[str, ...]:
    return tuple(map(text, listed(value)))


def number(value: Json) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise unexpected(value, "a number")
    return float(value)


def place(value: Json, count: int) -> int:
    if type(value) is not int or not 0 <= value < count:
        raise unexpected(value, f"a whole number from 0 to {count - 1}")
    return value


def vector(value: Json, length: int) -> Numbers:
    if len(listed(value)) != length:
        raise unexpected(value, f"{length} numbers")
    return np.array([number(each) for each in value])
