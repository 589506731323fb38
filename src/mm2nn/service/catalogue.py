"""The models of a folder, kept in step with its files; and changes to that folder, none of which loses a document."""

import logging
import re
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TypeAlias
from urllib.parse import quote

from starlette.exceptions import HTTPException

from mm2nn.common.errors import InputError, did_you_mean
from mm2nn.common.files import remove, replace_file, sync_folder
from mm2nn.common.folders import await_update
from mm2nn.results.folder import SUMMARY, parse_manifest
from mm2nn.results.sharing_format_1 import disclose_rows
from mm2nn.results.summary import BLANK, Summary
from mm2nn.service.messages import LARGEST_UPLOAD, MEGABYTE, MOST_ROWS
from mm2nn.service.results import scan_results
from mm2nn.service.served import AnsweredRows, ServedModel

KEPT = ".replaced"
DOCUMENT = "model.pmml"
NAME = re.compile(r"\w[\w .+-]*(?<![ .])")
LONGEST_NAME = 200  # bytes
GRACE_SECONDS = 2.0  # a file that is being replaced may be away for a moment
Stamp: TypeAlias = tuple[object, ...]

log = logging.getLogger(__name__)


def store_document(path: Path, document: bytes) -> None:
    """Writes a PMML file, after a backup of the one that it replaces."""
    if path.is_file():
        _back_up(path)
    replace_file(path, document)


def retire_document(path: Path) -> None:
    """Deletes a PMML file, after a backup."""
    if path.is_file():
        _back_up(path)
        remove(path)
        sync_folder(path.parent)


def _back_up(path: Path) -> None:
    document = path.read_bytes()
    copy = path.parent / KEPT / f"{path.stem}.{sha256(document).hexdigest()[:12]}.pmml"
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        sync_folder(path.parent)
        replace_file(copy, document)


