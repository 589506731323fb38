"""A stored result and its context. The graph has each whole entry as one JSON record, which is quick to read."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeAlias

import orjson
from pyoxigraph import NamedNode, Store

from mm2nn.knowledge.capabilities import select
from mm2nn.knowledge.vocabulary import model_iri, term
from mm2nn.results.folder import CHECKPOINT

# `numbers` has a middle and a spread, `levels` the shares of a category, and `spectra` each band's power in bels.
Fingerprint: TypeAlias = Mapping[str, Any]
LEADING_SCORES = {"macro_f1": "mean F1", "r2": "R²", "agreement": "agreement"}


@dataclass(frozen=True)
class Context:
    """The machine, variables and data of a model, by which models are compared for reuse."""

    analysis: str  # "predict", "classify", …
    target: str
    target_unit: str | None
    machine: str | None
    features: frozenset[str]  # "process:…", "type:…", "capability:…", "sensor:…", "operation:…", "setting:speed=250 Hz"
    inputs: Mapping[str, str | None]  # the unit of each parameter or signal
    rate: float | None
    fingerprint: Fingerprint
    sensors: Mapping[str, str] = field(default_factory=dict)  # the kind of sensor behind an input, where it is stated


@dataclass(frozen=True)
class Entry:
    """A result in the knowledge base."""

    id: str
    name: str
    context: Context
    pipeline: str  # the statement's text
    scores: Mapping[str, float]
    parent: str | None
    added: str
    can_learn_on: bool = False  # whether the result holds a network's checkpoint

    @property
    def leading_score(self) -> str:
        told = (f"{words} {self.scores[name]:.3f}" for name, words in LEADING_SCORES.items() if name in self.scores)
        return next(told, "")


def encode_entry(entry: Entry) -> str:
    """An entry as its JSON record."""
    return orjson.dumps(asdict(entry), default=sorted, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def decode_entry(record: str) -> Entry:
    """An entry from its JSON record."""
    fields = orjson.loads(record)
    context = Context(**fields["context"] | {"features": frozenset(fields["context"]["features"])})
    return Entry(**fields | {"context": context})


def read_records(store: Store) -> dict[str, str]:
    """The JSON record of each model, by its IRI."""
    quads: Iterator[Any] = store.quads_for_pattern(None, term("mm:record"), None)  # thrice as quick as a query
    return {quad.subject.value: quad.object.value for quad in quads}


def read_entry(store: Store, id: str) -> Entry | None:
    """The entry with this very id, if there is one."""
    found = select(store, f"SELECT ?record {{ <{model_iri(id)}> mm:record ?record }}")
    return _migrate_record(store, found[0][0].value) if found else None


def read_entries(store: Store) -> list[Entry]:
    """All entries, in no order."""
    return [_migrate_record(store, record) for record in read_records(store).values()]


def _migrate_record(store: Store, record: str) -> Entry:
    """A record of the first release does not say whether its model can learn on, but its files do."""
    entry = decode_entry(record)
    return (
        entry
        if '"can_learn_on":' in record
        else replace(entry, can_learn_on=CHECKPOINT in read_file_hashes(store, entry.id))
    )


def read_file_hashes(store: Store, id: str) -> dict[str, str]:
    """The SHA-256 of each file of a model, by name."""
    asked = f"SELECT ?name ?hash {{ <{model_iri(id)}> mm:hasFile [ rdfs:label ?name ; mm:sha256 ?hash ] }}"
    return dict(sorted((name.value, digest.value) for name, digest in select(store, asked)))


def read_all_hashes(store: Store) -> set[str]:
    """The SHA-256 of every file that some model has."""
    return {row[0].value for row in select(store, "SELECT ?hash { ?file a mm:File ; mm:sha256 ?hash }")}


def owner_of(node: object) -> str:
    """The model's IRI, for a model or one of its parts."""
    return str(getattr(node, "value", "")).partition("/")[0]


def walk_parts(store: Store, model: NamedNode) -> Iterator[NamedNode]:
    """A model's node, and all the nodes that belong to it alone."""
    found = [model]
    for node in found:
        values = {quad.object for quad in store.quads_for_pattern(node, None, None)}.difference(found)
        found += [one for one in values if isinstance(one, NamedNode) and owner_of(one) == model.value]
        yield node
