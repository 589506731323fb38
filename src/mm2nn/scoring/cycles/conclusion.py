"""The shapes of a recording's cycles, beside those of training."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mm2nn.core.wording import counted, listed
from mm2nn.scoring.conclusion import Conclusion, Findings, Tone, of_kind
from mm2nn.scoring.cycles.model import UNKNOWN, Patterns
from mm2nn.scoring.cycles.watching import ABORTED
from mm2nn.scoring.watching import PREDICTION


def conclude(findings: Findings, folder: Path, summary: Mapping[str, Any]) -> Conclusion:
    """It is an alarm where a bad or unknown shape has become clearly commoner, as it is for `monitor`."""
    cycles, clusters = of_kind(findings, PREDICTION), {one.name: one for one in Patterns.read(folder).clusters}
    counts, bad = Counter(one["cluster"] for one in cycles), {name for name, one in clusters.items() if one.bad}
    firsts = {one["cluster"]: one["start"] for one in reversed(cycles)}

    def item(name: str) -> tuple[str, str]:
        share = f"{counted(counts[name], 'cycle')} ({counts[name] / len(cycles):.1%}"
        if name not in clusters:
            return f"{name} shape" if name == UNKNOWN else name, f"{share}), the first at {firsts[name]}"
        label = f"shape {name}" + " (bad)" * (name in bad)
        return label, f"{share}, against {clusters[name].share:.1%} in training), the first at {firsts[name]}"

    odd = {"a bad shape": sum(counts[name] for name in bad), "an unknown shape": counts[UNKNOWN]}
    found = [f"{count:,} {'has' if count == 1 else 'have'} {what}" for what, count in odd.items() if count]
    found += [f"{counts[ABORTED]:,} broke off"] * (ABORTED in counts)
    all_known = f"each has a known shape{' that is not marked as bad' * bool(bad)}"
    rises = [f"At {one['time']}, the shape {one['message']}." for one in of_kind(findings, "rising_share")]
    unmarked = ["No shape is marked as `bad` in the model, so a known shape raises no alarm."] * (not bad)
    tone: Tone = "alarm" if rises else "doubt" if found else "clear" if bad else "plain"
    names = sorted(counts, key=lambda name: (name in clusters and name not in bad, -counts[name]))
    headline = f"Of {counted(len(cycles), 'cycle')}, {listed(found) or all_known}."
    return Conclusion(tone, headline, [*rises, *unmarked], list(map(item, names)))