class Catalogue:
    """The models that serve, by name. `models` and `faults` are replaced, never changed, so readers take no lock."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; name one that holds result folders or .pmml files")
        self.folder, self._as_typed = folder.resolve(), folder
        self.models: Mapping[str, ServedModel] = {}
        self.faults: Mapping[str, str] = {}  # why the file of that name is not the one that serves
        self.loads = Counter(loaded=0, failed=0)
        self.answered: AnsweredRows = deque(maxlen=MOST_ROWS)  # of all models, until the ledger stores them
        self._stamps: dict[str, Stamp] = {}
        self._absent_since: dict[str, float] = {}
        self._recordings = set[str]()  # the results that score them
        self._changing = Lock()

    def __getitem__(self, name: str) -> ServedModel:
        if served := self.models.get(name):
            return served
        if fault := self.faults.get(name):
            raise HTTPException(404, f'the model "{name}" could not be loaded: {fault}')
        if name in self._recordings:
            raise HTTPException(
                404, f'"{name}" scores whole recordings; send one to POST /results/{quote(name)}/scores'
            )
        raise HTTPException(404, f'there is no model "{name}"{did_you_mean(name[:LONGEST_NAME], self.models)}')

    def source(self, name: str) -> Path:
        """The folder of a model that is a result."""
        return self.folder if _is_result(self.folder) else self.folder / name

    def source_as_typed(self, name: str) -> Path:
        """Likewise, for a command that is run where the service was started."""
        return self._as_typed / self.source(name).relative_to(self.folder)

    def scan(self) -> None:
        self._recordings = {name for name, result in scan_results(self.folder).items() if result.reads_recordings}
        with self._changing:
            sources = self._sources()
            for name, source in sources.items():
                self._absent_since.pop(name, None)
                if (stamp := _stamp(source)) != self._stamps.get(name):
                    self._stamps[name] = stamp  # taken before reading, so that a change meanwhile shows next time
                    self._load(name, source)
            for name in self._stamps.keys() - sources.keys():
                if monotonic() - self._absent_since.setdefault(name, monotonic()) > GRACE_SECONDS:
                    self._withdraw(name)

    def upload(self, name: str, document: bytes) -> tuple[ServedModel, bool]:
        """The model, once it is on disk, and whether its name is new."""
        if not NAME.fullmatch(name) or len(name.encode()) > LONGEST_NAME:
            raise InputError(
                "an id has letters, digits and _, and between them may have spaces, dots, + and -; "
                f"it is at most {LONGEST_NAME} bytes long"
            )
        served = ServedModel(name, document, Summary(**BLANK), self.answered)
        with self._changing:
            path, is_new = self._own_file(name), name not in self.models
            if path.is_symlink():
                raise HTTPException(409, f"{path.name} is a link to another file; upload under another id")
            store_document(path, document)
            self._stamps[name] = _stamp(path)
            self._publish(served)
        return served, is_new

    def delete(self, name: str) -> None:
        with self._changing:
            if name not in self.faults:
                name = self[name].name
            retire_document(self._own_file(name))
            self._withdraw(name)

    def _sources(self) -> dict[str, Path]:
        """A result folder goes before a file of its name."""
        if _is_result(self.folder):
            return {self.folder.name: self.folder}
        documents, results = {}, {}
        for path in sorted(self.folder.iterdir()) if self.folder.is_dir() else ():
            with suppress(OSError):  # such as a folder that is somebody else's
                if path.name.startswith(".") or not path.name.isprintable():
                    continue
                if _is_result(path):
                    results[path.name] = path
                elif path.suffix.lower() == ".pmml" and path.is_file():
                    documents[path.stem] = path
        return documents | results

    def _own_file(self, name: str) -> Path:
        path = self._sources().get(name, self.folder / f"{name}.pmml")
        if path.is_dir() or _is_result(self.folder):
            raise HTTPException(409, "a result folder is changed only by `mm2nn build`; upload under another id")
        return path

    def _load(self, name: str, source: Path) -> None:
        document, summary = _parts(source)
        try:
            if not document.resolve().is_relative_to(self.folder):
                raise InputError("it is a link to a place outside the served folder")
            await_update(source, SUMMARY)
            if document.stat().st_size > LARGEST_UPLOAD:
                raise InputError(f"it is over the limit of {LARGEST_UPLOAD // MEGABYTE} MB")
            content, manifest = document.read_bytes(), source.is_dir() and parse_manifest(summary.read_bytes(), name)
            if manifest is None:
                raise InputError(f"its {SUMMARY} is damaged; build it again")
            facts = Summary.parse(manifest, name) if manifest else Summary(**BLANK)
            self._publish(ServedModel(name, content, facts, self.answered, source if manifest else None))
        except Exception as error:  # whatever is wrong with one model, the others must serve
            if isinstance(error, FileNotFoundError):
                self._stamps[name] = ()
            self.faults = {**self.faults, name: getattr(error, "strerror", None) or str(error)}
            self.loads["failed"] += 1
            log.warning("%s: not loaded%s: %s", name, "; the old model goes on serving" * (name in self.models), error)

    def _publish(self, served: ServedModel) -> None:
        self.models = {**self.models, served.name: served}
        self.faults = {name: fault for name, fault in self.faults.items() if name != served.name}
        self.loads["loaded"] += 1
        log.info("%s: loaded version %s", served.name, served.version)
        if caveat := disclose_rows(served.summary):
            log.warning("%s: %s", served.name, caveat)

    def _withdraw(self, gone: str) -> None:
        self.models = {name: served for name, served in self.models.items() if name != gone}
        self.faults = {name: fault for name, fault in self.faults.items() if name != gone}
        self._stamps.pop(gone, None)
        self._absent_since.pop(gone, None)
        log.info("%s: withdrawn", gone)


def _is_result(path: Path) -> bool:
    return (path / DOCUMENT).is_file() and (path / SUMMARY).is_file()


def _parts(source: Path) -> tuple[Path, Path]:
    return source / DOCUMENT if source.is_dir() else source, source / SUMMARY


def _stamp(source: Path) -> Stamp:
    def of(path: Path) -> object:
        try:
            found = path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    return tuple(map(of, _parts(source)))
