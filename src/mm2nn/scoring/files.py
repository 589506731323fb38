"""Scores a file into a CSV file, a chunk at a time."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Unpack

import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.files import replacing
from mm2nn.data.csv_output import Dialect, write_csv
from mm2nn.data.dialect import dialect_of
from mm2nn.data.sources import FileOptions, is_query_file, resolve
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.ir.program import Field
from mm2nn.results.folder import SUMMARY, files_of
from mm2nn.scoring.loading import load
from mm2nn.scoring.model import Model


@dataclass(frozen=True)
class Counts:
    """How many rows were scored, and how many of them were not ok."""

    rows: int
    flagged: int  # predicted, but with a status other than ok
    declined: int
    reasons: Counter[str] = field(default_factory=Counter)  # the rows of each; a row may have several


def count_reasons(statuses: "pd.Series[str]", fields: Iterable[Field]) -> Counter[str]:
    """A status has a sentence for each reason. A full stop in a heading, in brackets or in a range ends none."""
    dotted = sorted((name for one in fields for name in (one.column, one.name) if "." in name), key=len, reverse=True)
    whole = "|".join([*map(re.escape, dotted), r"\([^()]*\)", r" \.\. ", "."])
    sentence, found = re.compile(rf"((?>{whole})+?)(?:\. |\.?\Z)", re.DOTALL), Counter[str]()
    for status, rows in statuses[statuses != OK].value_counts().items():
        found.update(dict.fromkeys(sentence.findall(str(status)), int(rows)))
    return +found


def score_file(
    model: Path,
    data: Path | str,
    output: Path | BinaryIO,
    sheet: str | None = None,
    database: str | None = None,
    lab: Path | None = None,
    explain: bool | str = False,
    **options: Unpack[FileOptions],
) -> Counts:
    """Writes the data's rows with a model's outputs."""
    loaded = load(model)
    if lab and isinstance(output, Path) and output.resolve() == lab.resolve():
        raise InputError(f"{output} is being read; write the scores to another file")
    with scores_file(output, model, str(data), database) as file:
        dialect = dialect_of(str(data), loaded.fields, loaded.predictor.reading, database, **options)
        chunks = loaded.score(data, sheet, database, lab, explain=explain, **options)
        return write_scores(loaded, chunks, file, dialect)


def scores_file(
    output: Path | BinaryIO, model: Path, data: str, database: str | None
) -> AbstractContextManager[BinaryIO]:
    """An output file is replaced only once every row is scored, and never if it is being read."""
    if not isinstance(output, Path):
        return nullcontext(output)
    if output.is_file():
        read = [model, *(model / name for name in (SUMMARY, *files_of(model)))]
        read += resolve(data, {})[0] if database is None or is_query_file(data) else []
        if output.resolve() in map(Path.resolve, read):
            raise InputError(f"{output} is being read; write the scores to another file")
    return replacing(output)


def write_scores(model: Model, chunks: Iterable[pd.DataFrame], file: BinaryIO, dialect: Dialect) -> Counts:
    """Writes scored chunks as one CSV table."""
    rows, flagged, declined, reasons = 0, 0, 0, Counter[str]()
    for number, chunk in enumerate(chunks):
        write_csv(chunk, file, header=number == 0, dialect=dialect)
        predicted = chunk[model.predictor.outputs[0]].notna()
        rows += len(chunk)
        flagged += int((predicted & (chunk[STATUS] != OK)).sum())
        declined += int((~predicted).sum())
        reasons.update(count_reasons(chunk[STATUS], model.fields))
    return Counts(rows, flagged, declined, reasons)
