"""Numbers that describe each sensor in each phase. A batch's features depend on no other batch."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from mm2nn.common.errors import require_extra
from mm2nn.ir.columns import Array, Indices, Numbers, level_key
from mm2nn.signals.runs import Run

STATISTICS = ("mean", "spread", "minimum", "maximum", "start", "end", "trend", "roughness")
OF_A_PHASE = ("duration", "count")
VALUE = "value"  # of a parameter
ENDS = 10  # the start and the end are each one part in so many


@dataclass(frozen=True)
class BatchFeature:
    """One statistic of one sensor in one phase."""

    sensor: str  # or a parameter; empty for a phase's duration and count
    phase: str  # empty for a parameter, and where no phases are declared
    statistic: str

    @property
    def name(self) -> str:
        what = self.sensor if self.statistic == VALUE else f"{self.sensor} {self.statistic}".strip()
        return f"{what} in phase {self.phase}" if self.phase else what

    @property
    def is_built_in(self) -> bool:
        return self.statistic in (*STATISTICS, *OF_A_PHASE, VALUE)


@dataclass(frozen=True)
class FeatureLayout:
    """What stands where in a row of features, and in a resampled series."""

    sensors: tuple[str, ...]
    phases: tuple[str, ...]  # in their usual order; ("",) where none are declared
    parameters: tuple[str, ...]  # those that are numbers
    points: int  # of a resampled phase
    counters: tuple[int, ...] = ()  # places among the sensors
    tsfresh: str = ""  # the name of its set

    @cached_property
    def features(self) -> tuple[BatchFeature, ...]:
        statistics = (*STATISTICS, *(_tsfresh_names(self.tsfresh) if self.tsfresh else ()))
        of_a_phase = [*(("", one) for one in OF_A_PHASE), *((s, one) for s in self.sensors for one in statistics)]
        return (
            *(BatchFeature(sensor, phase, statistic) for phase in self.phases for sensor, statistic in of_a_phase),
            *(BatchFeature(name, "", VALUE) for name in self.parameters),
        )

    def row(self, described: Mapping[str, Numbers], parameters: Mapping[str, object]) -> Numbers:
        """A phase that did not occur has a count of 0, and gaps for the rest."""
        absent = np.full((len(self.features) - len(self.parameters)) // len(self.phases), np.nan)
        absent[OF_A_PHASE.index("count")] = 0
        own = np.array([parameters.get(name) for name in self.parameters], float)
        return np.concatenate([*(described.get(level_key(phase), absent) for phase in self.phases), own])

    def series(self, resampled: Mapping[str, Array]) -> Array:
        """(phases × points) × sensors."""
        absent = np.full((self.points, len(self.sensors)), np.nan, np.float32)
        return np.concatenate([resampled.get(level_key(phase), absent) for phase in self.phases])


def describe_phases(run: Run, tsfresh: str = "") -> dict[str, Numbers]:
    """Each phase's part of a row of features."""
    found = {}
    for phase, rows in run.phases.items():
        values, seams = run.values[rows], np.flatnonzero(np.diff(rows) > 1)
        table = statistics(values, run.lengths[rows].cumsum() - run.lengths[rows], seams)
        table = np.hstack([table, _tsfresh(values, tsfresh).to_numpy(float)]) if tsfresh else table
        table[np.isinf(table)] = np.nan
        found[phase] = np.concatenate([[run.lengths[rows].sum(), len(seams) + 1], table.ravel()])
    return found


def resample_phases(run: Run, points: int) -> dict[str, Array]:
    """Each phase's samples on a grid of that many points."""
    return {phase: run.resampled(rows, points) for phase, rows in run.phases.items()}


def statistics(values: Numbers, seconds: Numbers, seams: Indices) -> Numbers:
    """Sensors × STATISTICS. `seams` are the samples after which the phase was left for a while."""
    if np.isnan(values).any():
        table = np.full((values.shape[1], len(STATISTICS)), np.nan)
        for place, column in enumerate(values.T):
            if len(known := np.flatnonzero(~np.isnan(column))):
                own_seams = np.flatnonzero(np.diff(seams.searchsorted(known)))
                table[place] = statistics(column[known, None], seconds[known], own_seams)
        return table
    count, end, mean = len(values), max(len(values) // ENDS, 1), values.mean(axis=0)
    centred, time, changes = values - mean, seconds - seconds.mean(), np.abs(np.diff(values, axis=0))
    changes[seams] = 0
    return np.array(
        [
            mean,
            np.sqrt(np.einsum("ij,ij->j", centred, centred) / count),
            values.min(axis=0),
            values.max(axis=0),
            values[:end].mean(axis=0),
            values[-end:].mean(axis=0),
            time @ centred * (time[-1] - time[0]) / (time @ time or 1),
            changes.sum(axis=0) / max(count - 1 - len(seams), 1),
        ]
    ).T


@cache
def _tsfresh_names(size: str) -> tuple[str, ...]:
    return tuple(_tsfresh(np.sin(np.arange(50.0))[:, None], size).columns)


def _tsfresh(values: Numbers, size: str) -> pd.DataFrame:
    require_extra("tsfresh", "`features tsfresh`", "tsfresh")
    from tsfresh import extract_features, feature_extraction

    sensors = np.arange(values.shape[1])
    long = pd.DataFrame({"sensor": sensors.repeat(len(values)), "tsfresh": values.T.ravel()}).dropna()
    if long.empty:
        return pd.DataFrame(np.nan, sensors, list(_tsfresh_names(size)))
    wanted = getattr(feature_extraction, f"{size.title()}FCParameters")()
    with warnings.catch_warnings(action="ignore"):
        table: pd.DataFrame = extract_features(long, wanted, column_id="sensor", n_jobs=0, disable_progressbar=True)
    return table.reindex(sensors).sort_index(axis=1)
