"""What the batches of a whole recording come to."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.analyses.batches.runtime.model import INCOMPLETE, TOO_FEW_PEERS, BatchModel
from mm2nn.analyses.batches.runtime.quality import AFTER, format_lab_results
from mm2nn.analyses.batches.runtime.watcher import ANOMALOUS, RUNNING, SILENT
from mm2nn.analyses.batches.summary import BatchesSummary
from mm2nn.common.text import counted, listed
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.watcher import (
    INTERIM,
    PREDICTION,
    Conclusion,
    Findings,
    Item,
    Tone,
    named_first,
    of_kind,
    spans_of,
)

MOST_NAMED = 5
WORDS = {  # by status, the gravest first: for one batch, and for several
    ANOMALOUS: ("is anomalous", "are anomalous"),
    TOO_FEW_PEERS: ("has too few peers to be judged", "have too few peers to be judged"),
    INCOMPLETE: ("is an incomplete record", "are incomplete records"),
    SILENT: ("has a silent sensor", "have a silent sensor"),
    RUNNING: ("is still running", "are still running"),
}
TONES: dict[str, Tone] = {ANOMALOUS: "alarm", RUNNING: "plain", OK: "clear"}


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """The headline names all but the ordinary batches."""
    quality = BatchesSummary.read(folder).quality
    batches = [one for one in of_kind(findings, PREDICTION) if INTERIM not in one]
    named = {status: [one["batch"] for one in batches if one[STATUS] == status] for status in WORDS}

    def clause(status: str) -> str:
        names = named[status]
        return f"{listed(names) if len(names) <= MOST_NAMED else f'{len(names):,}'} {WORDS[status][len(names) > 1]}"

    def item(batch: Mapping[str, Any]) -> Item:
        state = ("normal so far" if batch["running"] else "normal") if batch[STATUS] in (OK, RUNNING) else batch[STATUS]
        reason = batch["reason"].removeprefix(batch[STATUS]).removeprefix(": ")
        lab = f" {format_lab_results(quality, batch)}." if AFTER in batch else ""
        state = f"Still running, {state}" if batch["running"] else state.capitalize()
        told = f"{state}{reason and ': '}{reason}.{lab}"
        return Item(batch["batch"], told, TONES.get(batch[STATUS], "doubt"), spans_of([batch]))

    clauses = ["none is anomalous"] * (not named[ANOMALOUS] and len(named[TOO_FEW_PEERS]) < len(batches))
    clauses += [clause(status) for status in WORDS if named[status]]
    is_in_doubt = named[TOO_FEW_PEERS] or named[INCOMPLETE] or named[SILENT]
    tone: Tone = "alarm" if named[ANOMALOUS] else "doubt" if is_in_doubt else "plain" if named[RUNNING] else "clear"
    advice = ["An anomalous batch is unlike its peers of training. That need not mean bad, so look into its reason."]
    items = map(item, sorted(batches, key=lambda batch: [*WORDS, OK].index(batch[STATUS])))
    headline = f"Of {counted(len(batches), 'batch')}, {'; '.join(clauses)}."
    signals = named_first(BatchModel.read(folder).layout.sensors, (one["reason"] for one in batches))
    return Conclusion(tone, headline, advice * bool(named[ANOMALOUS]), list(items), signals)
