"""The base on disk: files under the hash of their content, and the graph, at which processes take turns by a lock."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pyoxigraph import NamedNode, Quad, Store

from mm2nn.common.errors import InputError
from mm2nn.common.files import move, remove, replace_file
from mm2nn.knowledge.capabilities import infer_new, load_ontology

FORMAT_VERSION = 1
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class BlobStore:
    """A content-addressed folder: each file is named by its SHA-256."""

    folder: Path

    def put(self, content: bytes) -> str:
        """Whole or not at all. A damaged copy is replaced."""
        digest = sha256(content).hexdigest()
        if self.get(digest) is None:
            replace_file(self.folder / digest, content)
        return digest

    def get(self, digest: str) -> bytes | None:
        """None if it is missing or damaged."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError(f'"{digest[:80]}" is no SHA-256 hash')
        path = self.folder / digest
        return content if path.is_file() and sha256(content := path.read_bytes()).hexdigest() == digest else None

    def keep_only(self, digests: Set[str]) -> None:
        for path in self.folder.glob("*"):
            if path.name not in digests and re.match(r"[0-9a-f]{64}$|\..*\.writing$", path.name):
                remove(path)


@dataclass(frozen=True)
class Database:
    """The RDF graph on disk, for one process at a time."""

    folder: Path

    def read(self, question: Callable[[Store], Answer]) -> Answer:
        """A base that does not exist yet holds only the ontology, and reading does not make it."""
        if not self._exists():
            empty = Store()
            empty.extend(load_ontology())
            return question(empty)
        with self._turn() as graph:
            return question(Store.read_only(graph))

    def write(self, news: Callable[[Store], Iterable[Quad]]) -> None:
        """Adds, in one transaction, what `news` gives once it has seen the base, and what follows from that."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._turn() as graph:
            if not self._exists():
                self._create()
            if quads := list(news(Store.read_only(graph))):
                _extend(graph, quads)

    def delete(self, subjects: Callable[[Store], Iterable[NamedNode]], then: Callable[[Store], None]) -> None:
        """Removes all that is said of the subjects, in one transaction. No other command comes before `then`."""
        with self._turn() as graph:
            chosen = " ".join(map(str, subjects(Store.read_only(graph))))
            _update(graph, f"DELETE {{ ?s ?p ?o }} WHERE {{ VALUES ?s {{ {chosen} }} ?s ?p ?o }}")
            then(Store.read_only(graph))

    @contextmanager
    def _turn(self) -> Iterator[str]:
        try:
            with FileLock(self.folder / "lock"):
                yield str(self.folder / "graph")
        except (OSError, RuntimeError) as error:  # the latter is Oxigraph's word for damage
            if not Path(getattr(error, "filename", None) or self.folder).is_relative_to(self.folder):
                raise
            cause = getattr(error, "strerror", None) or str(error).rpartition(": ")[2]
            raise InputError(f"can't use the knowledge base {self.folder}: {cause}") from None

    def _exists(self) -> bool:
        stamp = self.folder / "format"
        if stamp.is_file() and (found := stamp.read_bytes().strip()) != b"%d" % FORMAT_VERSION:
            raise InputError(wrong_format_message(self.folder, found[:20].decode(errors="replace")))
        return (self.folder / "graph").exists()

    def _create(self) -> None:
        replace_file(self.folder / "format", b"%d\n" % FORMAT_VERSION)
        shutil.rmtree(staged := self.folder / ".graph.writing", ignore_errors=True)
        _extend(str(staged), list(load_ontology()))
        move(staged, self.folder / "graph")


def wrong_format_message(path: Path, found: str) -> str:
    """Says that a base or an export is of another release."""
    return f"{path} has format {found}, and this mm2nn reads format {FORMAT_VERSION}; use the mm2nn that wrote it"


def _extend(graph: str, quads: list[Quad]) -> None:
    store = Store(graph)
    store.extend([*quads, *infer_new(store, quads)])
    store.flush()


def _update(graph: str, sparql: str) -> None:
    store = Store(graph)
    store.update(sparql)
    store.flush()
