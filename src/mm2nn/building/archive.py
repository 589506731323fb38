"""What a result keeps so that it can be fitted again: its model, and its rows as they were read.

It is training.zip, which holds plant data and so stays at home.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile, ZipInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from mm2nn.analyses.registry import Analysis, Job, analysis_of
from mm2nn.common.errors import InputError
from mm2nn.common.serialization import dumps, loads
from mm2nn.data import Dataset, Query, Times, load, load_if_any
from mm2nn.data.arrow_tables import decode_table, encode_table
from mm2nn.data.dataset import Loaded
from mm2nn.data.joins.join import file_by_file
from mm2nn.data.kept_query import QUERY_PARTS, for_data, for_keeping
from mm2nn.data.lots import by_file, concatenate, emptied, preceded_by, rows_by_file, take
from mm2nn.data.portions import Portions
from mm2nn.language import CheckedModel, folder, queries, read_model
from mm2nn.language.formulas.compiler import compile_model
from mm2nn.language.model import data_block
from mm2nn.language.source import AS_TEXT
from mm2nn.metamodels import as_xmi
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.results.folder import ARCHIVE
from mm2nn.results.summary import Summary

MOST_VALUES, MOST_FILES = 20_000_000, 1_000
FACTS = "facts.json"
_PLAIN = ("query", "columns", "rows_read", "left_out", "digest", "notes", "is_joined_exactly")
_OF_TIMES = ("notation", "in_utc", "zone", "turn")


@dataclass(frozen=True, eq=False)
class Archive:
    """The model of a result, and the rows of its statement. One that draws on other statements has theirs too."""

    name: str  # of the statement's folder
    text: str  # empty where there is only `xmi`
    xmi: str
    datasets: Mapping[str, Dataset]  # by folder, the statement's own first
    is_whole: bool = True  # else it had no room for some rows

    @classmethod
    def of(cls, model: CheckedModel, statement: mfg.Analysis, job: Job) -> "Archive | None":
        """None for a job with no data, or with data from several places."""
        analysis, is_whole = analysis_of(statement), True
        datasets = {name: model.datasets[name] for name in map(folder, analysis.drawn_on(statement)) if model.datasets}
        if len({one.query.path for one in datasets.values()}) != 1:
            return None
        if streamed := analysis.streamed(job):
            datasets[job.folder], is_whole = _read_some(streamed)
        kept = {name: replace(one, query=for_keeping(one.query)) for name, one in datasets.items()}
        return cls(job.folder, model.text, "" if model.text else as_xmi(model.root).decode(), kept, is_whole)

    @classmethod
    def read(cls, result: Path, summary: Summary) -> "Archive | None":
        """None if the result keeps none."""
        if ARCHIVE not in summary.files:
            return None
        content = (result / ARCHIVE).read_bytes() if (result / ARCHIVE).is_file() else b""
        if sha256(content).hexdigest() != summary.files[ARCHIVE]:
            raise InputError(f"{result / ARCHIVE} is missing or was changed; restore a version, or build again")
        with ZipFile(BytesIO(content)) as files:
            facts = loads(files.read(FACTS), QUERY_PARTS)
            datasets = {
                name: _dataset(own, *(decode_table(files.read(f"{place}.{part}.arrow")) for part in ("table", "keys")))
                for place, (name, own) in enumerate(facts.pop("datasets").items())
            }
        return cls(**facts, datasets=datasets)

    @property
    def dataset(self) -> Dataset:
        return self.datasets[self.name]

    def read_new(self, data: str, streams: bool) -> dict[str, Dataset]:
        """Reads other data as these rows were read."""
        found = dict[str, Dataset]()
        for name, old in self.datasets.items():
            query = for_data(old.query, data)
            parts = list(filter(None, map(load_if_any, file_by_file(query)))) if streams else []
            found[name] = concatenate(parts) if parts else load(query)
        return found

    def extended(self, new: Mapping[str, Dataset], *, forget: bool = False) -> "Archive":
        """With these rows after its own, or in their place."""
        datasets = {
            name: concatenate([emptied(old) if forget else old, new[name]]) for name, old in self.datasets.items()
        }
        return replace(self, datasets=datasets, is_whole=self.is_whole or forget)

    def preceded_by(self, earlier: Dataset | None) -> "Archive":
        """With the rows of another result that it has learned too."""
        both = earlier and preceded_by(earlier, self.dataset)
        return replace(self, datasets={self.name: both}) if both else self

    def encode(self, streams: bool) -> bytes:
        """With as many rows as it has room for: the latest, or else files from all through the data."""
        kept = {name: _within_limit(one, streams) for name, one in self.datasets.items()}
        is_whole = self.is_whole and all(one is self.datasets[name] for name, one in kept.items())
        facts = vars(self) | {"is_whole": is_whole, "datasets": {name: _facts(one) for name, one in kept.items()}}
        with ZipFile(content := BytesIO(), "w") as files:
            files.writestr(ZipInfo(FACTS), dumps(facts))
            for place, one in enumerate(kept.values()):
                files.writestr(ZipInfo(f"{place}.table.arrow"), encode_table(one.table))
                files.writestr(ZipInfo(f"{place}.keys.arrow"), encode_table(_keys(one)))
        return content.getvalue()

    def model(self) -> tuple[CheckedModel, mfg.Analysis]:
        """As if it had just read these rows, and the statement."""
        if self.text:
            model = read_model(AS_TEXT, without_data=True, text=self.text)
        else:
            with TemporaryDirectory() as scratch:
                (path := Path(scratch, "model.xmi")).write_text(self.xmi, "utf-8")
                model = read_model(path, without_data=True)
        statements, compiled = {folder(one): one for one in model.analyses}, compile_model(model.root)
        for name, dataset in self.datasets.items():
            statement = statements[name]
            stated = queries.query(statement, queries.Files(data_block(statement) or mfg.DataBlock(), ""), compiled)
            assert stated
            stated = replace(stated, joins=dataset.query.joins, reading=dataset.query.reading)
            parts = list(by_file(dataset)) if analysis_of(statement).statement.streams else [dataset]
            model.datasets[name] = parts[0]
            model.queries[name] = tuple(replace(stated, path=Loaded(part)) for part in parts)
        return model, statements[self.name]

    def job(self, analysis: Analysis[Any, Any], seed: int) -> Job:
        """The statement's job on these rows."""
        job: Job = analysis.prepare(*self.model(), seed)
        return job


