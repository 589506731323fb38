"""Predicts the lab's results for a batch that is over, or from the phases that it has been through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mm2nn.analyses.batches.runtime.judgement import group_name
from mm2nn.analyses.batches.runtime.lstm import BatchSequence, LabLstm, Steps
from mm2nn.analyses.batches.runtime.model import BatchModel
from mm2nn.analyses.batches.summary import LabResult
from mm2nn.common.text import amount
from mm2nn.ir.columns import Numbers, level_key
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.scoring.input_spec import load_stored
from mm2nn.scoring.loading import load
from mm2nn.signals.features import BatchFeature, FeatureLayout, describe_phases, resample_phases
from mm2nn.signals.runs import Run

LSTM_FILE = "lab_lstm.json"
PRODUCT = "peer group"  # the input that holds what `compare by` names
AFTER = "predicted_after"
PARTS_IN_ALL, FEWEST_PARTS = 20, 3


def input_names(layout: FeatureLayout) -> list[str]:
    """The features, and each sensor's mean in each part of each phase, which tells when things happened."""
    parts = _parts(layout)
    own = (
        BatchFeature(sensor, phase, f"part {part + 1} of {parts}")
        for phase in layout.phases
        for part in range(parts)
        for sensor in layout.sensors
    )
    return [feature.name for feature in (*layout.features, *own)]


def inputs_of(layout: FeatureLayout, run: Run, parameters: Mapping[str, Any]) -> Numbers:
    """A batch's row of inputs to the models of the lab results."""
    return np.append(layout.row(describe_phases(run, layout.tsfresh), parameters), part_means(layout, run))


def part_means(layout: FeatureLayout, run: Run) -> Numbers:
    """Each sensor's mean over equal parts of each phase."""
    return replace(layout, points=_parts(layout)).series(resample_phases(run, _parts(layout))).ravel()


def _parts(layout: FeatureLayout) -> int:
    return max(PARTS_IN_ALL // len(layout.phases), FEWEST_PARTS)


def first_ends(run: Run) -> dict[str, int]:
    """For each phase that another has followed, the samples before that first happened; the earliest first."""
    owners = np.full(len(run.seconds), -1)
    for place, rows in enumerate(run.phases.values()):
        owners[rows] = place
    labelled, phases, ends = np.flatnonzero(owners >= 0), list(run.phases), dict[str, int]()
    for turn in np.flatnonzero(np.diff(owners[labelled])).tolist():
        ends.setdefault(phases[owners[labelled[turn]]], int(labelled[turn + 1]))
    return ends


@dataclass(frozen=True)
class SequenceEncoder:
    """Puts a batch into the form that the LSTM reads."""

    layout: FeatureLayout
    levels: Mapping[str, Sequence[str]]  # of each category, as keys

    def of(self, run: Run, given: Mapping[str, Any]) -> BatchSequence:
        phases = np.full(len(run.seconds), -1)
        for place, phase in enumerate(self.layout.phases):
            phases[run.phases.get(level_key(phase), [])] = place
        marks = [level_key(group_name(given.get(name))) == key for name, keys in self.levels.items() for key in keys]
        numbers = [given.get(name) for name in self.layout.parameters]
        return BatchSequence(run.values.astype(np.float32), phases, np.array([*numbers, *marks], float))


class QualityPredictor:
    """The stored models of a result's lab results."""

    def __init__(self, folder: Path, results: Sequence[LabResult], model: BatchModel) -> None:
        self.results, self._layout, self._compare = results, model.layout, model.compare
        self._phases = {level_key(one.phase or ""): one.phase for result in results for one in result.early}
        self._models = {
            (result.metric, one.phase): (load(folder / Path(one.file).name), one)
            for result in results
            for one in (result, *result.early)
        }
        self._names, self._lstm = input_names(self._layout), None
        if any(row.name == "LSTM" for result in results for row in result.leaderboard):
            self._lstm = load_stored(
                (folder / LSTM_FILE).read_bytes(), tuple, SequenceEncoder, FeatureLayout, LabLstm, Steps
            )

    def just_ended(self, run: Run) -> bool:
        """Whether the last sample is the first after a phase from which the results are predicted."""
        return any(end == len(run.seconds) - 1 for phase, end in first_ends(run).items() if phase in self._phases)

    def details(self, run: Run, parameters: Mapping[str, Any], running: bool) -> dict[str, Any]:
        """A running batch is cut where its latest phase first ended, as the training batches were."""
        phase = None
        if running and (ends := [one for one in first_ends(run).items() if one[0] in self._phases]):
            phase, run = self._phases[ends[-1][0]], run.until(ends[-1][1])
        too_early, layout = running and phase is None, self._layout
        given = {**parameters, PRODUCT: group_name(parameters.get(self._compare)) or None}
        row = given | dict(zip(self._names, inputs_of(layout, run, parameters).tolist(), strict=True))
        found: dict[str, Any] = {AFTER: None if too_early else f"phase {phase}" if running else "the end"}
        for result in self.results:
            name, (fitted, _) = result.metric, self._models[result.metric, None]
            found |= dict.fromkeys(_own(output, name) for output in fitted.predictor.outputs)
            if too_early or (name, phase) not in self._models:
                found[_own(STATUS, name)] = "It is too early to tell."
                continue
            fitted, facts = self._models[name, phase]
            inputs = {one.column: row.get(one.column) for one in fitted.predictor.program.fields}
            outputs = fitted.predict_row({column: None if pd.isna(one) else one for column, one in inputs.items()})
            if outputs[f"predicted_{name}"] is not None and not facts.beats_guess:
                notes = "" if outputs[STATUS] == OK else f" {outputs[STATUS]}"
                outputs[STATUS] = f"This is no better than the {facts.guess}.{notes}"
            found |= {_own(output, name): value for output, value in outputs.items()}
        if self._lstm:
            names, courses, lstm = self._lstm
            estimates = [None] * len(names) if too_early else lstm(courses.of(run, given)).tolist()
            found |= {f"lstm_{name}": value for name, value in zip(names, estimates, strict=True)}
        return found


def format_lab_results(results: Sequence[LabResult], details: Mapping[str, Any]) -> str:
    """A batch's predicted lab results in words. `results` is the summary's `quality`."""

    def one(name: str, unit: str) -> str:
        value, low, high = (details.get(f"{what}_{name}") for what in ("predicted", "lower", "upper"))
        note = "" if (status := details[_own(STATUS, name)]) == OK else f" ({status.rstrip('.')})"
        if value is None or low is None or high is None:
            return f"{name} is {'not predicted' if value is None else f'predicted as {value}'}{note}"
        band = f"{amount(low, digits=4)} to {amount(high, digits=4)}"
        return f"{name} is predicted as {amount(value, unit, 4)}, likely {band}{note}"

    return "; ".join(one(result.metric, result.unit) for result in results)


def _own(output: str, metric: str) -> str:
    """Several results share a row."""
    return f"{output}_{metric}" if output == STATUS or output.startswith("probability_") else output
