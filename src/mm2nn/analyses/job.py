"""The interface between `build` and each kind of analysis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

Content: TypeAlias = bytes | Callable[[Path], None]


@dataclass(frozen=True)
class Result:
    summary: Mapping[str, Any]
    files: Mapping[str, Content]  # the bytes, or what writes them to a path
    account: str  # what `build` prints


class Job(Protocol):
    """An analysis that has passed its checks and is ready to run."""

    @property
    def folder(self) -> str: ...

    def run(self) -> Result: ...
