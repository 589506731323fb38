"""Works out the summary of a baseline: what it could see, its modes, and the episodes in its own log."""

from collections.abc import Iterator

import numpy as np

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.runtime.episodes import QUIET, makes_episode
from mm2nn.analyses.anomalies.runtime.mode import first_state
from mm2nn.analyses.anomalies.summary import AnomaliesSummary, Episode, ModeFacts, SignalFacts
from mm2nn.analyses.anomalies.train.calibration import Calibration
from mm2nn.analyses.anomalies.train.sensitivity import smallest_steps
from mm2nn.common.text import amount
from mm2nn.ir.columns import Indices
from mm2nn.results.result import provenance

MOST_EPISODES, MOST_MARKS = 20, 3


def summarize(job: AnomaliesJob, found: Calibration, episodes: list[Indices]) -> AnomaliesSummary:
    """`episodes` are the samples of each."""
    baseline, main = found.baseline, found.baseline.modes[0]
    deviations = np.max([one.scale for one in baseline.modes], axis=0)
    steps, period = smallest_steps(found, deviations), baseline.recipe.period or 0
    return AnomaliesSummary(
        **provenance("anomalies", job.folder, job.seed, job.digest, job.dataset),
        period=period,
        runs=job.runs,
        false_alarms=job.false_alarms,
        measured_false_alarms=found.false_alarms,
        alarms_by_fifth=found.alarms_by_fifth,
        later_alarms=found.later_alarms,
        smallest_step=np.median(steps),
        changeover=baseline.changeover * period,
        signals=[
            SignalFacts(
                name=name,
                unit=unit,
                mean=main.centre[place],
                deviation=deviations[place],
                smallest_step=steps[place] * deviations[place],
                farthest_drift=main.bounds[place] * main.scale[place],
                holds_value=bool(main.is_held[place]),
                wanders=bool(main.wanders[place]),
                error_codes=found.log.codes[place],
            )
            for place, (name, unit) in enumerate(job.units.items())
        ],
        passing_states=found.passing_states,
        modes=list(_describe_modes(job, found)),
        episodes=[_describe_episode(job, found, rows) for rows in episodes],
    )


def find_episodes(found: Calibration) -> list[Indices]:
    """The anomalous samples of each, the gravest first."""
    odd = np.flatnonzero((found.scores > 1) & ~found.is_changing)
    groups = np.split(odd, np.flatnonzero(np.diff(odd) > QUIET) + 1) if len(odd) else []
    sure = (rows for rows in groups if makes_episode(found.scores[rows]))
    return sorted(sure, key=lambda rows: -found.scores[rows].max())[:MOST_EPISODES]


def _describe_episode(job: AnomaliesJob, found: Calibration, rows: Indices) -> Episode:
    peak, baseline = int(rows[found.scores[rows].argmax()]), found.baseline
    mode, start = (
        int(found.log.modes[peak]),
        max(int(found.log.pieces.searchsorted(found.log.pieces[peak])), int(rows[0]) - baseline.lead),
    )
    usual, values = baseline.modes[mode], found.log.values[start : peak + 1]
    shares = baseline.contributions(mode, usual.track(values, first_state(usual.scaled(values[0])))[0])[:, -1]
    reason = baseline.reason(mode, shares * max(1.01 / np.abs(shares).max(), 1), values[-1])
    return Episode(
        start=job.place(rows[0]),
        end=job.place(rows[-1]),
        samples=len(rows),
        score=round(found.scores[peak], 1),
        reasons=list(reason.clauses),
        signals=list(reason.signals),
        left_out=bool(found.is_fault[peak]),
    )


def _describe_modes(job: AnomaliesJob, found: Calibration) -> Iterator[ModeFacts]:
    modes, units = found.baseline.modes, list(job.units.items())
    telling = np.ptp([one.centre for one in modes], axis=0) / np.max([one.scale for one in modes], axis=0)
    marks = [place for place in np.argsort(-telling)[:MOST_MARKS] if telling[place] > 2]
    visits, is_marked = found.log.visits, job.dataset.is_marked[job.rows]
    for number, mode in enumerate(modes):
        (first, last), is_own = map(job.place, found.log.span(number)), found.log.modes == number
        yield ModeFacts(
            share=is_own.mean(),
            visits=visits[number],
            first_seen=first,
            last_seen=last,
            marked_by=", ".join(f"{units[at][0]} {amount(mode.centre[at], units[at][1], 2)}" for at in marks),
            is_called_normal=2 * is_marked[is_own].sum() > is_own.sum(),
        )
