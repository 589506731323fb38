"""Scores a file into a CSV file, a chunk at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import pandas as pd

from mm2nn.core.faults import InputError
from mm2nn.core.predictor import OK, STATUS
from mm2nn.data import write_csv
from mm2nn.data.sources import resolve
from mm2nn.scoring.model import Model, load


@dataclass(frozen=True)
class Counts:
    rows: int
    flagged: int  # predicted, but with a status other than ok
    declined: int


def score_file(
    model: Path, data: Path | str, output: Path | BinaryIO, sheet: str | None = None, database: str | None = None
) -> Counts:
    loaded = load(model)
    with replacing(output, model, None if database else data) as file:
        return write_scores(loaded, loaded.score(data, sheet, database), file)


@contextmanager
def replacing(output: Path | BinaryIO, model: Path, data: Path | str | None) -> Iterator[BinaryIO]:
    """An output file is replaced only once every row is scored, and never if it is being read."""
    if not isinstance(output, Path):
        yield output
    elif output.exists() and not output.is_file():
        with output.open("wb") as device:
            yield device
    elif output.resolve() in map(Path.resolve, [model, *(resolve(str(data), {})[0] if data else ())]):
        raise InputError(f"{output} is being read; write the scores to another file")
    else:
        output = output.resolve()
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=output.parent, prefix=".scoring") as folder:
            with (staged := Path(folder, output.name)).open("wb") as file:
                yield file
            staged.replace(output)


def write_scores(model: Model, chunks: Iterable[pd.DataFrame], file: BinaryIO) -> Counts:
    rows = flagged = declined = 0
    for number, chunk in enumerate(chunks):
        write_csv(chunk, file, header=number == 0)
        predicted = chunk[model.predictor.outputs[0]].notna()
        rows += len(chunk)
        flagged += int((predicted & (chunk[STATUS] != OK)).sum())
        declined += int((~predicted).sum())
    return Counts(rows, flagged, declined)
