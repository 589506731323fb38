"""An `anomalies` statement with its log, in the order of its times."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.data import Dataset
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.language import CheckedModel, folder
from mm2nn.language.model import declared
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.signals.log_order import order_log

FEWEST_SAMPLES = 50


@dataclass(frozen=True, eq=False)
class AnomaliesJob:
    """The log of normal operation to learn from."""

    folder: str
    dataset: Dataset
    units: dict[str, str]  # by signal
    counters: tuple[int, ...]  # places among the signals
    rows: Indices  # of the data set, in the order of their times
    recording: Indices  # of each of those
    false_alarms: float
    digest: str
    seed: int

    @property
    def seconds(self) -> Numbers:
        assert self.dataset.times
        return np.asarray(self.dataset.times.seconds[self.rows])

    def written(self, sample: int) -> str:
        """Its time, as the log has it."""
        assert self.dataset.times
        return self.dataset.times.written(int(self.rows[sample]))

    @cached_property
    def runs(self) -> int:
        """How many recordings there are, if their times overlap and so don't tell where a sample is; else 1."""
        return int(self.recording[-1]) + 1 if (np.diff(self.seconds) < 0).any() else 1

    def place(self, sample: int) -> str:
        """What finds it in the log: its time, or its run and row where that time may occur many times."""
        if self.runs == 1:
            return self.written(sample)
        row, batches, origin = int(self.rows[sample]), self.dataset.batches, self.dataset.origin
        run = f"run {self.recording[sample] + 1}" if batches is None else f"batch {batches[row]}"
        files = origin["file"]
        return f"{Path(files.iat[row]).name if len(files.cat.categories) > 1 else run}, row {origin['row'].iat[row]:,}"


def prepare_job(model: CheckedModel, statement: mfg.Anomalies, seed: int) -> AnomaliesJob:
    """Raises InputError if the log is too short, or a signal has no readings."""
    name, signals = folder(statement), declared(model.root, mfg.Signal)
    dataset = model.datasets[name]
    assert dataset.times
    batches = None if dataset.batches is None else np.asarray(dataset.batches.codes, np.intp)
    recordings = order_log(dataset.times.seconds, np.asarray(dataset.origin["file"].cat.codes, np.intp), batches)
    if (count := sum(map(len, recordings))) < FEWEST_SAMPLES:
        raise InputError(f"{name}: the log has {count} samples, and learning what is normal takes {FEWEST_SAMPLES}")
    for signal in (one for one in signals if dataset.table[one.name].isna().all()):
        raise InputError(f"{name}: {signal.name} has no reading in the log; leave that signal out")
    return AnomaliesJob(
        name,
        dataset,
        {one.name: one.unit for one in signals},
        tuple(place for place, one in enumerate(signals) if one.counter),
        np.concatenate(recordings),
        np.repeat(np.arange(len(recordings)), list(map(len, recordings))),
        statement.falseAlarms,
        model.digest,
        seed,
    )
