"""Judges each sample of a log, and raises an alarm for each episode."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mm2nn.analyses.anomalies.runtime.episodes import QUIET, Episodes
from mm2nn.analyses.anomalies.runtime.judge import Course, in_a_row, judge
from mm2nn.analyses.anomalies.runtime.model import Baseline, Reason, nearest_mode
from mm2nn.analyses.anomalies.runtime.readings import as_judged
from mm2nn.common.text import duration
from mm2nn.ir.columns import Numbers, Texts
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.watcher import (
    PREDICTION,
    Finding,
    Samples,
    to_json,
)
from mm2nn.signals.resampling import split_recording

ANOMALOUS, CHANGING, OFF_RATE = "anomalous", "changing mode", "other rate"
OFF, LASTING = 3, 5  # times the rate of training; samples
LONG = 200  # anomalous samples in one episode
ADVICE = (
    "If nothing is wrong, the plant runs in a way that training never saw: add this log to its data and build again"
)
NO_REASON = Reason()
AT_ONCE = 5_000  # samples
SKIPS, LEAST_SILENCE = 2, 10.0  # samples; seconds
Told: TypeAlias = defaultdict[int, list[Finding]]  # by row


class LogWatcher:
    """A watcher that keeps only the averages of its statistics."""

    _latest: float | None  # seconds
    _batch: str | None
    _last: Numbers  # each signal's last reading

    def __init__(self, baseline: Baseline) -> None:
        # Where a signal changes with nearly every reading, a short pause is more likely a scan that was missed.
        self.recipe = replace(baseline.recipe, skips=SKIPS * all((~mode.is_held).any() for mode in baseline.modes))
        self._baseline, self._episodes = baseline, Episodes()
        self.finish()

    def feed(self, samples: Samples) -> list[Finding]:
        columns, told = self._tabulate(samples)
        findings = list[Finding]()
        for row, cells in enumerate(zip(*columns.values(), strict=True)):
            details = dict(zip(columns, cells, strict=True))
            findings.append(Finding(cells[0], PREDICTION, _in_words(details[STATUS], details["reason"]), details))
            findings += told.get(row, ())
        return findings

    def feed_block(self, samples: Samples) -> list[Finding]:
        columns, told = self._tabulate(samples)
        return [Finding(columns["timestamp"][-1], PREDICTION, self._now, columns), *chain(*told.values())]

    def _tabulate(self, samples: Samples) -> tuple[dict[str, list[Any]], Told]:
        """The columns of the samples' rows, and the other findings."""
        times, told = samples.all_written, Told(list)
        steps = np.diff(samples.seconds, prepend=np.nan if self._latest is None else self._latest)
        scores, modes, statuses, reasons = np.zeros(len(times)), np.zeros(len(times), int), [OK] * len(times), {}
        for start, mode, values in self._stretches(samples, steps):
            part = slice(start, start + len(values))
            (scores[part], odd), modes[part] = self._judge(mode, values), mode + 1
            for row, reason in odd.items():
                statuses[start + row], reasons[start + row] = ANOMALOUS if reason.signals else CHANGING, reason
        for row in self._off_rate_rows(steps, times, told):
            statuses[row] = OFF_RATE if statuses[row] == OK else statuses[row]
        columns: dict[str, list[Any]] = {
            "timestamp": times,
            "anomaly_score": scores.round(4).tolist(),
            "anomalous": (scores > 1).astype(int).tolist(),
            "reason": [""] * len(times),
            "episode": [""] * len(times),
        }
        episodes = self._episodes
        for row in np.flatnonzero(in_a_row(scores <= 1, episodes.quiet) <= QUIET).tolist():
            reason = reasons.get(row, NO_REASON)
            opens = episodes.step(float(scores[row]), reason.signals)
            columns["reason"][row], columns["episode"][row] = str(reason), str(episodes.count) * episodes.is_open
            if opens:
                details = {name: cells[row] for name, cells in columns.items() if cells is not times}
                told[row].append(Finding(times[row], "anomaly", str(reason), details | {"signals": [*reason.signals]}))
            if reason.signals and episodes.pending == LONG:
                message = f"episode {episodes.count} has lasted for {LONG} anomalous samples: {reason}. {ADVICE}"
                told[row].append(Finding(times[row], "lasting", message))
        self._now, self._heard = _in_words(statuses[-1], columns["reason"][-1]), times[-1]
        return columns | ({"mode": modes.tolist()} if len(self._baseline.modes) > 1 else {}) | {STATUS: statuses}, told

    def _stretches(self, samples: Samples, steps: Numbers) -> Iterator[tuple[int, int, Numbers]]:
        """The first row, the mode and the values of each unbroken stretch in one mode."""
        baseline = self._baseline
        readings = np.array([samples.columns[name] for name in baseline.units], float).T
        chunks = np.arange(len(readings)) // AT_ONCE
        batches = [samples.batches.codes] if isinstance(samples.batches, Texts) else []
        for run in split_recording(chunks, *batches, seconds=samples.seconds, gap=baseline.gap):
            before, self._batch = self._batch, samples.batch_at(run.start)
            if steps[run.start] < 0 or steps[run.start] > baseline.gap or self._batch != before:
                self._is_broken, self._last[list(baseline.counters)] = True, np.nan
            values, self._last = as_judged(readings[run], self._last, baseline.counters)
            self._latest, is_lacking = float(samples.seconds[run.stop - 1]), np.isnan(values)
            modes = nearest_mode(np.where(is_lacking, baseline.centres[0], values), baseline.centres, baseline.scale)
            for part in split_recording(modes):
                mode = int(modes[part.start])
                yield (
                    run.start + part.start,
                    mode,
                    np.where(is_lacking[part], baseline.modes[mode].centre, values[part]),
                )

    def idle(self, seconds: float) -> list[Finding]:
        if not self._heard or seconds <= (longest := max(self._baseline.gap, LEAST_SILENCE)):
            return []
        heard, self._heard, self._now = self._heard, "", f"no sample has come for over {duration(longest)}"
        return [Finding(heard, "silent", self._now)]

    def finish(self) -> list[Finding]:
        self._latest, self._heard = None, ""  # the latter is that time as written, until a silence is told
        self._last, self._course, self._now = np.full(len(self._baseline.units), np.nan), Course(), ""
        self._is_broken, self._off_rate = False, 0  # the latter counts samples in a row
        self._episodes, self._batch = Episodes(self._episodes.count), None
        return []

    def status(self) -> dict[str, str]:
        mode = str(self._course.mode + 1) * (self._course.mode >= 0 and len(self._baseline.modes) > 1)
        return {heading: text for heading, text in (("Last sample", self._now), ("Mode", mode)) if text}

    def get_state(self) -> Any:
        plain = [self._latest, *self._course[:-1], self._now, self._is_broken, self._off_rate, self._batch]
        return [plain, to_json(self._last), self._course.state.tolist(), asdict(self._episodes), self._heard]

    def set_state(self, state: Any) -> None:
        plain, last, averages, episodes, self._heard = state
        self._latest, mode, since, odd, quiet, self._now, self._is_broken, self._off_rate, self._batch = plain
        self._last, self._episodes = np.array(last, float), Episodes(**episodes)
        self._course = Course(mode, since, odd, quiet, np.array(averages))

    def _judge(self, mode: int, values: Numbers) -> tuple[Numbers, dict[int, Reason]]:
        """The scores, and the reasons of the odd rows. One that is changing mode has none."""
        baseline = self._baseline
        scores, is_changing, parts, self._course = judge(baseline, self._course, mode, values, self._is_broken)
        rows, self._is_broken = np.flatnonzero((scores > 1) | is_changing), False
        shares = baseline.contributions(mode, parts[:, rows])
        return scores, {
            row: NO_REASON if is_changing[row] else baseline.reason(mode, shares[:, place], values[row])
            for place, row in enumerate(rows.tolist())
        }

    def _off_rate_rows(self, steps: Numbers, times: list[str], told: Told) -> list[int]:
        period = self.recipe.period or 0
        is_off = (steps != 0) & ~((period / OFF < steps) & (steps < self._baseline.gap / OFF))
        lasted = in_a_row(is_off, self._off_rate)
        self._off_rate = int(lasted[-1])
        for row in np.flatnonzero(lasted == LASTING).tolist():
            pace = f"come every {duration(steps[row])}" if steps[row] > 0 else "go back in time"
            message = f"the samples {pace}, and in training they came every {duration(period)}; trust no score"
            told[row].append(Finding(times[row], "other_rate", message))
        return list(np.flatnonzero(lasted >= LASTING))


def _in_words(status: str, reason: str) -> str:
    return f"{status}: {reason}" if reason else status


def open_watcher(folder: Path) -> LogWatcher:
    """The watcher of a stored result."""
    return LogWatcher(Baseline.read(folder))
