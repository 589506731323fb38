"""Learns a log's baseline, and sets its limits on blocks of samples that were held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, stats

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.runtime.episodes import QUIET
from mm2nn.analyses.anomalies.runtime.mode import Check, Mode, first_state, statistics_of
from mm2nn.analyses.anomalies.runtime.model import Baseline, nearest_mode
from mm2nn.analyses.anomalies.runtime.readings import as_judged
from mm2nn.analyses.anomalies.train.modes import find_modes, fit_mode
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.stateful import NEVER, time_since
from mm2nn.learning.alarm_limits import robust_limit, shared_limits
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.signals.resampling import split_recording

FOLDS, STRETCH, MOST_FITTED = 5, 2_000, 30_000  # the last two in samples
MOST_RAISED = 3.0
CODE = 1_000  # times the usual range
WILD, GROSS = 6.0, 4.0  # robust standard deviations; times the limit of the bulk
FEW_FAULTS, SAMPLES_FOR_A_FAULT, MOST_LEFT_OUT = 3, 3_000, 0.3  # what is commoner is how the process runs


@dataclass(frozen=True, eq=False)
class Calibration:
    """The baseline, and how the samples of its log did while they were held out."""

    baseline: Baseline
    values: Numbers
    modes: Indices
    pieces: Indices  # numbers the unbroken stretches in one mode
    scores: Numbers  # each by limits that were set without its block
    is_fault: Mask  # left out as a gross fault
    is_changing: Mask  # over a limit, but excused as the watcher would
    later_alarms: float  # the share in each mode's later half, by a model of its earlier half and the same limits
    codes: Indices  # by signal, the readings that were taken as gaps

    @property
    def false_alarms(self) -> float:
        return float((self.scores[~(self.is_fault | self.is_changing)] > 1).mean())


def calibrate(job: AnomaliesJob) -> Calibration:
    """A first pass finds the gross faults and the changes of mode, and the second learns without them."""
    seconds = job.seconds
    steps = np.diff(seconds)[np.diff(job.recording) == 0]
    if not (steps > 0).any():
        raise InputError(f"{job.folder}: time never advances in the log; look at `time`")
    period, slow = np.quantile(steps[steps > 0], [0.5, 0.99], method="lower").tolist()
    runs = split_recording(job.recording, seconds=seconds, gap=(gap := max(10 * period, 3 * slow)))
    readings = job.dataset.table[list(job.units)].to_numpy(np.float64)[job.rows]
    readings = np.where(is_code := _error_codes(readings), np.nan, readings)
    values = np.vstack([as_judged(readings[run], np.nan * readings[0], job.counters)[0] for run in runs])
    noise, usual = np.array(list(map(_rounding_error, values.T))), np.nan_to_num(np.nanmedian(values, axis=0))
    is_lacking = np.isnan(values)
    values = np.where(is_lacking, usual, values)
    scale = np.maximum(values.std(axis=0), noise)
    modes = nearest_mode(values, centres := find_modes(values, scale, job.seed), scale)
    turns = np.append(False, np.diff(modes) != 0)
    turns[[run.start for run in runs]] = False
    pieces = np.cumsum(turns | np.isin(np.arange(len(values)), [run.start for run in runs]))
    logs = [_ModeLog(values, np.flatnonzero(modes == mode), pieces, noise) for mode in range(len(centres))]

    rough = np.zeros(len(values))
    for log in logs:
        found = log.held_out(~log.wild())[:, : Check.FROZEN]
        rough[log.rows] = (found / [robust_limit(one, 0.002) for one in found.T]).max(axis=1)
    is_fault, is_changing, changeover = _sort_out(rough, turns)
    fitted, limits, scores, later = [], [], np.zeros(len(values)), []
    for log in logs:
        is_sound = ~(is_fault | is_changing)[log.rows]
        is_sound |= is_sound.mean() < 1 - 2 * MOST_LEFT_OUT
        found = log.held_out(is_sound)
        for own in (log.folds == fold for fold in range(FOLDS)):
            scores[log.rows[own]] = (found[own] / _limits(found[is_sound & ~own], job.false_alarms)).max(axis=1)
        fitted.append(log.fit(is_sound))
        limits.append(_limits(found[is_sound], job.false_alarms))
        is_late = np.arange(len(log.rows)) >= len(log.rows) // 2
        later.append((log.judge(log.fit(is_sound & ~is_late), is_late)[is_sound[is_late]] > limits[-1]).any(axis=1))
    recipe = replace(
        InputSpec.of(job.dataset.query, list(job.units)), period=period, across_files=True, in_order=False, is_log=True
    )
    baseline = Baseline(
        recipe, job.units, job.counters, gap, centres, scale, tuple(fitted), np.array(limits), changeover
    )
    clock = np.arange(1.0, len(values) + 1)
    since, is_changing = (
        time_since(turns, clock, NEVER),
        (scores > 1) & (time_since(scores <= 1, clock, 0) <= changeover),
    )
    for mode, rows in enumerate(log.rows[is_changing[log.rows]] for log in logs):
        is_changing[rows] = baseline.may_be_changing(mode, values[rows], since[rows])
    return Calibration(
        baseline,
        values,
        modes,
        pieces,
        scores,
        is_fault,
        is_changing,
        float(np.concatenate(later).mean()),
        is_code.sum(axis=0),
    )


@dataclass(frozen=True, eq=False)
class _ModeLog:
    """The samples of one mode, in five blocks."""

    values: Numbers
    rows: Indices
    pieces: Indices
    noise: Numbers

    @property
    def folds(self) -> Indices:
        return np.arange(len(self.rows)) * FOLDS // len(self.rows)

    def wild(self) -> Mask:
        own = self.values[self.rows]
        off = np.abs(own - np.median(own[:: len(own) // MOST_FITTED + 1], axis=0))
        spread = np.quantile(off[:: len(own) // MOST_FITTED + 1], 0.8, axis=0) / stats.norm.ppf(0.9)
        found: Mask = (off > WILD * np.maximum(spread, self.noise)).any(axis=1)
        return found if found.mean() < MOST_LEFT_OUT else np.zeros_like(found)

    def fit(self, chosen: Mask) -> Mode:
        stretches = list(self._stretches(chosen if chosen.sum() > 2 else np.ones_like(chosen)))
        return fit_mode([self.values[rows] for rows in stretches[:: chosen.sum() // MOST_FITTED + 1]], self.noise)

    def held_out(self, is_sound: Mask) -> Numbers:
        folds = (self.folds == fold for fold in range(FOLDS))
        return np.vstack([self.judge(self.fit(is_sound & ~own), own) for own in folds])

    def judge(self, mode: Mode, chosen: Mask) -> Numbers:
        """Samples × checks."""
        stretches = (self.values[rows] for rows in self._stretches(chosen))
        return np.vstack([statistics_of(mode.track(one, first_state(mode.scaled(one[0])))[0]) for one in stretches])

    def _stretches(self, chosen: Mask) -> Iterator[Indices]:
        rows = self.rows[chosen]
        return (rows[part] for part in split_recording(self.pieces[rows], rows - np.arange(len(rows)), rows // STRETCH))


def _limits(statistics: Numbers, rate: float) -> Numbers:
    """One odd block may raise them only so far above those of the usual block."""
    free = statistics[:, : Check.FROZEN]
    usual = np.median([shared_limits(block, rate) for block in np.array_split(free, min(FOLDS, len(free)))], axis=0)
    return np.append(np.minimum(shared_limits(free, rate), MOST_RAISED * usual), [1, 1])


def _sort_out(scores: Numbers, turns: Mask) -> tuple[Mask, Mask, int]:
    """Of the stretches with high scores: the gross faults, those at a change of mode, and how long the latter take."""
    labels, count = ndimage.label(ndimage.maximum_filter1d(scores > 1, QUIET // 2))
    lengths, peaks = np.bincount(labels), ndimage.maximum(scores, labels, np.arange(count + 1))
    at_turns = np.setdiff1d(labels[turns | np.roll(turns, -1)], [0])
    longest = 2 * int(np.median(lengths[at_turns])) if len(at_turns) else 0
    changes = at_turns[lengths[at_turns] <= longest]
    faults = np.setdiff1d(np.flatnonzero(peaks > GROSS), [0, *changes])
    faults = faults[np.argsort(-peaks[faults])]
    if len(faults) > (most := FEW_FAULTS + len(scores) // SAMPLES_FOR_A_FAULT):
        faults = faults[peaks[faults] > GROSS * peaks[faults[most]]]
    faults = faults[np.cumsum(lengths[faults]) <= MOST_LEFT_OUT * len(scores)]
    return np.isin(labels, faults), np.isin(labels, changes), longest


def _error_codes(readings: Numbers) -> Mask:
    """Such as 9.9E+37: farther from the bulk of a signal than any process goes."""
    low, middle, high = np.nanquantile(readings[:: len(readings) // MOST_FITTED + 1], [0.05, 0.5, 0.95], axis=0)
    return np.asarray(np.abs(readings - middle) > CODE * np.where(high > low, high - low, CODE * (np.abs(middle) + 1)))


def _rounding_error(values: Numbers) -> float:
    """Of a sensor whose steps are its resolution. One that never changes gets a thousandth of its value."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return float(1e-3 * np.abs(distinct).sum()) or 1e-6
    return float(max(np.diff(distinct).min() / 12**0.5, 1e-7 * np.ptp(distinct)))
