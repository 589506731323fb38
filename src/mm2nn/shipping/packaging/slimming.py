"""A result cut down to the files and facts that scoring reads."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from mm2nn.core.summaries import SUMMARY
from mm2nn.generators.pages import render
from mm2nn.scoring.sharing import REPORT, model_files, read_shared

FACTS = (
    *("format_version", "mm2nn", "kind", "name", "version", "seed", "model_sha256", "data_sha256", "rows"),
    *("key_figures", "per_run", "prototypes"),
    *("verdict", "grade", "metric", "unit", "levels", "family", "time", "validation", "training_inputs", "quality"),
)


def slimmed(folder: Path, summary: Mapping[str, Any]) -> dict[str, bytes]:
    """The report gives way to its verdict."""
    files = {name: read_shared(folder, summary, name) for name in model_files(summary)}
    facts = {name: summary[name] for name in FACTS if name in summary}
    if until := summary.get("learning", {}).get("feedback_until"):
        facts["learning"] = {"feedback_until": until}
    files[REPORT] = render("page.html", summary=facts).encode()
    facts["files"] = {name: sha256(content).hexdigest() for name, content in files.items()}
    return {**files, SUMMARY: json.dumps(facts, indent=2, ensure_ascii=False).encode()}
