"""A stored result, and the setting in which it was made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Context:
    analysis: str  # "predict", "classify", …
    target: str
    target_unit: str | None
    machine: str | None
    features: frozenset[str]  # "process:…", "type:…", "capability:…", "sensor:…", "operation:…", "setting:speed=250 Hz"
    inputs: Mapping[str, str | None]  # the unit of each parameter or signal
    rate: float | None
    fingerprint: Mapping[str, Any]
    sensors: Mapping[str, str] = field(default_factory=dict)  # the kind of sensor behind an input, where it is stated


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    context: Context
    pipeline: str  # the statement's text
    scores: Mapping[str, float]
    parent: str | None
    added: str
    can_learn_on: bool = False  # whether the result holds a dense network's checkpoint
