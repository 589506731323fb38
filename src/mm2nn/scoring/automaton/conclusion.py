"""What in a log does not fit the automaton."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.core.wording import counted, listed
from mm2nn.scoring.conclusion import Conclusion, Findings

NOUNS = {"timing": "wrong time", "signal": "odd reading"}  # the other kinds of finding say what they are


def conclude(findings: Findings, folder: Path, summary: Mapping[str, Any]) -> Conclusion:
    """Each finding comes with the line that would declare it normal."""
    if not findings:
        caveat = "A fault that stays within a state's usual times and signals would not show."
        return Conclusion("clear", "Nothing in this log departs from the normal behaviour.", [caveat])
    kinds = Counter(NOUNS.get(one["kind"], one["kind"].replace("_", " ")) for one in findings)
    tally = listed(counted(count, noun) for noun, count in kinds.most_common())
    advice = "If one of these is normal, add its `allow` line to the automaton in the model file, and build again."
    items = [(str(one["time"]), f"{one['message']}. `{one['remedy']}`") for one in findings]
    return Conclusion("alarm", f"This log departs from the normal behaviour, with {tally}.", [advice], items)
