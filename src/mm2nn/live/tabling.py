"""`score` for the results that read recordings: a replay, as a table."""

import logging
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from mm2nn.core.faults import InputError
from mm2nn.core.predictor import OK, STATUS
from mm2nn.core.summaries import kind_of
from mm2nn.data import write_csv
from mm2nn.live.feeding import Feeder, Line
from mm2nn.live.replaying import replay
from mm2nn.live.sql_output import stored
from mm2nn.live.tally import Tally
from mm2nn.scoring.files import Counts, scores_file
from mm2nn.scoring.watching import INTERIM, PREDICTION, watcher

ROWS_AT_ONCE = 10_000
COLUMNS = {"automaton": ("time", "kind", "state", "equipment", "message")}  # of a result that has only alarms
ROW_NAMES = {"automaton": "finding", "batches": "batch", "classify": "window", "cycles": "cycle"}
TOLD_BY_ROWS = (PREDICTION, "batch_astray", "anomalous_batch")

log = logging.getLogger(__name__)


def score_recordings(
    folder: Path,
    data: str,
    output: Path | BinaryIO,
    sheet: str | None = None,
    database: str | None = None,
    write_to: tuple[str, str] | None = None,
    rate: float | None = None,
    tally: Tally | None = None,
    hear: Callable[[Line], None] = lambda _: None,
) -> Counts:
    """`tally` counts the samples that could not be used, and `hear` is given every finding."""
    if database is None and "://" in data:
        raise InputError(f"{data} has no end; follow it with `mm2nn monitor`")
    kind, rows, flagged, declined = kind_of(folder), 0, 0, 0
    with scores_file(output, folder, data, database) as file:
        for number, chunk in enumerate(scored(folder, kind, data, sheet, database, write_to, rate, tally, hear)):
            write_csv(chunk, file, header=number == 0)
            rows += len(chunk)
            flagged += int((chunk[STATUS] != OK).sum()) if STATUS in chunk else len(chunk)
            declined += int(chunk["distance"].isna().sum()) if kind == "classify" else 0
    return Counts(rows, flagged - declined, declined)


def scored(
    folder: Path,
    kind: str,
    data: str,
    sheet: str | None = None,
    database: str | None = None,
    write_to: tuple[str, str] | None = None,
    rate: float | None = None,
    tally: Tally | None = None,
    hear: Callable[[Line], None] = lambda _: None,
) -> Iterator[pd.DataFrame]:
    """Chunks with a row for each cycle, batch or window. Alarms that those do not tell are logged."""
    tally = tally or Tally()

    def rows() -> Iterator[dict[str, Any]]:
        lines = replay(data, Feeder(watcher(folder), tally, rate), sheet, database)
        for line in stored(lines, *write_to) if write_to else lines:
            hear(line)
            if kind in COLUMNS:
                yield {name: line[name] for name in (*COLUMNS[kind], "file") if name in line}
            elif line["kind"] == PREDICTION and INTERIM not in line:
                row = {name: value for name, value in line.items() if name not in ("time", "kind", "message", "remedy")}
                yield row | {STATUS: row.pop(STATUS, OK)}
            elif line["kind"] not in TOLD_BY_ROWS:
                log.info("%s: %s", line["time"], line["message"])
        del tally.counts["findings"]  # the rows are counted instead
        log.info("read: %s", tally)

    columns, found = list(COLUMNS.get(kind, ())), rows()
    chunk = list(islice(found, ROWS_AT_ONCE))
    if not chunk and not columns:
        raise InputError(f"{data} holds nothing that {folder} could score")
    columns = list(dict.fromkeys(name for row in chunk for name in row)) or columns
    while True:
        yield pd.DataFrame(chunk, columns=columns)
        if not (chunk := list(islice(found, ROWS_AT_ONCE))):
            return
