"""The `classify` statement."""

import math
from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder, text_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG, analyses_of
from mm2nn.language.statement import Statement, timed

WINDOW, WINDOWS = 4096, range(16, 2**18 + 1)
MOST_OVERLAP = 16  # windows that share a sample
MOST_TRIALS = 500


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node.metric, MFG.Classify(metric=builder.variable(node.metric, "Metric")))
    analysis.signals.extend([one for name in node.signals if (one := builder.variable(name, "Signal"))])
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "window" | "hop" | "trials":
                analysis.eSet(clause, int(part.count))
            case "using":
                analysis.learner = part.family.text
            case "balance":
                analysis.balance = part.choice.text
            case "budget":
                analysis.budgetSeconds = builder.amount(part, "s")
            case "hold":
                if part.variable and part.variable.text in builder.variables:
                    analysis.holdOutVariable = builder.variable(part.variable, "Parameter")
                else:
                    analysis.holdOutColumn = text_of(part.column or part.variable).strip()
                analysis.holdOutLevels.extend([text_of(level) for level in part.levels])
    return analysis


def reads(analysis: EObject) -> list[EObject]:
    return [analysis.metric, *analysis.signals, *filter(None, [analysis.holdOutVariable])] if analysis.metric else []


def settings(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Classify"):
        if analysis.metric and not analysis.metric.category:
            yield ModelFault(
                analysis, "wrong-kind", f"classify needs classes: `metric {analysis.metric.name}: category`"
            )
        if any(one.lastPosition is not None or one.category for one in analysis.signals):
            yield ModelFault(analysis, "bad-setting", "classify needs each `signal` to be one column of numbers")
        window = WINDOW if analysis.window is None else analysis.window
        if window not in WINDOWS:
            message = f"window takes {WINDOWS.start} to {WINDOWS.stop - 1:,} samples"
            yield ModelFault(analysis, "bad-setting", message, "window")
        if analysis.hop is not None and analysis.hop < (least := math.ceil(window / MOST_OVERLAP)):
            yield ModelFault(analysis, "bad-setting", f"with this window, hop takes at least {least:,} samples", "hop")
        if analysis.trials is not None and not (analysis.learner == "cnn" and 1 <= analysis.trials <= MOST_TRIALS):
            yield ModelFault(
                analysis, "bad-setting", f"trials takes 1 to {MOST_TRIALS}, and needs `using cnn`", "trials"
            )
        if analysis.budgetSeconds is not None and not 0 < analysis.budgetSeconds < math.inf:
            yield ModelFault(analysis, "bad-setting", "budget takes a time above 0", "budget")


STATEMENT = Statement(
    build, reads, (settings, timed("Classify")), inputs=lambda analysis: list(analysis.signals), streams=True
)
