"""The knowledge base: a graph, and the files of the results in it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pyoxigraph import NamedNode, Quad, Store

from mm2nn.common.errors import InputError
from mm2nn.data.frames import Data
from mm2nn.knowledge import sparql as queries
from mm2nn.knowledge.context import context_of_result, read_contexts, stored_context
from mm2nn.knowledge.database import BlobStore, Database
from mm2nn.knowledge.entries import Entry, read_all_hashes, read_entries, read_entry, read_file_hashes, walk_parts
from mm2nn.knowledge.exchange import TransferCounts, export_base, import_base
from mm2nn.knowledge.graph import result_to_rdf
from mm2nn.knowledge.ranking import Advice, suggest
from mm2nn.knowledge.vocabulary import PREFIXES, id_of, model_iri
from mm2nn.results import store as results
from mm2nn.results import versions
from mm2nn.results.folder import CHECKPOINT, SUMMARY, Manifest, parse_manifest, read_manifest, require_manifest
from mm2nn.results.summary import Summary

if TYPE_CHECKING:
    from mm2nn.building.command import Built


class KnowledgeBase:
    """`path` is a folder: by default that in MM2NN_KB, else .mm2nn/kb in the user's home.

    Where a method takes a model's id, the start of it will do, and so will the model's name or IRI.
    """

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path or os.environ.get("MM2NN_KB") or "~/.mm2nn/kb").expanduser()
        self.database, self.blobs = Database(self.path), BlobStore(self.path / "files")

    def __repr__(self) -> str:
        return f"KnowledgeBase({str(self.path)!r})"

    def add(self, folder: Path | str, parent: str | None = None) -> Entry:
        """Records a result, once. The versions from which `learn` made it are recorded too, as its lineage."""
        folder = Path(folder)
        manifest = require_manifest(folder)
        summary, contents = Summary.parse(manifest, folder), _read_files(folder, manifest)
        parent = self.entry(parent).id if parent else self._parent(folder, summary)
        added = datetime.now(UTC).isoformat(timespec="seconds")
        context, statement = context_of_result(folder, summary), stored_context(summary).statement
        scores, can_learn_on = summary.headline_scores, CHECKPOINT in summary.files
        entry = Entry(id_of(summary), summary.name, context, statement, scores, parent, added, can_learn_on)

        def news(store: Store) -> list[Quad]:
            files = {name: self.blobs.put(content) for name, content in contents.items()}
            return [] if read_entry(store, entry.id) else list(result_to_rdf(entry, summary, files))

        self.database.write(news)
        return self.entry(entry.id)

    def remove(self, *ids: str) -> list[Entry]:
        """Forgets models, all or none, and deletes the files that no other has. Their machines stay."""
        doomed = {entry.id: entry for entry in map(self.entry, ids)}

        def subjects(store: Store) -> Iterator[NamedNode]:
            for heir in read_entries(store):
                if heir.parent in doomed and heir.id not in doomed:
                    raise InputError(f"{heir.id} was learned from {heir.parent}; remove both, or neither")
            for id in doomed:
                yield from walk_parts(store, NamedNode(model_iri(id)))

        if doomed:
            self.database.delete(subjects, then=lambda store: self.blobs.keep_only(read_all_hashes(store)))
        return list(doomed.values())

    def entries(self) -> list[Entry]:
        """Oldest first."""
        found = self.database.read(read_entries)
        return sorted(found, key=lambda entry: (entry.added, entry.id))

    def entry(self, id: str) -> Entry:
        id = id.removeprefix(PREFIXES["model"]).removeprefix("model:")
        if exact := self.database.read(partial(read_entry, id=id)):
            return exact
        fitting = [one for one in self.entries() if one.name == id or (id and one.id.startswith(id))]
        if not fitting:
            raise InputError(f'{self.path} has no model "{id}"; `mm2nn kb list` shows what it has')
        if len(fitting) > 1:
            raise InputError(f'"{id}" fits {len(fitting):,} models; give an id, such as {fitting[-1].id}, the newest')
        return fitting[0]

    def find(self, folder: Path | str) -> Entry | None:
        return self.database.read(partial(read_entry, id=id_of(Summary.read(Path(folder)))))

    def files(self, id: str) -> dict[str, str]:
        """The hash of each file of a model, by name."""
        return self.database.read(partial(read_file_hashes, id=self.entry(id).id))

    def restore(self, id: str, folder: Path | str) -> None:
        """Writes a stored result as a result folder."""
        contents = {}
        for name, digest in self.files(id).items():
            if Path(name).name != name or (content := self.blobs.get(digest)) is None:
                raise InputError(f"{name} of model {id} is missing or damaged in {self.path}; add the result again")
            contents[name] = content
        if not (manifest := parse_manifest(contents.pop(SUMMARY, b""), id)):
            raise InputError(f"{SUMMARY} of model {id} is missing or damaged in {self.path}; add the result again")
        results.claim(Path(folder))
        results.write(Path(folder), manifest.stored, contents)

    def pipeline(self, id: str) -> str:
        """The model file that made a stored model: its text, or its XMI if it was given so."""
        from mm2nn.knowledge.pipelines import read_pipeline

        with self.restored(id) as folder:
            archive = read_pipeline(folder, id)
        return archive.text or archive.xmi

    def run(self, id: str, output: Path | str, data: Data | None = None, seed: int | None = None) -> "Built":
        """Runs a stored model's pipeline again, into its folder under `output`. By default, with its rows and seed."""
        from mm2nn.knowledge.pipelines import run_pipeline

        with self.restored(id) as folder:
            return run_pipeline(folder, id, Path(output), data, seed)

    @contextmanager
    def restored(self, id: str) -> Iterator[Path]:
        """A stored result as a folder that lasts for a while."""
        with TemporaryDirectory() as scratch:
            self.restore(id, folder := Path(scratch, "result"))
            yield folder

    def suggest(self, model: Path | str, data: Data | None = None) -> dict[str, Advice]:
        """Ranks the stored models for each statement of a model file, by its result folder."""
        wanted, entries = read_contexts(model, data), self.entries()
        return {folder: suggest(context, entries) for folder, context in wanted.items()}

    def query(self, sparql: str, seconds: float = queries.SECONDS) -> queries.QueryRows:
        """The rows of a SPARQL query, with each value as text."""
        return queries.run_query(self.path, sparql, seconds)

    def describe(self, iri: str) -> dict[str, list[str]]:
        """The values of each property of a thing or a concept. Empty if the base does not know it."""
        prefix, _, name = iri.partition(":")
        try:
            subject = NamedNode(PREFIXES[prefix] + name if prefix in PREFIXES else iri)
        except ValueError as error:
            raise InputError(f'"{iri}" is no IRI: {error}') from None
        facts: dict[str, list[str]] = {}
        for quad in self.database.read(lambda store: list(store.quads_for_pattern(subject, None, None))):
            facts.setdefault(quad.predicate.value, []).append(str(getattr(quad.object, "value", quad.object)))
        return facts

    def export_to(self, path: Path | str) -> TransferCounts:
        """Writes the whole base as Turtle, and the models' files to a folder beside that."""
        return export_base(self.database, self.blobs, Path(path))

    def import_from(self, path: Path | str) -> TransferCounts:
        """Adds all of such a file or, if it does not fit the ontology, nothing."""
        return import_base(self.database, self.blobs, Path(path))

    def _parent(self, folder: Path, summary: Summary) -> str | None:
        if summary.learning.parent:
            earlier = versions.version_folder(versions.home_of(folder, summary), summary.learning.parent)
            is_kept = read_manifest(earlier) and 0 < Summary.read(earlier).version < summary.version
            return self.add(earlier).id if is_kept else None
        reuse = summary.reuse
        known = self.database.read(partial(read_entry, id=reuse.model)) if reuse and reuse.kept == "reused" else None
        return known.id if known else None


def _read_files(folder: Path, manifest: Manifest) -> dict[str, bytes]:
    contents = {}
    for name, digest in manifest.files.items():
        path = folder / name
        if Path(name).name != name or not path.is_file() or sha256(content := path.read_bytes()).hexdigest() != digest:
            raise InputError(f"{path} is missing or was changed since the build; build it again")
        contents[name] = content
    return {**contents, SUMMARY: json.dumps(manifest.stored).encode()}
