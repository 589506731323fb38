"""A `cycles` statement with the query for each of its files."""

from dataclasses import dataclass, replace
from pathlib import Path

from mm2nn.analyses.cycles.statement import contexts
from mm2nn.data import Dataset, Query, load
from mm2nn.data.dataset import Loaded
from mm2nn.data.times import Clock
from mm2nn.ir.program import Field, Program
from mm2nn.language import CheckedModel, folder
from mm2nn.language.model import has_times, sample_names
from mm2nn.metamodels import manufacturing as mfg
from mm2nn.signals.segmentation import Cutting


@dataclass(frozen=True)
class Naming:
    """The name of the cluster whose shape the signature spells."""

    name: str
    signature: str
    bad: bool


@dataclass(frozen=True, eq=False)
class CyclesJob:
    """The recordings to cut into cycles, and how to cluster these."""

    folder: str
    queries: tuple[Query, ...]
    signal: tuple[str, ...]  # one variable; or, where a row is a cycle, one for each of its samples
    unit: str
    guide: str
    contexts: tuple[str, ...]
    cutting: Cutting
    clusters: int | None
    method: str
    balance: str
    names: tuple[Naming, ...]
    events: Dataset | None
    digest: str
    seed: int


def prepare_job(model: CheckedModel, statement: mfg.Cycles, seed: int) -> CyclesJob:
    """Reads the file of events too, if the statement names one."""
    queries = model.queries[folder(statement)]
    if statement.signal.lastPosition is None and not has_times(statement):
        queries = tuple(replace(query, rate=1.0) for query in queries)  # under `batch`, samples stand for seconds
    cutting = Cutting(
        statement.periodSeconds, statement.threshold, statement.start or "", statement.stretch, statement.samples
    )
    events = None if isinstance(queries[0].path, Loaded) else statement.events  # a result does not keep that file
    return CyclesJob(
        folder(statement),
        queries,
        sample_names(statement.signal),
        statement.signal.unit,
        (statement.trigger or statement.signal).name,
        tuple(one.name for one in contexts(statement)),
        cutting,
        statement.clusters,
        statement.method,
        statement.balance,
        tuple(Naming(one.name, one.signature, one.bad) for one in statement.names),
        _events(model.path.parent / events.replace("\\", "/"), queries[0]) if events else None,
        model.digest,
        seed,
    )


def _events(path: Path, like: Query) -> Dataset:
    """A time in the first column, written as the recordings have it, and a text in the second."""
    clock = Clock((1,), like.time.unit, like.time.format) if like.time else Clock((1,))
    reading = {key: value for key, value in like.reading.items() if key in ("dates", "zone")}
    return load(
        Query(str(path), Program((Field("event", "event", "category", position=2),)), reading=reading, time=clock)
    )
