"""The part of `predict` in `learn`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.families import family_parts
from mm2nn.analyses.predict.report.profile import profile
from mm2nn.analyses.predict.report.summary import seen
from mm2nn.data import Dataset, load, write_csv
from mm2nn.generators import pfa, pmml
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.pipeline.fit import Fit
from mm2nn.results.result import ResultParts
from mm2nn.transforms.emit_network import reduced_table

STILL_TRUE = ("unit", "family", "inputs", "time", "removed", "upstream")


@dataclass(frozen=True)
class PredictRelearner:
    summary: Mapping[str, Any]

    def read(self, memory: Checkpoint, data: str) -> Dataset:
        dataset, name = load(memory.query_for(data)), memory.task.metric.name
        known = np.flatnonzero(dataset.table[name].notna())
        return dataset if len(known) == len(dataset.table) else dataset.only(known, f"{name} is empty")

    def parts(self, memory: Checkpoint, fitted: Fit, dataset: Dataset) -> ResultParts:
        """The rows that the memory keeps stand in for the training rows."""
        rows, name = memory.kept_rows, self.summary["name"]
        dataset = replace(dataset, table=rows.table, groups=None, order=None)
        job = PredictJob(memory.task, dataset, rows, {}, "", name, None, "")  # type: ignore[arg-type]
        parts, (importance, profiled) = family_parts(job, fitted), profile(fitted, rows.table)
        predictor = replace(fitted.predictor, reading=memory.query.reading)
        parts.files = {
            "model.pmml": pmml.render(predictor, pmml.examples_of(rows.table)),
            "model.pfa": pfa.render(predictor),
            "data.csv": partial(write_csv, reduced_table(memory.task, memory.task.inputs, dataset)),
            **parts.files,
            "profiler.json": profiled,
        }
        parts.facts |= {key: self.summary[key] for key in STILL_TRUE} | {
            "training_inputs": {name: seen(given, fitted, rows.table) for name, given in fitted.checked.inputs.items()},
            "importance": importance,
        }
        return parts
