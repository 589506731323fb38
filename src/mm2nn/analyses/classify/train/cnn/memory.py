"""A convolutional network's files, and the rows and checkpoint from which it learns on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mm2nn import metamodels
from mm2nn.analyses.classify.job import ClassifyJob
from mm2nn.analyses.classify.learners import ClassifySettings, Windows
from mm2nn.analyses.classify.runtime.convolution import WEIGHTS
from mm2nn.analyses.classify.train.spectral import rows_of
from mm2nn.common.serialization import dumps
from mm2nn.ir.program import Program
from mm2nn.learning.network.continual import Member
from mm2nn.learning.network.convolution import ConvolutionalStructure
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.continual.checkpoint import Checkpoint, convolutional_checkpoint
from mm2nn.pipeline.continual.experience import WINDOW
from mm2nn.transforms.search_state import Task


def network_files(member: Member, metric: str, levels: Sequence[str]) -> dict[str, bytes]:
    """Its description, its weights and its ONNX graph, by their names in a result."""
    from mm2nn.analyses.classify.train.cnn import onnx

    structure = member.structure
    assert isinstance(structure, ConvolutionalStructure)
    network = structure.network(member.weights)
    return {
        "network.xmi": metamodels.as_xmi(structure.model(metric, levels)),
        WEIGHTS: dumps(network),
        "model.onnx": onnx.render(network, structure.window, structure.channels, levels),
    }


def raw_rows(windows: Windows, shapes: Sequence[str] = ()) -> Rows:
    """A row for each window, with its features and its samples."""
    rows = rows_of(windows, shapes)
    return replace(rows, table=rows.table.assign(**{WINDOW: np.fromiter(windows.values, object, len(windows))}))


def rows_and_task(windows: Windows, asked: ClassifySettings) -> tuple[Rows, Task]:
    """The windows in the terms of continual learning."""
    rows = raw_rows(windows)
    features = tuple(rows.table.columns.drop([windows.metric, WINDOW]))
    return rows, Task(rows.metric, Program(()), features, seed=asked.seed, start=asked.start)


def first_checkpoint(member: Member, windows: Windows, job: ClassifyJob, promised: float) -> Checkpoint:
    """Of a network that was built on these windows."""
    rows, task = rows_and_task(windows, job.asked)
    return convolutional_checkpoint(member, task, rows, job.queries[0], promised)
