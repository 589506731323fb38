"""What the cycles of a whole recording come to."""

from collections import Counter
from pathlib import Path

from mm2nn.analyses.cycles.runtime.model import UNKNOWN, CycleModel
from mm2nn.analyses.cycles.runtime.watcher import ABORTED, OFF_SIZE
from mm2nn.common.text import counted, listed
from mm2nn.ir.predictor import STATUS
from mm2nn.scoring.watcher import (
    PREDICTION,
    Conclusion,
    Findings,
    Item,
    Tone,
    of_kind,
    spans_of,
)


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """It is an alarm where a bad or unknown shape or an odd size has become clearly commoner, as for `monitor`."""
    model = CycleModel.read(folder)
    cycles, clusters = of_kind(findings, PREDICTION), {one.name: one for one in model.clusters}
    counts, bad = Counter(one["cluster"] for one in cycles), {name for name, one in clusters.items() if one.bad}
    counts += Counter(one[STATUS] for one in cycles if one[STATUS] in OFF_SIZE)
    firsts = {
        one[key]: f"batch {one['batch']}" if "batch" in one else one["start"]
        for one in reversed(cycles)
        for key in (STATUS, "cluster")
    }

    def item(name: str) -> Item:
        spans = spans_of(one for one in cycles if name in (one[STATUS], one["cluster"]))
        share = f"{counted(counts[name], 'cycle')} ({counts[name] / len(cycles):.1%}"
        if name not in clusters:
            label = f"{name} shape" if name == UNKNOWN else name
            return Item(label, f"{share}), the first at {firsts[name]}", "doubt", spans)
        label = f"shape {name}" + " (bad)" * (name in bad)
        told = f"{share}, against {clusters[name].share:.1%} in training), the first at {firsts[name]}"
        return Item(label, told, "alarm" if name in bad else "plain", spans)

    odd = {"a bad shape": sum(counts[name] for name in bad), "an unknown shape": counts[UNKNOWN]}
    found = [f"{count:,} {'has' if count == 1 else 'have'} {what}" for what, count in odd.items() if count]
    found += [f"{counts[name]:,} {'is' if counts[name] == 1 else 'are'} {name}" for name in OFF_SIZE if name in counts]
    found += [f"{counts[ABORTED]:,} broke off"] * (ABORTED in counts)
    all_known = f"each has a known shape{' that is not marked as bad' * bool(bad)}"
    rises = [
        f"At {one['time']}, the {'status' if one['cluster'] in OFF_SIZE else 'shape'} {one['message']}."
        for one in of_kind(findings, "rising_share")
    ]
    unmarked = ["No shape is marked as `bad` in the model, so a known shape raises no alarm."] * (not bad)
    tone: Tone = "alarm" if rises else "doubt" if found else "clear" if bad else "plain"
    names = sorted(counts, key=lambda name: (name in clusters and name not in bad, -counts[name]))
    headline = f"Of {counted(len(cycles), 'cycle')}, {listed(found) or all_known}."
    return Conclusion(tone, headline, [*rises, *unmarked], list(map(item, names)), [model.signal])
