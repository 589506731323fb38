"""The `batches` statement."""

from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.analyses.batches.runtime.detectors import DETECTORS
from mm2nn.common.errors import did_you_mean
from mm2nn.language.builder import Builder, text_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG, analyses_of, data_block, declared_variables
from mm2nn.language.statement import FAMILIES, Statement


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node, MFG.Batches())
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "compare" if part.column:
                analysis.compareColumn = text_of(part.column).strip()
            case "compare":
                analysis.compareVariable = builder.variable(part.variable, "Parameter")
            case "using":
                analysis.family = part.family.text
            case "lstm":
                analysis.lstm = True
            case "alarms":
                analysis.falseAlarms = float(part.amount) / (100 if part.percent else 1)
            case "detector":
                analysis.detector = part.choice.text
            case "forecasts":
                analysis.forecasts = True
                analysis.forecastSignals.extend(
                    [one for name in part.signals if (one := builder.variable(name, "Signal"))]
                )
            case "features":
                analysis.tsfresh = part.choice or "efficient"
    return analysis


def declared(analysis: EObject, kind: str) -> list[EObject]:
    """The signals, parameters or metrics of all processes."""
    return [one for one in declared_variables(analysis.eRoot()) if one.eClass.name == kind]


def reads(analysis: EObject) -> list[EObject]:
    return [one for kind in ("Signal", "Parameter", "Metric") for one in declared(analysis, kind)]


def settings(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Batches"):
        block, signals = data_block(analysis), declared(analysis, "Signal")
        if not (block and (block.batch or block.batchByFile or block.batchSeconds is not None)):
            message = 'batches needs the batch of each row: `batch "Column"`, `batch file` or `batch every 1 h`'
            yield ModelFault(analysis, "bad-setting", message)
        if not signals or any(one.lastPosition is not None or one.category for one in signals):
            yield ModelFault(analysis, "bad-setting", "batches needs at least one `signal`, each a column of numbers")
        if analysis.falseAlarms is not None and not 1e-6 <= analysis.falseAlarms <= 0.2:
            yield ModelFault(analysis, "bad-setting", "false alarms takes 0.0001% to 20%", "alarms")
        yield from _quality(analysis)
        if analysis.detector not in (None, *DETECTORS):
            message = f"detector takes {', '.join(DETECTORS)}{did_you_mean(analysis.detector, DETECTORS)}"
            yield ModelFault(analysis, "bad-setting", message, "detector")


def _quality(analysis: EObject) -> Iterator[ModelFault]:
    kinds = {"category" if one.category else "number" for one in declared(analysis, "Metric")}
    families = [name for name, able in FAMILIES.items() if kinds <= set(able) and name != "bayes"]
    if analysis.family and not kinds:
        yield ModelFault(analysis, "bad-setting", "using needs a `metric` to predict", "using")
    elif analysis.family not in (None, *families):
        yield ModelFault(analysis, "bad-setting", f"using takes {', '.join(families)}", "using")
    if analysis.lstm and "number" not in kinds:
        message = "lstm needs a `metric` that is a number; for odd batches, write `detector lstm`"
        yield ModelFault(analysis, "bad-setting", message, "lstm")


STATEMENT = Statement(build, reads, (settings,), streams=True, keeps_unmatched=True)
