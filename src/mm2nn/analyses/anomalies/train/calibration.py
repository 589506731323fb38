"""Learns a log's baseline, and sets its limits on blocks of samples that were held out."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.runtime.judge import LULL, disturbed_for, in_a_row, is_arriving
from mm2nn.analyses.anomalies.runtime.mode import Check, Mode
from mm2nn.analyses.anomalies.runtime.model import Baseline
from mm2nn.analyses.anomalies.train.log import FOLDS, MOST_LEFT_OUT, TrainingLog
from mm2nn.ir.columns import Mask, Numbers
from mm2nn.ir.stateful import NEVER
from mm2nn.learning.alarm_limits import robust_limit, shared_limits
from mm2nn.reporting.alarms import drifts
from mm2nn.scoring.input_spec import InputSpec

MOST_RAISED, AHEAD = 3.0, 1.5  # times: by one odd block; by the later half of a log that wanders
ROUGH_RATE, GROSS = 0.002, 4.0  # for the limit of the bulk; times that limit
MOST_SEEN_ONCE = 3  # steady states that may be modes, as the campaigns of a few products are
LOOSER = 4  # times: half of a steady mode's few samples make a poor model by chance alone
SHIFT_MARGIN = 2.0  # times the square that a usual block reaches; one shift lasts for many samples
JOLT, HEAD_START = 2.0, 1.5  # times a signal's largest: move from one sample to the next; lead in a change of mode
FEW_FAULTS, SAMPLES_FOR_A_FAULT = 3, 3_000  # what is commoner is how the process runs


@dataclass(frozen=True, eq=False)
class Calibration:
    """The baseline, and how the samples of its log did while they were held out."""

    baseline: Baseline
    log: TrainingLog
    fits: list[list[Mode]]  # by mode, then by the block that they did not see
    scores: Numbers  # each by limits that were set without its block
    is_fault: Mask  # left out as a gross fault
    is_changing: Mask  # over a limit, but excused as the watcher would
    later_alarms: float  # the share in each mode's later half, by a model of its earlier half and the blocks' limits
    passing_states: int  # the clusters that were not taken for modes

    def without(self, sample: int) -> Baseline:
        """With the stored limits, and with models that have not seen the samples around this one."""
        parts = zip(self.fits, self.log.by_mode, strict=True)
        return replace(self.baseline, modes=tuple(fits[part.fold_at(sample)] for fits, part in parts))

    @property
    def false_alarms(self) -> float:
        return float((self.scores[~(self.is_fault | self.is_changing)] > 1).mean())

    @property
    def alarms_by_fifth(self) -> list[float]:
        """The same share in each fifth of the log."""
        counts = ~(self.is_fault | self.is_changing)
        fifths = np.array_split(np.arange(len(counts)), FOLDS)
        return [float(((self.scores > 1) & counts)[rows].sum() / max(counts[rows].sum(), 1)) for rows in fifths]


def calibrate(job: AnomaliesJob) -> Calibration:
    """With a model for each mode; or with one for all, where the clusters are mere stations on the plant's way.

    A plant that seldom came back to a state, and had many or did not hold still in them, will go to yet another.
    What was normal in its own state is then no gross fault, however far that state lies from the rest.
    """
    found = _calibrate(job, log := TrainingLog.of(job))
    states, once, twice = len(log.centres), (log.visits == 1).sum(), (log.visits <= 2).sum()
    wandering = np.array([mode.wanders for mode in found.baseline.modes])
    creeps, wanders = wandering.all(axis=0).any(), wandering.mean() >= 0.5
    is_steady = not (creeps or drifts(max(found.false_alarms, found.later_alarms / LOOSER), job.false_alarms))
    is_passing = (states <= 2 * once and (once > MOST_SEEN_ONCE or not is_steady)) or (states <= 2 * twice and wanders)
    if states > 1 and is_passing and len((whole := TrainingLog.of(job, most_modes=1)).centres) < states:
        return _calibrate(job, whole, found)
    return found


def _calibrate(job: AnomaliesJob, log: TrainingLog, by_state: Calibration | None = None) -> Calibration:
    """A first pass finds the gross faults and the changes of mode, and the second learns without them.

    `by_state` is what took the log's passing states for modes.
    """
    states = len(by_state.log.centres) if by_state else 0
    limits_of = partial(_limits, rate=job.false_alarms, is_passing=states > 0)
    is_fault, is_changeover, changeover = _sort_out(_rough_scores(log), log)
    is_fault &= by_state.is_fault if by_state else True
    modes, fits, limits, scores, later = [], [], [], np.zeros(len(log.values)), []
    for part in log.by_mode:
        is_sound, is_late = ~(is_fault | is_changeover)[part.rows], np.arange(len(part.rows)) >= len(part.rows) // 2
        is_sound |= is_sound.mean() < 1 - 2 * MOST_LEFT_OUT
        fits.append(part.fit_folds(is_sound))
        found = part.held_out(fits[-1])
        for own in (part.folds == fold for fold in range(FOLDS)):
            scores[part.rows[own]] = (found[own] / limits_of(found[is_sound & ~own])).max(axis=1)
        modes.append(part.fit(is_sound))
        usual = limits_of(found[is_sound])
        ahead = part.judge(part.fit(is_sound & ~is_late), is_late)[is_sound[is_late]]
        later.append(ahead > usual)
        # A held-out block lies between known ones, and the future of a plant that wanders does not.
        wanders = modes[-1].wanders.any() and len(ahead) > 0
        limits.append(limits_of(ahead).clip(usual, AHEAD * usual) if wanders else usual)
    recipe = InputSpec.of(job.dataset.query, list(job.units))
    recipe = replace(recipe, period=log.period, across_files=not recipe.rate, in_order=False, is_log=True)
    moves = np.abs(np.diff(log.values, axis=0))[~(is_fault[1:] | is_fault[:-1])]
    jolts = JOLT * np.maximum(moves.max(axis=0, initial=0), log.noise)
    baseline = Baseline(
        recipe,
        job.units,
        job.counters,
        log.gap,
        log.centres,
        log.scale,
        tuple(modes),
        np.array(limits),
        changeover,
        jolts,
        head_starts=np.zeros(len(jolts)),
    )
    since = in_a_row(~log.turns, NEVER)
    is_leaving = is_changeover & ~is_arriving(since, disturbed_for(is_changeover)[0])
    baseline = replace(baseline, head_starts=_head_starts(baseline, log, is_leaving))
    excused, later_alarms = _excused(baseline, log, scores, since), float(np.vstack(later).any(axis=1).mean())
    return Calibration(baseline, log, fits, scores, is_fault, excused, later_alarms, states)


def _rough_scores(log: TrainingLog) -> Numbers:
    """By limits that faults in the log do not raise."""
    scores = np.zeros(len(log.values))
    for part in log.by_mode:
        found = part.held_out(part.fit_folds(~part.wild()))[:, : Check.SHIFT]  # a mere shift is no gross fault
        scores[part.rows] = (found / [robust_limit(one, ROUGH_RATE) for one in found.T]).max(axis=1)
    return scores


def _head_starts(baseline: Baseline, log: TrainingLog, is_leaving: Mask) -> Numbers:
    """From the farthest that each signal went alone, towards the mode that came next."""
    farthest, turns = np.zeros(len(baseline.units)), np.flatnonzero(log.turns)
    for mode, rows in enumerate(part.rows[is_leaving[part.rows]] for part in log.by_mode):
        goals = log.modes[turns[turns.searchsorted(rows).clip(max=len(turns) - 1)]]
        gone = baseline.departures(mode, log.values[rows])[np.arange(len(rows)), goals]
        farthest = np.maximum(farthest, gone[(gone > 0).sum(axis=1) == 1].max(axis=0, initial=0))
    return HEAD_START * farthest


def _excused(baseline: Baseline, log: TrainingLog, scores: Numbers, since: Numbers) -> Mask:
    disturbed = disturbed_for(scores > 1)[0]
    excused: Mask = (scores > 1) & (disturbed <= baseline.changeover)
    for mode, rows in enumerate(part.rows[excused[part.rows]] for part in log.by_mode):
        excused[rows] = baseline.may_be_changing(mode, log.values[rows], is_arriving(since[rows], disturbed[rows]))
    return excused


def _limits(statistics: Numbers, rate: float, is_passing: bool) -> Numbers:
    """The shift takes its part of the rate first, and the other checks share the rest.

    One odd block may raise the limits only so far above those of the usual block. But where the plant passes from state
    to state, the levels and relations of the next state will be as new as those of the oddest block.
    """
    blocks = np.array_split(statistics, min(FOLDS, len(statistics)))
    shift = _shift_limit([block[:, Check.SHIFT] for block in blocks], rate)
    rest = rate - min(float(np.median([(block[:, Check.SHIFT] > shift).mean() for block in blocks])), rate / 2)
    most = MOST_RAISED * np.median([shared_limits(block[:, : Check.SHIFT], rest) for block in blocks], axis=0)
    if is_passing:
        most[[Check.LEVEL, Check.RELATION]] = np.inf
    return np.append(np.minimum(shared_limits(statistics[:, : Check.SHIFT], rest), most), [shift, 1, 1])


def _shift_limit(blocks: list[Numbers], rate: float) -> float:
    """By the usual block's quantile, since a few spikes would blow up a fitted chi-square.

    For a rate too low to show in one block, the tail is taken as exponential.
    """
    usual = float(np.median([np.quantile(block, 1 - rate) for block in blocks]))
    return SHIFT_MARGIN * max(usual, 1) * max(-math.log(rate) / math.log(len(blocks[0]) + 1), 1)


def _sort_out(scores: Numbers, log: TrainingLog) -> tuple[Mask, Mask, int]:
    """Of the stretches with high scores: the gross faults, those at a change of mode, and how long the latter take.

    One that ends in the mode in which it began is no change of mode, unless the plant often does that.
    """
    labels, count = ndimage.label(ndimage.maximum_filter1d(scores > 1, LULL))
    lengths, peaks = np.bincount(labels), ndimage.maximum(scores, labels, np.arange(count + 1))
    most, spans = FEW_FAULTS + len(scores) // SAMPLES_FOR_A_FAULT, ndimage.find_objects(labels)
    at_turns = np.setdiff1d(labels[log.turns | np.roll(log.turns, -1)], [0])
    leads_on = np.array([np.ptp(log.modes[spans[one - 1]][[0, -1]]) > 0 for one in at_turns], bool)
    at_turns = at_turns[leads_on | ((~leads_on).sum() > most)]
    longest = 2 * int(np.median(lengths[at_turns])) if len(at_turns) else 0
    changes = at_turns[lengths[at_turns] <= longest]
    faults = np.setdiff1d(np.flatnonzero(peaks > GROSS), [0, *changes])
    faults = faults[np.argsort(-peaks[faults])]
    if len(faults) > most:
        faults = faults[peaks[faults] > GROSS * peaks[faults[most]]]
    faults = faults[np.cumsum(lengths[faults]) <= MOST_LEFT_OUT * len(scores)]
    return np.isin(labels, faults), np.isin(labels, changes), longest
