"""A base to Turtle and back. The files of its models travel in a folder beside the Turtle file."""

from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from pyoxigraph import Literal, NamedNode, Quad, RdfFormat, Store, parse, serialize

from mm2nn.common.errors import InputError
from mm2nn.common.files import replace_file
from mm2nn.knowledge.capabilities import load_ontology
from mm2nn.knowledge.database import FORMAT_VERSION, BlobStore, Database, wrong_format_message
from mm2nn.knowledge.entries import Entry, decode_entry, owner_of, read_all_hashes, read_records
from mm2nn.knowledge.vocabulary import PREFIXES, model_iri, term

STAMP = Quad(NamedNode("urn:mm2nn:export"), term("mm:formatVersion"), Literal(FORMAT_VERSION))
FAULTS_SHOWN = 10


class TransferCounts(NamedTuple):
    """What an export or an import did."""

    models: int  # that were written, or that were new
    lacking: int  # their files that were missing or damaged
    files: Path  # the folder beside the Turtle file


def export_base(database: Database, blobs: BlobStore, path: Path) -> TransferCounts:
    """Writes the graph as sorted Turtle, and copies the models' files beside it."""

    def copied(store: Store) -> tuple[list[Quad], TransferCounts]:
        return list(store), TransferCounts(
            len(read_records(store)), _copy(store, blobs, _blobs_beside(path)), _blobs_beside(path).folder
        )

    quads, moved = database.read(copied)
    ordered = sorted(quads, key=lambda quad: (str(quad.subject), str(quad.predicate), str(quad.object)))
    replace_file(path, serialize([STAMP, *ordered], format=RdfFormat.TURTLE, prefixes=PREFIXES) or b"")
    return moved


def import_base(database: Database, blobs: BlobStore, path: Path) -> TransferCounts:
    """Checks a Turtle file against the SHACL shapes, and adds the models that are new, with their files."""
    try:
        quads = list(parse(path.read_bytes(), RdfFormat.TURTLE, rename_blank_nodes=True))
    except SyntaxError as error:
        raise InputError(f"{path} is no valid Turtle: {error.msg}") from None
    for quad in quads:
        if quad.predicate == STAMP.predicate and quad != STAMP:
            raise InputError(wrong_format_message(path, str(getattr(quad.object, "value", "?"))))
    given = Store()
    given.extend([*load_ontology(), *quads])
    if faults := validate_shapes(given):
        raise InputError(f"{path} does not fit the ontology:\n" + "\n".join(faults[:FAULTS_SHOWN]))
    models, lacking = {_check_record(path, *pair) for pair in read_records(given).items()}, 0

    def news(store: Store) -> list[Quad]:
        nonlocal lacking
        known, lacking = read_records(store).keys(), _copy(given, _blobs_beside(path), blobs)
        models.difference_update(known)
        return [quad for quad in quads if quad != STAMP and owner_of(quad.subject) not in known]

    database.write(news)
    return TransferCounts(len(models), lacking, _blobs_beside(path).folder)


def validate_shapes(graph: Store) -> list[str]:
    """Where a graph breaks the SHACL shapes."""
    from pyshacl import validate
    from rdflib import SH, Graph

    data = Graph().parse(data=serialize(graph, format=RdfFormat.N_TRIPLES), format="nt")
    shapes = Graph().parse(data=(files("mm2nn.metamodels") / "shapes.ttl").read_bytes(), format="turtle")
    report: Any = validate(data, shacl_graph=shapes)[1]
    return sorted(
        f"{report.value(found, SH.focusNode)}: {report.value(found, SH.resultMessage)}"
        for found in report.objects(None, SH.result)
    )


def _blobs_beside(path: Path) -> BlobStore:
    return BlobStore(path.with_name(f"{path.stem}.files"))


def _copy(store: Store, source: BlobStore, target: BlobStore) -> int:
    """Returns how many of the store's files the target still lacks."""
    hashes = read_all_hashes(store)
    for digest in hashes:
        if (content := source.get(digest)) is not None:
            target.put(content)
    return sum(target.get(digest) is None for digest in hashes)


def _check_record(path: Path, model: str, record: str) -> str:
    from pydantic import TypeAdapter

    try:
        TypeAdapter(Entry).validate_json(record, strict=True)
        if model_iri(decode_entry(record).id) == model:
            return model
    except (ValueError, TypeError):
        pass
    raise InputError(f"{path}: the mm:record of {model} is damaged")
