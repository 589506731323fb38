"""Cuts and clusters the cycles of a job, and gathers the files."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mm2nn.analyses.cycles.dataset import load_cycles
from mm2nn.analyses.cycles.job import CyclesJob
from mm2nn.analyses.cycles.report.figures import draw_figures
from mm2nn.analyses.cycles.report.summarize import summarize
from mm2nn.analyses.cycles.report.verdict import write_verdict
from mm2nn.analyses.cycles.runtime.model import FILE, CycleModel, assign_cycles
from mm2nn.analyses.cycles.train.balancing import balance_shapes
from mm2nn.analyses.cycles.train.clustering import cluster_shapes
from mm2nn.analyses.cycles.train.signatures import name_clusters
from mm2nn.analyses.cycles.train.sizes import find_limits
from mm2nn.analyses.cycles.train.validation import validate
from mm2nn.common.parallel import one_thread
from mm2nn.common.serialization import dumps
from mm2nn.data import write_csv
from mm2nn.generators.pmml.models import clustering_model
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.reporting.report import make_result
from mm2nn.results.result import Content, Result
from mm2nn.scoring.input_spec import InputSpec

progress = logging.getLogger(__name__)


def build_result(job: CyclesJob) -> Result:
    """Cuts and clusters the job's cycles, and makes their files and report."""
    found, cutting = load_cycles(job)
    progress.info("%s: clustering %s cycles", job.folder, f"{len(found.shapes):,}")
    with one_thread():
        clustering = cluster_shapes(found.shapes, job.clusters, job.method, job.seed, found.is_marked)
        detection = validate(job, found)
    labels = clustering.labels
    limits = find_limits(labels, found.usual_sizes, found.file_numbers, len(clustering.centres), found.marks)
    clusters = name_clusters(job.names, clustering, limits)
    assigned = assign_cycles(clusters, found.shapes, found.sizes)
    names = [cluster.name for cluster in clusters]
    cycles = found.table[~found.table["aborted"]].assign(cluster=np.array(names)[labels], distance=clustering.distances)
    cycles = cycles.assign(status=assigned.statuses)
    is_cut = len(job.signal) == 1 and cutting.batches != "single"
    recipe = InputSpec.of(found.query, [*job.signal, job.guide])
    recipe = replace(recipe, rate=recipe.rate or (None if recipe.time else 1.0), in_order=is_cut)
    model = CycleModel(
        recipe, job.signal, job.guide, replace(cutting, known=()), clusters, float(np.mean(assigned.size_faults != ""))
    )
    more_shapes, more_labels, measured = balance_shapes(found.shapes, labels, job.balance, job.seed)
    files: dict[str, Content] = {
        "cycles.csv": partial(write_csv, _cycle_table(cycles)),
        "aborted.csv": partial(write_csv, _cycle_table(found.table[found.table["aborted"]])),
        "shapes.csv": partial(write_csv, _shape_table(found.shapes, names, labels)),
        "balanced.csv": partial(
            write_csv,
            _shape_table(more_shapes, names, more_labels).assign(
                synthetic=(np.arange(len(more_labels)) >= measured) * 1
            ),
        ),
        "model.pmml": clustering_model(job.folder, names, clustering.centres, _sample_names(found.shapes)),
        FILE: dumps(model),
    }
    summary = summarize(job, found, clustering, model, cycles)
    summary.detection = detection
    return make_result(
        summary, write_verdict(job, summary), files, figures=draw_figures(job, found, clustering, cycles, names)
    )


def _cycle_table(cycles: pd.DataFrame) -> pd.DataFrame:
    own = "batch", "start", "end", "cluster", "file", "duration", "amplitude", "distance", "status"
    first = [name for name in own if name in cycles]
    context = cycles.filter(regex="^context ").rename(columns=lambda name: name if name[8:] in first else name[8:])
    return pd.concat([cycles[first], context], axis=1)


def _sample_names(shapes: Numbers) -> list[str]:
    return [f"s{number}" for number in range(1, shapes.shape[1] + 1)]


def _shape_table(shapes: Numbers, names: Sequence[str], labels: Indices) -> pd.DataFrame:
    table = pd.DataFrame(shapes, columns=_sample_names(shapes), copy=False)
    return pd.concat([pd.DataFrame({"cluster": np.array(names)[labels]}), table], axis=1)
