"""What the graph holds of its models. Each has its whole entry as one JSON record, which is quick to read."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import orjson
from pyoxigraph import NamedNode, Store

from mm2nn.knowledge.capabilities import select
from mm2nn.knowledge.entry import Context, Entry
from mm2nn.knowledge.vocabulary import model_iri, term
from mm2nn.results.folder import CHECKPOINT


def as_record(entry: Entry) -> str:
    return orjson.dumps(asdict(entry), default=sorted, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def from_record(record: str) -> Entry:
    fields = orjson.loads(record)
    context = Context(**fields["context"] | {"features": frozenset(fields["context"]["features"])})
    return Entry(**fields | {"context": context})


def records(store: Store) -> dict[str, str]:
    """By the model's IRI."""
    quads: Iterator[Any] = store.quads_for_pattern(None, term("mm:record"), None)  # thrice as quick as a query
    return {quad.subject.value: quad.object.value for quad in quads}


def entry_in(store: Store, id: str) -> Entry | None:
    found = select(store, f"SELECT ?record {{ <{model_iri(id)}> mm:record ?record }}")
    return _completed(store, found[0][0].value) if found else None


def entries_in(store: Store) -> list[Entry]:
    return [_completed(store, record) for record in records(store).values()]


def _completed(store: Store, record: str) -> Entry:
    """A record of the first release does not say whether its model can learn on, but its files do."""
    entry = from_record(record)
    return (
        entry if '"can_learn_on":' in record else replace(entry, can_learn_on=CHECKPOINT in files_in(store, entry.id))
    )


def files_in(store: Store, id: str) -> dict[str, str]:
    asked = f"SELECT ?name ?hash {{ <{model_iri(id)}> mm:hasFile [ rdfs:label ?name ; mm:sha256 ?hash ] }}"
    return dict(sorted((name.value, digest.value) for name, digest in select(store, asked)))


def hashes_in(store: Store) -> set[str]:
    return {row[0].value for row in select(store, "SELECT ?hash { ?file a mm:File ; mm:sha256 ?hash }")}


def owner(node: object) -> str:
    """The model's IRI, for a model or one of its parts."""
    return str(getattr(node, "value", "")).partition("/")[0]


def with_parts(store: Store, model: NamedNode) -> Iterator[NamedNode]:
    found = [model]
    for node in found:
        values = {quad.object for quad in store.quads_for_pattern(node, None, None)}.difference(found)
        found += [one for one in values if isinstance(one, NamedNode) and owner(one) == model.value]
        yield node
