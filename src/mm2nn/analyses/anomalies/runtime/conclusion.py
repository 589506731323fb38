"""What the samples of a whole log come to."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path

from mm2nn.analyses.anomalies.runtime.model import Baseline
from mm2nn.analyses.anomalies.runtime.watcher import ADVICE
from mm2nn.analyses.anomalies.summary import AnomaliesSummary
from mm2nn.common.text import counted
from mm2nn.scoring.watcher import (
    PREDICTION,
    Conclusion,
    Findings,
    Item,
    Tone,
    as_sentence,
    named_first,
    of_kind,
)


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """It is an alarm where far more samples are anomalous than in the usual held-out fifth of the training log."""
    samples, summary = of_kind(findings, PREDICTION), AnomaliesSummary.read(folder)
    odd, episodes = [one for one in samples if one["anomalous"]], []
    alarms = defaultdict[str, list[str]](list)
    for alarm in of_kind(findings, "anomaly"):
        alarms[alarm["episode"]].append(alarm["message"])
    for number, members in groupby((one for one in odd if one["episode"]), lambda one: one["episode"]):
        own = list(members)
        peak = max(own, key=lambda one: one["anomaly_score"])
        told = f"{counted(len(own), 'sample')}, scoring up to {peak['anomaly_score']:.1f}: {peak['reason']}."
        if len(alarms[number]) > 1 and alarms[number][0] != peak["reason"]:  # another signal took the lead
            told += f" At first, {alarms[number][0]}."
        span = own[0]["timestamp"], own[-1]["timestamp"]
        episodes.append((len(own), Item(" to ".join(span), told, "alarm", [span])))
    items = [item for _, item in sorted(episodes, key=lambda pair: -pair[0])]
    share, usual = len(odd) / max(len(samples), 1), max(summary.usual_false_alarms, summary.false_alarms)
    tone: Tone = "alarm" if episodes and share > 3 * usual else "doubt" if episodes else "clear"
    headline = (
        f"Of {counted(len(samples), 'sample')}, {share:.1%} are anomalous, in {counted(len(episodes), 'episode')}."
    )
    remark = f"In normal operation, about {usual:.1%} are. Odd need not mean bad, so look into the reasons."
    paces = [as_sentence(one["message"]) for one in of_kind(findings, "other_rate")[:1]]
    return Conclusion(
        "doubt" if paces and tone == "clear" else tone,
        headline,
        [*paces, remark, *(as_sentence(ADVICE) for _ in of_kind(findings, "lasting")[:1])],
        items,
        named_first(Baseline.read(folder).units, (item.found for item in items)),
        [one["anomaly_score"] for one in samples],
    )
