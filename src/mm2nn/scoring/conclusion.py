"""What an analysis found in one recording, in the words of the engineer who sent it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeAlias

from mm2nn.scoring.watching import WATCHERS

Findings: TypeAlias = Sequence[Mapping[str, Any]]  # each as `monitor` prints it
Tone: TypeAlias = Literal["alarm", "doubt", "clear", "plain"]  # `plain` is for what only the user can call good or bad


@dataclass(frozen=True)
class Conclusion:
    tone: Tone
    headline: str
    remarks: Sequence[str] = ()  # how sure it is, and what to do
    items: Sequence[tuple[str, str]] = ()  # a batch or a time, with what was found there; the gravest first


def conclude(findings: Findings, folder: Path, summary: Mapping[str, Any]) -> Conclusion:
    """Calls `conclude` in the conclusion.py beside the result's watcher. Each analysis of recordings has one."""
    found: Conclusion = import_module("..conclusion", WATCHERS[summary["kind"]]).conclude(findings, folder, summary)
    return found


def of_kind(findings: Findings, kind: str) -> Findings:
    return [finding for finding in findings if finding["kind"] == kind]


def as_sentence(message: str) -> str:
    """For a message that starts with a word of ours, and not with a name of the user's."""
    return f"{message[0].upper()}{message[1:]}."
