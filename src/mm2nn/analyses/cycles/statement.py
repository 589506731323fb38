"""The `cycles` statement."""

import math
import re
from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder, text_of
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG, analyses_of, process_of, repeats, variables_of
from mm2nn.language.statement import Statement, timed

MOST_CLUSTERS, SAMPLES = 50, range(8, 2_001)


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node, MFG.Cycles(signal=builder.variable(node.signal, "Signal")))
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "period":
                analysis.periodSeconds = builder.amount(part, "s")
            case "threshold":
                analysis.threshold = float(part.value)
            case "trigger":
                analysis.trigger = builder.variable(part.signal, "Signal")
            case "stretch":
                analysis.stretch = True
            case "clusters" | "samples":
                analysis.eSet(clause, int(part.count))
            case "events":
                analysis.events = text_of(part.path)
            case "naming":
                naming = MFG.ClusterName(name=part.name.text, signature=text_of(part.signature), bad=part.bad)
                analysis.names.append(builder.at(part, naming))
            case _:
                analysis.eSet(clause, part.choice)
    return analysis


def contexts(analysis: EObject) -> list[EObject]:
    return [one for one in variables_of(process_of(analysis.signal)) if not isinstance(one, MFG.Signal)]


def reads(analysis: EObject) -> list[EObject]:
    return [analysis.signal, *filter(None, [analysis.trigger]), *contexts(analysis)] if analysis.signal else []


def settings(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Cycles"):
        faults = {
            "clusters": (analysis.clusters not in (None, *range(1, MOST_CLUSTERS + 1)), f"1 to {MOST_CLUSTERS}"),
            "samples": (analysis.samples not in (None, *SAMPLES), f"{SAMPLES.start} to {SAMPLES.stop - 1:,}"),
            "period": (
                analysis.periodSeconds is not None and not 0 < analysis.periodSeconds < math.inf,
                "a time above 0",
            ),
            "threshold": (not math.isfinite(analysis.threshold or 0), "a finite number"),
        }
        for clause, (is_wrong, wanted) in faults.items():
            if is_wrong:
                yield ModelFault(analysis, "bad-setting", f"{clause} takes {wanted}", clause)
        for naming in analysis.names:
            if not re.fullmatch("[a-z]{8,200}", naming.signature) or len(set(naming.signature)) == 1:
                yield ModelFault(naming, "bad-setting", "a cluster's shape is the word that the report gives for it")
            if naming.name in ("unknown", "aborted"):
                yield ModelFault(
                    naming, "reserved-name", f'"{naming.name}" is what scoring calls some cycles; choose another name'
                )
        for naming, _ in repeats(analysis.names, lambda naming: naming.name):
            yield ModelFault(naming, "duplicate-name", f'another cluster is called "{naming.name}" too')


def _is_recorded(analysis: EObject) -> bool:
    return bool(analysis.signal) and analysis.signal.lastPosition is None


STATEMENT = Statement(build, reads, (settings, timed("Cycles", _is_recorded)), streams=True)
