"""What the windows or curves of a whole recording come to."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import fmean

from mm2nn.analyses.classify.runtime.model import WindowClassifier
from mm2nn.analyses.classify.runtime.watcher import LASTING
from mm2nn.analyses.classify.summary import ClassifySummary
from mm2nn.common.text import counted, listed
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.watcher import (
    PREDICTION,
    Conclusion,
    Findings,
    Item,
    Tone,
    as_sentence,
    of_kind,
    spans_of,
)

BRIEF = 0.05  # of a recording's windows
MOST_CHANGES = 3  # of the class, that a headline names
MOSTLY = 0.8  # of the windows; with fewer behind it, the class is in doubt


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """The class is that of all windows together, as in validation, unless it changes on the way."""
    setup, windows = WindowClassifier.read(folder), of_kind(findings, PREDICTION)
    conclusion, doubts = _conclude(findings, ClassifySummary.read(folder)), []
    for status in dict.fromkeys(one[STATUS] for one in windows if one[STATUS] != OK):
        spans = spans_of(one for one in windows if one[STATUS] == status)
        doubts.append(
            Item("in doubt", f"{counted(len(spans), setup.noun)}, the first at {spans[0][0]}. {status}", "doubt", spans)
        )
    signals = setup.columns or [(name,) for name in setup.channels]
    return replace(conclusion, items=[*doubts, *conclusion.items], signals=signals)


def _conclude(findings: Findings, summary: ClassifySummary) -> Conclusion:
    metric, windows = summary.metric, of_kind(findings, PREDICTION)
    judged = [one for one in windows if one[f"predicted_{metric}"] is not None]
    warnings = list(dict.fromkeys(as_sentence(one["message"]) for one in findings if one["kind"] != PREDICTION))
    if not judged:
        return Conclusion("doubt", f"{metric} can't be told from this recording.", warnings)
    if len({one.get("batch", one["start"] if summary.whole else "") for one in windows}) > 1:
        return _conclude_several(windows, metric, warnings)

    level, votes = judged[-1][f"overall_{metric}"], Counter(one[f"predicted_{metric}"] for one in judged)
    unfamiliar = sum(one[STATUS] != OK for one in judged)
    unlike = f"The signal is unlike that of training in {unfamiliar:,} of {counted(len(judged), 'window')}."
    if unfamiliar > len(judged) / 2:
        advice = warnings or ["Check the sensor, or teach the model labelled runs of this kind."]
        guess = f'The model would say "{level}", but do not rely on that.'
        return Conclusion("doubt", f"{metric} can't be told reliably from this recording.", [unlike, *advice, guess])

    untold = f"No class was given to {counted(len(windows) - len(judged), 'more window')}."
    cautions = [*[unlike] * bool(unfamiliar), *[untold] * (judged != windows), *warnings]
    chance = min(fmean(one[f"probability_{level}"] for one in judged), 0.99)
    remarks = [
        f"That is the class of {votes[level]:,} of {counted(len(judged), 'window')}, and its mean probability is "
        f"{'99% or more' if chance == 0.99 else f'{chance:.0%}'}.",
        *_track_record(summary, level),
        *cautions,
    ]
    items = []
    for name, count in votes.most_common():
        spans = spans_of(one for one in judged if one[f"predicted_{metric}"] == name)
        items.append(Item(name, f"{counted(count, 'window')}, the first at {spans[0][0]}", "plain", spans))
    if len(changes := _changes([one[f"predicted_{metric}"] for one in judged])) > 1:
        headline, remark = _tell_changes(judged, metric, changes)
        return Conclusion("doubt", headline, [remark, *cautions], items)
    is_sure = votes[level] >= MOSTLY * len(windows) and not warnings
    headline = f"{metric} is {level}." if is_sure else f"{metric} is {level} overall, with some doubt."
    return Conclusion("plain" if is_sure else "doubt", headline, remarks, items)


def _changes(classes: list[str]) -> dict[int, str]:
    """The window at which each lasting class begins. In a long recording, a brief spell counts only at the end."""
    changes, start, last = dict[int, str](), 0, None
    for level, spell in groupby(classes):
        end = start + len(list(spell))
        if level != last and end - start >= max(LASTING, BRIEF * len(classes) * (end < len(classes))):
            changes[start] = last = level
        start = end
    return changes


def _tell_changes(judged: Findings, metric: str, changes: dict[int, str]) -> tuple[str, str]:
    """A headline and a remark. The class of all windows together would hide a tool that turns bad."""
    (*earlier, latest), (_, *times) = changes.values(), (judged[place]["start"] for place in changes)
    since = [one[f"predicted_{metric}"] for one in judged[max(changes) :]]
    share = f"{since.count(latest):,} of {counted(len(since), 'window')}"
    remark = f"From {times[-1]} on, {latest} is the class of {share}."
    if len(times) > MOST_CHANGES:
        return f"{metric} changes {len(times):,} times, and is {latest} from {times[-1]} on.", remark
    until = "".join(f"{level} until {time}, then " for level, time in zip(earlier, times, strict=True))
    return f"{metric} is {until}{latest}.", remark


def _conclude_several(windows: Findings, metric: str, warnings: list[str]) -> Conclusion:
    """A recording of several batches or curves has no class of its own."""
    noun = "batch" if "batch" in windows[0] else "curve"
    names = [one.get("batch", one["start"]) for one in windows]
    told = {name: level for name, one in zip(names, windows, strict=True) if (level := one[f"overall_{metric}"])}
    classes = {name: told.get(name, "not told") for name in names}
    counts = Counter(classes.values()).most_common()
    headline = f"Of {counted(len(classes), noun)}, {metric} is {listed(f'{level} in {n:,}' for level, n in counts)}."
    unfamiliar = sum(one[STATUS] != OK and one["distance"] is not None for one in windows)
    unlike = [f"The signal is unlike that of training in {unfamiliar:,} of {counted(len(windows), 'row')}."]
    items = []
    for level, _ in counts[::-1]:
        spans = spans_of(one for name, one in zip(names, windows, strict=True) if classes[name] == level)
        items.append(Item(level, listed((name for name in classes if classes[name] == level), most=10), "plain", spans))
    tone: Tone = "doubt" if warnings or unfamiliar > len(windows) / 2 else "plain"
    return Conclusion(tone, headline, [*unlike * bool(unfamiliar), *warnings], items)


def _track_record(summary: ClassifySummary, level: str) -> Iterator[str]:
    if summary.per_run:  # a version from `learn` is tested on windows only
        place = summary.levels.index(level)
        if called := sum(given := [row[place] for row in summary.per_run.confusion]):
            runs = counted(called, "run")
            yield f'In its test, the model called {runs} "{level}", and was right for {given[place]:,}.'
