"""`package`: from the result folder to the written one, in which only an earlier package's files are replaced."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from mm2nn.common.errors import InputError
from mm2nn.common.files import digest_of
from mm2nn.common.folders import await_update, updating
from mm2nn.feedback.location import hand_on
from mm2nn.ir.predictor import Metric
from mm2nn.knowledge.base import KnowledgeBase
from mm2nn.knowledge.vocabulary import model_iri
from mm2nn.pipeline.continual.checkpoint import Checkpoint
from mm2nn.results.folder import CHECKPOINT, SUMMARY
from mm2nn.results.sharing import model_files, read_shared, shared_files
from mm2nn.results.sharing_format_1 import disclose_rows
from mm2nn.results.summary import Summary
from mm2nn.scoring import load
from mm2nn.scoring.watcher import open_watcher
from mm2nn.shipping import container
from mm2nn.shipping.aas import ShellSubject, render_aasx
from mm2nn.shipping.container import slim_result

MANIFEST, FORMAT = "manifest.json", "mm2nn package 1"
SHELL = "shell.aasx"
ARCHIVE = "model.zip"


def claim(folder: Path) -> dict[str, str]:
    """Refuses a folder that is somebody else's. Returns the digests of what an earlier package wrote there."""
    await_update(folder, MANIFEST)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return {}
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            return dict(manifest["files"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{folder} exists and is not a package of mm2nn; choose another -o")


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes a package's files with their manifest, all or none."""
    digests = {name: sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"format": FORMAT, "files": digests}, indent=2).encode()
    with updating(folder, MANIFEST) as update:
        update.earlier = claim(folder)
        _refuse_to_undo_changes(folder, update.earlier, files)
        for name, content in {**files, MANIFEST: manifest}.items():
            (update.staged / name).parent.mkdir(parents=True, exist_ok=True)
            (update.staged / name).write_bytes(content)


def _refuse_to_undo_changes(folder: Path, earlier: Mapping[str, str], coming: Collection[str]) -> None:
    """Refuses if one of our files was edited, or if the new package would take the place of one of the user's."""
    taken = {*earlier, *coming, *(parent.as_posix() for name in coming for parent in Path(name).parents[:-1])}
    for name in sorted(taken):
        if (path := folder / name).is_symlink() or (path.is_file() and digest_of(path) != earlier.get(name)):
            raise InputError(f"{path} holds changes of yours; move it away, or choose another -o")


@dataclass(frozen=True)
class Package:
    """A package that was written."""

    folder: Path
    iri: str  # of the model, in the knowledge base
    caveat: str = ""  # what the model holds of its training rows, if its build did not say so

    @property
    def account(self) -> str:
        return (
            f"Shell: {self.folder / SHELL}\nThe knowledge base knows the model as {self.iri}.\n"
            f"To run it, set MM2NN_TOKEN to a long secret, and in {self.folder}: docker compose up --build\n"
            f"{self.caveat}"
        ).rstrip()


def package(folder: Path | str, output: Path | str | None = None) -> Package:
    """Also adds the result to the knowledge base, if it is not there, so that the shell's ids resolve."""
    folder = Path(folder)
    summary = Summary.read(folder)
    name = folder.resolve().name
    if summary.analysis.scores == "nothing":
        raise InputError(f"{folder} is a result of `{summary.kind}`, which has no model to score with")
    output = (
        Path(output) if output else (folder if folder.name == name else folder.resolve()).with_name(f"{name}.package")
    )
    if output.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{output} lies in the result folder; choose another -o")
    formerly = [output / Path(one).parent for one in claim(output) if Path(one).match(f"models/*/{SUMMARY}")]

    model = slim_result(folder, summary)
    fields = open_watcher(folder).recipe.variables.fields
    inputs = [field.column for field in fields if field.name != summary.metric]
    model_file, content = _as_one_file(folder, summary, model)
    base = KnowledgeBase()
    entry = base.find(folder) or base.add(folder)

    files = container.build_context(name, summary, model)
    subject = ShellSubject(entry, summary, model_file, inputs, _outputs(folder, summary), _rows(folder, summary))
    files[SHELL] = render_aasx(subject, {model_file: content, container.REQUIREMENTS: files[container.REQUIREMENTS]})
    write(output, files)
    for former in formerly:
        hand_on(former, output / "models" / name)
    return Package(output, model_iri(entry.id), disclose_rows(summary))


def _as_one_file(folder: Path, summary: Summary, model: Mapping[str, bytes]) -> tuple[str, bytes]:
    """A shell has one place for the model. A PMML document may be all of it; else it is the slim result, zipped."""
    main, *others = model_files(summary)
    if main.endswith(".pmml") and not others:
        return main, model[main]
    exports = {name for name, _ in summary.analysis.only_exports}.intersection(shared_files(summary))
    files = {name: read_shared(folder, summary, name) for name in exports} | dict(model)
    with ZipFile(packed := BytesIO(), "w") as archive:
        for name in sorted(files):
            archive.writestr(ZipInfo(name), files[name], ZIP_DEFLATED)
    return ARCHIVE, packed.getvalue()


def _outputs(folder: Path, summary: Summary) -> tuple[str, ...]:
    """The columns of `score` that hold the model's answer."""
    if (analysis := summary.analysis).scores == "rows":
        return load(folder).predictor.outputs
    predicted = (Metric(one.name, one.name).predicted for one in summary.targets)
    chances = Metric(summary.metric, summary.metric, levels=tuple(summary.levels)).probabilities
    return (*predicted, *chances, *analysis.answer_columns, *analysis.alarm_columns)


def _rows(folder: Path, summary: Summary) -> int | None:
    """Of all its lots of data. The summary of a network that has learned on counts only the last."""
    if not summary.learning.tasks:
        return summary.rows
    return sum(len(one.prints) for one in Checkpoint.read((folder / CHECKPOINT).read_bytes()).experiences)
