"""The `classify` statement."""

import math
from collections.abc import Iterator
from typing import Any

from mm2nn.language.builder import Builder
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import data_block
from mm2nn.language.statement import Statement, check_time
from mm2nn.metamodels import manufacturing as mfg

MOST_OVERLAP = 16  # windows that share a sample


def _set_hold_out(builder: Builder, analysis: mfg.Classify, node: Any) -> None:
    """A name that no variable has is a column, or a part of the path."""
    builder.apply(analysis, node, "holdOutVariable" if node.variable.text in builder.variables else "holdOutColumn")


def _reads(analysis: mfg.Classify) -> list[mfg.Variable]:
    return [analysis.metric, *analysis.signals, *filter(None, [analysis.holdOutVariable])] if analysis.metric else []


def takes_curves(analysis: mfg.Classify) -> bool:
    """Whether the data marks where each curve begins, and the statement asks for no windows."""
    block, in_rows = data_block(analysis), any(one.lastPosition is not None for one in analysis.signals)
    is_marked = in_rows or bool(block and (block.batch or block.batchByFile or block.batchSeconds))
    return is_marked and not analysis.eIsSet("window") and analysis.hop is None


def _check_windows(analysis: mfg.Classify) -> Iterator[ModelFault]:
    if analysis.metric and not analysis.metric.category:
        yield ModelFault(analysis, "wrong-kind", f"classify needs classes: `metric {analysis.metric.name}: category`")
    in_rows = {one.lastPosition is not None for one in analysis.signals}
    if len(in_rows) > 1 or any(one.category for one in analysis.signals):
        message = "classify needs signals of numbers: each from one column, or each from a range of columns"
        yield ModelFault(analysis, "bad-setting", message)
    elif True in in_rows and not takes_curves(analysis):
        yield ModelFault(analysis, "bad-setting", "with a curve to a row, classify takes no `window` or `hop`")
    if True not in in_rows and not takes_curves(analysis):
        yield from check_time(analysis)
    if analysis.hop is not None and analysis.hop < (least := math.ceil(analysis.window / MOST_OVERLAP)):
        yield ModelFault(analysis, "bad-setting", f"with this window, hop takes at least {least:,} samples", "hop")


STATEMENT = Statement(
    _reads,
    (_check_windows,),
    {"HoldOut": _set_hold_out},
    inputs=lambda analysis: list(analysis.signals),
    streams=True,
)
