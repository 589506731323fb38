"""Which of a recording's batches are anomalous and why, and which could not be judged in full."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.core.predictor import OK, STATUS
from mm2nn.core.wording import counted, listed
from mm2nn.scoring.batches.model import TOO_FEW_PEERS
from mm2nn.scoring.batches.quality import AFTER, lab_results_told
from mm2nn.scoring.batches.watching import ANOMALOUS, RUNNING, SILENT
from mm2nn.scoring.conclusion import Conclusion, Findings, Tone, of_kind
from mm2nn.scoring.watching import INTERIM, PREDICTION

MOST_NAMED = 5
WORDS = {  # by status, the gravest first: for one batch, and for several
    ANOMALOUS: ("is anomalous", "are anomalous"),
    TOO_FEW_PEERS: ("has too few peers to be judged", "have too few peers to be judged"),
    SILENT: ("has a silent sensor", "have a silent sensor"),
    RUNNING: ("is still running", "are still running"),
}


def conclude(findings: Findings, folder: Path, summary: Mapping[str, Any]) -> Conclusion:
    """The headline names all but the ordinary batches."""
    batches = [one for one in of_kind(findings, PREDICTION) if INTERIM not in one]
    named = {status: [one["batch"] for one in batches if one[STATUS] == status] for status in WORDS}

    def clause(status: str) -> str:
        names = named[status]
        return f"{listed(names) if len(names) <= MOST_NAMED else f'{len(names):,}'} {WORDS[status][len(names) > 1]}"

    def item(batch: Mapping[str, Any]) -> tuple[str, str]:
        state = ("normal so far" if batch["running"] else "normal") if batch[STATUS] in (OK, RUNNING) else batch[STATUS]
        reason = f": {batch['reason']}" if batch["reason"] not in ("", batch[STATUS]) else ""
        lab = f" {lab_results_told(summary['quality'], batch)}." if AFTER in batch else ""
        return batch["batch"], f"{'Still running, ' + state if batch['running'] else state.capitalize()}{reason}.{lab}"

    clauses = ["none is anomalous"] * (not named[ANOMALOUS] and len(named[TOO_FEW_PEERS]) < len(batches))
    clauses += [clause(status) for status in WORDS if named[status]]
    is_in_doubt = named[TOO_FEW_PEERS] or named[SILENT]
    tone: Tone = "alarm" if named[ANOMALOUS] else "doubt" if is_in_doubt else "plain" if named[RUNNING] else "clear"
    advice = ["An anomalous batch is unlike its peers of training. That need not mean bad, so look into its reason."]
    items = map(item, sorted(batches, key=lambda batch: [*WORDS, OK].index(batch[STATUS])))
    headline = f"Of {counted(len(batches), 'batch')}, {'; '.join(clauses)}."
    return Conclusion(tone, headline, advice * bool(named[ANOMALOUS]), list(items))
