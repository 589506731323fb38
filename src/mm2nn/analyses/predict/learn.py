"""The part of `predict` in `learn`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.families import add_family_parts
from mm2nn.analyses.predict.report.profile import build_profile
from mm2nn.analyses.predict.report.summarize import describe_inputs
from mm2nn.analyses.predict.summary import PredictSummary
from mm2nn.comparing.baseline import Baseline
from mm2nn.data import Dataset, load, write_csv
from mm2nn.generators import pfa, pmml
from mm2nn.ir.columns import Mask
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.fit import Fit
from mm2nn.results.result import Content, ResultParts
from mm2nn.scoring.background import Background
from mm2nn.transforms.emit_network import reduced_table


@dataclass(frozen=True)
class PredictRelearner:
    """Reads new rows for the network in a folder, and writes its next version."""

    folder: Path
    noun = "row"

    def load_rows(self, checkpoint: Checkpoint, data: str) -> Dataset:
        dataset, name = load(checkpoint.query_for(data)), checkpoint.task.metric.name
        known = np.flatnonzero(dataset.table[name].notna())
        return dataset if len(known) == len(dataset.table) else dataset.only(known, f"{name} is empty")

    def find_flagged(self, before: Checkpoint, after: Checkpoint) -> Mask:
        held = after.experiences[-1].held
        return np.column_stack([one.fitted.predictor.evaluate(held)[STATUS] != OK for one in (before, after)])

    def build_parts(
        self, checkpoint: Checkpoint, fitted: Fit | None, dataset: Dataset, common: Mapping[str, Any]
    ) -> ResultParts[PredictSummary]:
        """The rows that the checkpoint keeps stand in for the training rows."""
        assert fitted
        rows, parent = checkpoint.kept_rows, PredictSummary.read(self.folder)
        importance, profiled = build_profile(fitted, rows.table)
        summary = PredictSummary(
            **common,
            **parent.model_dump(include={"unit", "family", "inputs", "time", "removed", "upstream", "directions"}),
            training_inputs=describe_inputs(fitted, rows.table),
            importance=importance,
        )
        dataset = replace(dataset, table=rows.table, groups=None, order=None)
        job = PredictJob(checkpoint.task, dataset, rows, {}, "", parent.name, None, "")  # type: ignore[arg-type]
        parts = add_family_parts(job, fitted, summary)
        predictor = replace(fitted.predictor, reading=checkpoint.query.reading)
        predictor = Background.make(predictor, rows.table, checkpoint.task.units).stored_in(predictor)
        baseline = Baseline.make(predictor, rows.table, checkpoint.query, checkpoint.task.units, summary.validation)
        files: dict[str, Content] = {
            "model.pmml": pmml.render(predictor, pmml.examples_of(rows.table)),
            "model.pfa": pfa.render(predictor),
            "data.csv": partial(write_csv, reduced_table(checkpoint.task, checkpoint.task.inputs, dataset)),
            **baseline.as_files(),
            **parts.files,
            "profiler.json": profiled,
        }
        return replace(parts, files=files)
