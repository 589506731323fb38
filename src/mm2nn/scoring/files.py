"""Scores a file into a CSV file, a chunk at a time."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from mm2nn.core.faults import InputError
from mm2nn.core.predictor import OK, STATUS
from mm2nn.data import write_csv
from mm2nn.scoring.model import Model, load


@dataclass(frozen=True)
class Counts:
    rows: int
    flagged: int  # predicted, but with a status other than ok
    declined: int


def score_file(model: Path, data: Path, output: Path | BinaryIO) -> Counts:
    """An output file is replaced only once every row is scored."""
    loaded = load(model)
    if not isinstance(output, Path):
        return _score(loaded, data, output)
    if output.exists() and not output.is_file():
        with output.open("wb") as device:
            return _score(loaded, data, device)
    if output.resolve() in (data.resolve(), model.resolve()):
        raise InputError(f"{output} is being read; write the scores to another file")
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output.parent, prefix=".scoring") as folder:
        with (staged := Path(folder, output.name)).open("wb") as file:
            counts = _score(loaded, data, file)
        staged.replace(output)
    return counts


def _score(model: Model, data: Path, file: BinaryIO) -> Counts:
    rows = flagged = declined = 0
    for number, chunk in enumerate(model.score(data)):
        write_csv(chunk, file, header=number == 0)
        predicted = chunk[model.predictor.outputs[0]].notna()
        rows += len(chunk)
        flagged += int((predicted & (chunk[STATUS] != OK)).sum())
        declined += int((~predicted).sum())
    return Counts(rows, flagged, declined)