def _spread(count: int) -> list[int]:
    """The places from 0, in an order whose every start is spread evenly, beginning with the last."""
    return [count - 1 - place for place in sorted(range(count), key=lambda place: f"{place:032b}"[::-1])]


def _read_some(streamed: Sequence[Query]) -> tuple[Dataset, bool]:
    """As many of the files as there is room for, and whether that is all of them."""
    read, values = dict[int, list[Dataset]](), 0

    def portions_of(query: Query) -> Iterator[Dataset]:
        portions = Portions()
        while portions.more and ((part := load_if_any(query, portions)) or portions.taken):
            yield from [part] if part else []

    def joined() -> Dataset:
        return concatenate([part for place in sorted(read) for part in read[place]])

    for place in _spread(len(streamed)):
        for part in portions_of(streamed[place]):
            if values >= MOST_VALUES or (len(read) == MOST_FILES and place not in read):
                return joined(), False
            read.setdefault(place, []).append(part)
            values += part.table.size
    return joined(), True


def _within_limit(dataset: Dataset, streams: bool) -> Dataset:
    count, room = len(dataset.table), MOST_VALUES // max(dataset.table.shape[1], 1)
    if count <= room:
        return dataset
    files = rows_by_file(dataset) if streams else []
    if len(files) > 1:
        spread = [files[place] for place in _spread(len(files))]
        fitting = int(np.searchsorted(np.cumsum(list(map(len, spread))), room, "right"))
        return take(dataset, np.sort(np.concatenate(spread[: max(fitting, 1)])))
    sequence = np.arange(count) if dataset.order is None else np.argsort(dataset.order, kind="stable")
    return take(dataset, np.sort(sequence[-room:]))


def _facts(dataset: Dataset) -> dict[str, Any]:
    times = dataset.times and {name: getattr(dataset.times, name) for name in _OF_TIMES}
    return {name: getattr(dataset, name) for name in _PLAIN} | {"times": times}


def _keys(dataset: Dataset) -> pd.DataFrame:
    times = dataset.times
    cells = None if not times or times.cells is None else pd.arrays.ArrowStringArray(times.cells.cast(pa.string()))
    keys: dict[str, Any] = {"groups": dataset.groups, "order": dataset.order}
    keys |= {"batch": dataset.batches, "phase": dataset.phases}
    keys |= {"seconds": times and times.seconds, "written": cells}
    return dataset.origin.assign(**{name: values for name, values in keys.items() if values is not None})


def _dataset(facts: dict[str, Any], table: pd.DataFrame, keys: pd.DataFrame) -> Dataset:
    facts |= {name: keys.pop(name).to_numpy(copy=True) if name in keys else None for name in ("groups", "order")}
    batches, phases = (pd.Categorical(keys.pop(name)) if name in keys else None for name in ("batch", "phase"))
    if times := facts.pop("times"):
        cells = pa.chunked_array(pa.table({"cells": keys.pop("written")})[0]) if "written" in keys else None
        cells = None if cells is None else cells.combine_chunks().cast(pa.string())
        times = Times(keys.pop("seconds").to_numpy(copy=True), cells=cells, **times)
    return Dataset(**facts, batches=batches, phases=phases, table=table, origin=keys, times=times)
