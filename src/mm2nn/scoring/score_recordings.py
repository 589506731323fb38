"""`score` for the results that read recordings: a replay of the files from start to end, as a table."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import numpy as np
import pandas as pd

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError
from mm2nn.data import DataError, write_csv
from mm2nn.data.dialect import dialect_of
from mm2nn.data.joins.join import with_origins
from mm2nn.data.reader import open_sheet
from mm2nn.data.sources import FileOptions, resolve_new
from mm2nn.ir.columns import Texts, level_key
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.results.folder import kind_of
from mm2nn.scoring.feeder import Feeder, Line
from mm2nn.scoring.files import Counts, count_reasons, scores_file
from mm2nn.scoring.sampler import Tally
from mm2nn.scoring.sql_output import store_findings
from mm2nn.scoring.watcher import INTERIM, PREDICTION, BlockWatcher, Watcher, open_watcher

ROWS_AT_ONCE = 10_000
TIMES = ("time", "start", "end")

log = logging.getLogger(__name__)


def replay(
    source: str, feeder: Feeder, sheet: str | None = None, database: str | None = None, **options: Unpack[FileOptions]
) -> Iterator[Line]:
    """`source` is SQL, if `database` names the environment variable with the URL."""
    paths, reading = resolve_new(source, feeder.watcher.recipe.reading, sheet, database, **options)
    homes, is_single = dict[str, Path](), bool(database) or paths == [Path(source)]

    def placed(lines: Iterable[Line], path: Path) -> Iterator[Line]:
        """A batch may be judged only while the next file is read."""
        for line in lines:
            yield line if is_single else line | {"file": str(homes.get(level_key(str(line.get("batch"))), path))}

    for path in paths:
        table, problems = open_sheet(path, feeder.sampler.fields, reading)
        if problems:
            raise DataError(*with_origins(problems, reading))
        for samples in feeder.sampler.read(table):
            steps = np.diff(samples.seconds)
            if feeder.watcher.recipe.in_order and (steps < 0).sum() > max(3 * (steps > 0).sum(), 10):
                raise InputError(f"{path} runs backwards in time; sort it with the oldest row first")
            if isinstance(samples.batches, Texts) and not is_single:
                names = [path.stem] if feeder.watcher.recipe.batch_by_file else samples.batches.spellings
                homes.update(dict.fromkeys(map(level_key, names), path))
            yield from placed(feeder.feed(samples), path)
        if path == paths[-1] or not feeder.watcher.recipe.across_files:
            yield from placed(feeder.finish(), path)


def score_recordings(
    folder: Path,
    data: str,
    output: Path | BinaryIO,
    sheet: str | None = None,
    database: str | None = None,
    write_to: tuple[str, str] | None = None,
    rate: float | None = None,
    tally: Tally | None = None,
    watcher: Watcher | None = None,
    **options: Unpack[FileOptions],
) -> Counts:
    """`tally` counts the samples that could not be used, and `watcher` takes the place of the result's own."""
    if database is None and "://" in data:
        raise InputError(f"{data} has no end; follow it with `mm2nn monitor`")
    analysis, rows, flagged, declined, reasons = analyses()[kind_of(folder)], 0, 0, 0, Counter[str]()
    with scores_file(output, folder, data, database) as file:
        watcher = watcher or open_watcher(folder)
        recipe = watcher.recipe
        counted = TIMES if rate or not recipe.time else ()  # these times are not the file's own cells
        dialect = dialect_of(data, recipe.variables.fields, recipe.reading, database, **options)
        for number, chunk in enumerate(
            score_units(folder, data, sheet, database, write_to, rate, tally, watcher, **options)
        ):
            write_csv(
                chunk.replace({name: {r"\.": dialect.decimal} for name in counted if name in chunk}, regex=True),
                file,
                header=number == 0,
                dialect=dialect,
            )
            rows += len(chunk)
            flagged += int((chunk[STATUS] != OK).sum()) if STATUS in chunk else len(chunk)
            declined += int(chunk[analysis.declined_column].isna().sum()) if analysis.declined_column else 0
            reasons.update(count_reasons(chunk[STATUS], recipe.variables.fields) if STATUS in chunk else ())
    return Counts(rows, flagged - declined, declined, reasons)


def score_units(
    folder: Path,
    data: str,
    sheet: str | None = None,
    database: str | None = None,
    write_to: tuple[str, str] | None = None,
    rate: float | None = None,
    tally: Tally | None = None,
    watcher: Watcher | None = None,
    **options: Unpack[FileOptions],
) -> Iterator[pd.DataFrame]:
    """Chunks with a row for each cycle, batch or window. Alarms that those do not tell are logged."""
    tally, analysis = tally or Tally(), analyses()[kind_of(folder)]
    alarm_columns, feeder = analysis.alarm_columns, Feeder(watcher or open_watcher(folder), tally, rate)

    def rows() -> Iterator[dict[str, Any]]:
        lines = replay(data, feeder, sheet, database, **options)
        for line in store_findings(lines, *write_to) if write_to else lines:
            if alarm_columns:
                yield {name: line[name] for name in (*alarm_columns, "file") if name in line}
            elif line["kind"] == PREDICTION and INTERIM not in line:
                row = {name: value for name, value in line.items() if name not in ("time", "kind", "message", "remedy")}
                yield row | {STATUS: row.pop(STATUS, OK)}
            elif line["kind"] not in (PREDICTION, *analysis.findings_in_rows):
                episode = f" (episode {line['episode']})" if "episode" in line else ""  # a time may occur many times
                log.info("%s%s: %s", line["time"], episode, line["message"])
        del tally.counts["findings"]  # the rows are counted instead
        log.info("read: %s", tally)

    columns, found = list(alarm_columns), rows()
    if isinstance(feeder.watcher, BlockWatcher) and not write_to:
        feeder.hand_over = feeder.watcher.feed_block
        if block := next(found, None):
            yield from map(pd.DataFrame, chain([block], found))
            return
    chunk = list(islice(found, ROWS_AT_ONCE))
    if not chunk and not columns:
        raise InputError(f"{data} holds nothing that {folder} could score")
    columns = list(dict.fromkeys(name for row in chunk for name in row)) or columns
    while True:
        yield pd.DataFrame(chunk, columns=columns)
        if not (chunk := list(islice(found, ROWS_AT_ONCE))):
            return
