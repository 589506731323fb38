"""How well the classes are told apart, in the engineer's words."""

from collections.abc import Iterator

import numpy as np

from mm2nn.analyses.classify.dataset import WindowSet
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.train.validation import Tested
from mm2nn.common.text import amount, counted, listed
from mm2nn.learning.confusion import Confusion
from mm2nn.pipeline.grades import FEWEST_FOR_GOOD, grade_of
from mm2nn.reporting.report import Verdict
from mm2nn.results.summary import KeyFigure

CLASSES_TOLD = 4
TRUST = {
    "good": "You can rely on it",
    "fair": "Expect some misses and false alarms, but it is a fair guide",
    "rough": "It is no more than a hint",
    "poor": "Do not rely on it",
}


def write_verdict(job: ClassifyJob, found: WindowSet, tested: Tested, false_drift: float | None) -> Verdict:
    """Grades a classifier by the lesser of its skill on windows and on runs."""
    levels, windows, runs = found.windows.levels, tested.confusion, tested.by_run().confusion
    grade, words = grade_of(min(windows.skill, runs.skill))
    right, total, words = runs.counts.trace(), runs.counts.sum(), words.replace("these inputs", "these signals")
    run = "curve" if found.setup.whole else "run"
    if is_cnn := job.asked.learner == "cnn":
        words = words.replace("from these signals", "by this convolutional network")
    headline = f"{job.metric} {words}: {right:,} of {counted(total, f'unseen {run}')} got the right class."
    if np.count_nonzero(runs.support) < 2:
        headline = f"The tested {run}s are all of one class, so they can't show how well {job.metric} is told."
    scope = f"another {job.held}" if job.held else "machines and operations like those in training"
    trust = f"{TRUST[grade]} for {scope}."
    if lone := [levels[place] for place in found.windows.lone_classes if not job.held]:
        caveat = f"With only one {run} or group, {listed(lone)} was learned but could not be tested; record another."
        grade, trust = ("poor", f"{trust} {caveat}") if grade == "poor" else ("rough", caveat)
    if few := [
        one for one, count in zip(levels, runs.support, strict=True) if count < FEWEST_FOR_GOOD and one not in lone
    ]:
        caveat = f"Fewer than {FEWEST_FOR_GOOD} {run}s were tested of {listed(few)}, so these figures are uncertain."
        grade, trust = ("fair", caveat) if grade == "good" else (grade, f"{trust} {caveat}")
    remarks = list(_remarks(levels, windows, runs, run))
    if false_drift is not None:
        kind = f"from an unseen {job.held}" if job.held else "like these"
        doubt = f" So few {run}s can't show how much {run}s differ, so it may flag more of another day's." * bool(few)
        remarks.append(f"Its check for drift flags {false_drift:.1%} of unseen {found.setup.noun}s {kind}.{doubt}")
    if is_cnn and grade != "good":
        remarks.append("A convolutional network needs many runs. Compare it with a build without `using cnn`.")
    if not job.held:
        remarks.append("To learn how it does on a machine or operation that it has not seen, use `hold out`.")
    return Verdict(grade, (headline, trust, *remarks), _key_figures(found, windows, runs))


def _key_figures(found: WindowSet, windows: Confusion, runs: Confusion) -> Iterator[KeyFigure]:
    setup, right = found.setup, f"{runs.counts.trace():,} of {runs.counts.sum():,}"
    guessing, length = f"guessing gets {windows.support.max() / windows.support.sum():.0%}", setup.windowing.length
    if setup.whole:
        yield KeyFigure("Curves right", right, guessing)
    else:
        yield KeyFigure("Runs right", right, "each by all its windows")
        yield KeyFigure("Windows right", f"{windows.accuracy:.0%}", guessing)
    yield KeyFigure(f"Mean F1 of {setup.noun}s", f"{windows.macro_f1:.2f}", "1 is no miss and no false alarm")
    if not setup.whole:
        yield KeyFigure("A window lasts", amount(length / setup.windowing.rate, "s"), counted(length, "sample"))


def describe_validation(job: ClassifyJob, run: str) -> str:
    """What was held out, in words."""
    if job.held_levels:
        return f"{job.held} {', '.join(job.held_levels)}, held out from training"
    return f"each {job.held} in turn, held out from training" if job.held else f"{run}s held out from training"


def _remarks(levels: tuple[str, ...], windows: Confusion, runs: Confusion, run: str) -> Iterator[str]:
    noun = "window" if run == "run" else run
    for place in np.argsort(windows.f1, kind="stable")[: 1 if len(levels) == 2 else CLASSES_TOLD].tolist():
        hits, mistaken = runs.counts[place, place], runs.counts[:, place].sum() - runs.counts[place, place]
        if runs.support[place] and windows.f1[place] < 1:
            yield (
                f"{levels[place]} was found in {hits:,} of its {counted(int(runs.support[place]), run)}, with "
                f"{counted(int(mistaken), 'false alarm')}; its F1 per {noun} is {windows.f1[place]:.2f}."
            )
