"""The `classify` statement."""

import math
from collections.abc import Iterator
from typing import Any

from mm2nn.language.builder import Builder
from mm2nn.language.findings import ModelFault
from mm2nn.language.statement import Statement, check_time
from mm2nn.metamodels import manufacturing as mfg

MOST_OVERLAP = 16  # windows that share a sample


def _set_hold_out(builder: Builder, analysis: mfg.Classify, node: Any) -> None:
    """A name that no variable has is a column, or a part of the path."""
    builder.apply(analysis, node, "holdOutVariable" if node.variable.text in builder.variables else "holdOutColumn")


def _reads(analysis: mfg.Classify) -> list[mfg.Variable]:
    return [analysis.metric, *analysis.signals, *filter(None, [analysis.holdOutVariable])] if analysis.metric else []


def _check_windows(analysis: mfg.Classify) -> Iterator[ModelFault]:
    if analysis.metric and not analysis.metric.category:
        yield ModelFault(analysis, "wrong-kind", f"classify needs classes: `metric {analysis.metric.name}: category`")
    if any(one.lastPosition is not None or one.category for one in analysis.signals):
        yield ModelFault(analysis, "bad-setting", "classify needs each `signal` to be one column of numbers")
    if analysis.hop is not None and analysis.hop < (least := math.ceil(analysis.window / MOST_OVERLAP)):
        yield ModelFault(analysis, "bad-setting", f"with this window, hop takes at least {least:,} samples", "hop")


STATEMENT = Statement(
    _reads,
    (_check_windows, check_time),
    {"HoldOut": _set_hold_out},
    inputs=lambda analysis: list(analysis.signals),
    streams=True,
)
