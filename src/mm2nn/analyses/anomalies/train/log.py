"""A training log as it is judged: without gaps, in unbroken stretches, and sorted into operating modes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from mm2nn.analyses.anomalies.job import AnomaliesJob
from mm2nn.analyses.anomalies.runtime.mode import Mode, first_state, statistics_of
from mm2nn.analyses.anomalies.runtime.model import nearest_mode
from mm2nn.analyses.anomalies.runtime.readings import as_judged
from mm2nn.analyses.anomalies.train.modes import LEAST_SHARE, MOST_MODES, find_modes, fit_mode, with_marked_modes
from mm2nn.common.errors import InputError
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.signals.resampling import split_recording

FOLDS, STRETCH, MOST_FITTED = 5, 2_000, 30_000  # the last two in samples
CODE, LEAST_CODE = 1_000, 9_999  # times the usual range; in size
TAIL = LEAST_SHARE / 2
BRIEF = 0.15  # of the longest stay in a mode
WILD, MOST_LEFT_OUT = 6.0, 0.3  # robust standard deviations; of the samples


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """Its samples stand in the order of their times."""

    values: Numbers  # samples × signals
    period: float  # seconds
    gap: float  # likewise; a longer one breaks the log
    codes: Indices  # by signal, the readings that were taken as gaps
    noise: Numbers  # each signal's rounding error
    scale: Numbers  # and its standard deviation
    centres: Numbers  # of the modes
    modes: Indices
    turns: Mask  # the first samples after a change of mode
    pieces: Indices  # numbers the unbroken stretches in one mode

    @classmethod
    def of(cls, job: AnomaliesJob, most_modes: int = MOST_MODES) -> "TrainingLog":
        steps = np.diff(job.seconds)[np.diff(job.recording) == 0]
        if not (steps > 0).any():
            raise InputError(f"{job.folder}: time never advances in the log; look at `time`")
        period, slow = np.quantile(steps[steps > 0], [0.5, 0.99], method="lower").tolist()
        runs = split_recording(job.recording, seconds=job.seconds, gap=(gap := max(10 * period, 3 * slow)))
        readings = job.dataset.table[list(job.units)].to_numpy(np.float64)[job.rows]
        readings = np.where(is_code := _error_codes(readings), np.nan, readings)
        values = np.vstack([as_judged(readings[run], np.nan * readings[0], job.counters)[0] for run in runs])
        noise = np.array(list(map(_rounding_error, values.T)))
        values = np.where(np.isnan(values), np.nan_to_num(np.nanmedian(values, axis=0)), values)
        # What is too rare to be a mode may be a fault, and must not squeeze the modes together.
        tamed = values.clip(*np.quantile(values[:: len(values) // MOST_FITTED + 1], [TAIL, 1 - TAIL], axis=0))
        scale = np.maximum(tamed.std(axis=0), noise)
        centres = find_modes(tamed, scale, most_modes, job.seed)
        files, is_marked = job.dataset.origin["file"].cat.codes.to_numpy()[job.rows], job.dataset.is_marked[job.rows]
        marked = (values[files == file] for file in np.unique(files[is_marked]))
        modes = nearest_mode(values, centres := with_marked_modes(centres, marked, values, scale), scale)
        starts = np.isin(np.arange(len(values)), [run.start for run in runs])
        turns = np.append(False, np.diff(modes) != 0) & ~starts
        return cls(
            values, period, gap, is_code.sum(axis=0), noise, scale, centres, modes, turns, (turns | starts).cumsum()
        )

    @property
    def breaks(self) -> Mask:
        """The first samples of a recording, and those after a gap."""
        return np.asarray((np.diff(self.pieces, prepend=0) > 0) & ~self.turns)

    @property
    def visits(self) -> Indices:
        """How often the plant came to each mode. A stay that is brief beside its longest is no visit, and ends none."""
        modes = self.modes[self._stays()[0]]
        return np.bincount(modes[np.diff(modes, prepend=-1) != 0], minlength=len(self.centres))

    def span(self, mode: int) -> tuple[int, int]:
        """The first and the last sample of the visits to it."""
        starts, ends = self._stays()
        own = self.modes[starts] == mode
        return int(starts[own][0]), int(ends[own][-1])

    def _stays(self) -> tuple[Indices, Indices]:
        """The first and the last sample of each that is not brief."""
        starts = np.flatnonzero(np.diff(self.modes, prepend=-1))
        modes, lengths = self.modes[starts], np.diff(starts, append=len(self.modes))
        longest = np.array([lengths[modes == mode].max(initial=0) for mode in range(len(self.centres))])
        counts = lengths >= BRIEF * longest[modes]
        return starts[counts], (starts + lengths - 1)[counts]

    @property
    def by_mode(self) -> list["ModeLog"]:
        return [ModeLog(self, np.flatnonzero(self.modes == mode)) for mode in range(len(self.centres))]


@dataclass(frozen=True, eq=False)
class ModeLog:
    """The samples of one mode, in five blocks."""

    log: TrainingLog
    rows: Indices

    @property
    def folds(self) -> Indices:
        return np.arange(len(self.rows)) * FOLDS // len(self.rows)

    def wild(self) -> Mask:
        """The samples that lie far out in a signal, unless they are many."""
        own = self.log.values[self.rows]
        off = np.abs(own - np.median(own[:: len(own) // MOST_FITTED + 1], axis=0))
        spread = np.quantile(off[:: len(own) // MOST_FITTED + 1], 0.8, axis=0) / stats.norm.ppf(0.9)
        found: Mask = (off > WILD * np.maximum(spread, self.log.noise)).any(axis=1)
        return found if found.mean() < MOST_LEFT_OUT else np.zeros_like(found)

    def fit(self, chosen: Mask) -> Mode:
        stretches = list(self._stretches(chosen if chosen.sum() > 2 else np.ones_like(chosen)))
        log, pieces = self.log, self.log.pieces[self.rows]
        entries = self.rows[log.turns[self.rows] & np.isin(pieces, pieces[chosen])]
        jumps = np.median(np.abs(log.values[entries] - log.values[entries - 1]), axis=0) if len(entries) else log.noise
        return fit_mode([log.values[rows] for rows in stretches[:: chosen.sum() // MOST_FITTED + 1]], log.noise, jumps)

    def fit_folds(self, is_sound: Mask) -> list[Mode]:
        """For each block, a model of the others."""
        return [self.fit(is_sound & (self.folds != fold)) for fold in range(FOLDS)]

    def held_out(self, fits: list[Mode]) -> Numbers:
        return np.vstack([self.judge(mode, self.folds == fold) for fold, mode in enumerate(fits)])

    def fold_at(self, sample: int) -> int:
        """The block of its first sample from there on, or else the last."""
        return min(int(self.rows.searchsorted(sample)) * FOLDS // len(self.rows), FOLDS - 1)

    def judge(self, mode: Mode, chosen: Mask) -> Numbers:
        """Samples × checks."""
        stretches = (self.log.values[rows] for rows in self._stretches(chosen))
        return np.vstack([statistics_of(mode.track(one, first_state(mode.scaled(one[0])))[0]) for one in stretches])

    def _stretches(self, chosen: Mask) -> Iterator[Indices]:
        rows = self.rows[chosen]
        return (
            rows[part] for part in split_recording(self.log.pieces[rows], rows - np.arange(len(rows)), rows // STRETCH)
        )


def _error_codes(readings: Numbers) -> Mask:
    """Such as 9.9E+37: farther from the bulk of a signal than any process goes."""
    low, middle, high = np.nanquantile(readings[:: len(readings) // MOST_FITTED + 1], [0.05, 0.5, 0.95], axis=0)
    is_far = np.abs(readings - middle) > CODE * np.where(high > low, high - low, CODE * (np.abs(middle) + 1))
    return np.asarray(is_far & (np.abs(readings) >= LEAST_CODE))


def _rounding_error(values: Numbers) -> float:
    """Of a sensor whose steps are its resolution. One that never changes gets a thousandth of its value."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2:
        return float(1e-3 * np.abs(distinct).sum()) or 1e-6
    return float(max(np.diff(distinct).min() / 12**0.5, 1e-7 * np.ptp(distinct)))
