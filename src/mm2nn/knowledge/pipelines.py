"""A stored model's pipeline: the model file that made it, run again on its own rows or on new ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mm2nn.analyses.registry import Analysis, Job
from mm2nn.building.archive import Archive
from mm2nn.building.command import Built, carry_out
from mm2nn.building.context import statement_context
from mm2nn.common.errors import InputError
from mm2nn.data.frames import Data, path_of
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.result import Result
from mm2nn.results.summary import Summary


def read_pipeline(stored: Path, id: str) -> Archive:
    """Of a restored result. Raises InputError if it keeps none."""
    if archive := Archive.read(stored, Summary.read(stored)):
        return archive
    raise InputError(
        f"model {id} keeps no pipeline, as when mm2nn 0.1 or a network.xmi built it, or it read no data; "
        "build it from its model file, and add that result"
    )


def run_pipeline(stored: Path, id: str, output: Path, data: Data | None, seed: int | None) -> Built:
    """Only the statement of this result is built, and from scratch."""
    summary, archive = Summary.read(stored), read_pipeline(stored, id)
    analysis, streams = summary.analysis, summary.analysis.statement.streams
    if data is not None:
        archive = archive.extended(archive.read_new(path_of(data), streams), forget=True)
    elif not archive.is_whole:
        raise InputError(f"model {id} had no room to keep all of its data; give the files with --data")
    model, statement = archive.model()

    def train(analysis: Analysis[Any, Any], job: Job) -> Result:
        result = analysis.train(job)
        result.summary.context, result.summary.model_sha256 = statement_context(model, statement), summary.model_sha256
        return replace(result, files={**result.files, ARCHIVE: archive.encode(streams)})

    job = analysis.prepare(model, statement, summary.seed if seed is None else seed)
    (built,) = carry_out([(analysis, job, None)], output, train)
    return built
