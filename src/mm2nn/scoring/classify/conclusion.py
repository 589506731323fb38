"""The class of a whole recording, and how sure it is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from mm2nn.core.predictor import STATUS
from mm2nn.core.wording import counted
from mm2nn.scoring.classify.watching import UNFAMILIAR
from mm2nn.scoring.conclusion import Conclusion, Findings, as_sentence, of_kind
from mm2nn.scoring.watching import PREDICTION

MOSTLY = 0.8  # of the windows; with fewer behind it, the class is in doubt


def conclude(findings: Findings, folder: Path, summary: Mapping[str, Any]) -> Conclusion:
    """The class is that of all windows together, as in validation."""
    metric, windows = summary["metric"], of_kind(findings, PREDICTION)
    judged = [one for one in windows if one[f"predicted_{metric}"] is not None]
    warnings = list(dict.fromkeys(as_sentence(one["message"]) for one in findings if one["kind"] != PREDICTION))
    if not judged:
        return Conclusion("doubt", f"{metric} can't be told from this recording.", warnings)

    level, votes = judged[-1][f"overall_{metric}"], Counter(one[f"predicted_{metric}"] for one in judged)
    unfamiliar = sum(one[STATUS] == UNFAMILIAR for one in judged)
    unlike = f"The signal is unlike that of training in {unfamiliar:,} of {counted(len(judged), 'window')}."
    if unfamiliar > len(judged) / 2:
        advice = warnings or ["Check the sensor, or teach the model labelled runs of this kind."]
        guess = f'The model would say "{level}", but do not rely on that.'
        return Conclusion("doubt", f"{metric} can't be told reliably from this recording.", [unlike, *advice, guess])

    chance = min(fmean(one[f"probability_{level}"] for one in judged), 0.99)
    remarks = [
        f"That is the class of {votes[level]:,} of {counted(len(judged), 'window')}, and its mean probability is "
        f"{'99% or more' if chance == 0.99 else f'{chance:.0%}'}.",
        *_track_record(summary, level),
        *[unlike] * bool(unfamiliar),
        *[f"No class was given to {counted(len(windows) - len(judged), 'more window')}."] * (judged != windows),
        *warnings,
    ]
    firsts = {one[f"predicted_{metric}"]: one["start"] for one in reversed(judged)}
    items = [(name, f"{counted(count, 'window')}, the first at {firsts[name]}") for name, count in votes.most_common()]
    is_sure = votes[level] >= MOSTLY * len(windows) and not warnings
    headline = f"{metric} is {level}." if is_sure else f"{metric} is {level} overall, with some doubt."
    return Conclusion("plain" if is_sure else "doubt", headline, remarks, items * (len(items) > 1))


def _track_record(summary: Mapping[str, Any], level: str) -> Iterator[str]:
    if "per_run" in summary:  # a version from `learn` is tested on windows only
        place = summary["levels"].index(level)
        if called := sum(given := [row[place] for row in summary["per_run"]["confusion"]]):
            runs = counted(called, "run")
            yield f'In its test, the model called {runs} "{level}", and was right for {given[place]:,}.'
