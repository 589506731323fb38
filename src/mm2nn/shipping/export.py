"""`export`: a built model as a file for another runtime."""

import json
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path

from mm2nn.common.errors import InputError, did_you_mean, require_extra
from mm2nn.common.files import replace_file
from mm2nn.generators.portable.listing import Listing
from mm2nn.ir.predictor import Predictor
from mm2nn.results import store
from mm2nn.results.folder import PROFILE, SUMMARY, files_of, read_manifest, require_manifest
from mm2nn.results.summary import Summary, TrainingInput
from mm2nn.scoring import load
from mm2nn.scoring.log_schema import LogSchema

SUFFIXES = {to: Path(name).suffix for to, name in store.EXPORTS.items()}
WITH_STATE = ("c", "st", "python")  # the others take a soft sensor's terms as inputs


def check_form(to: str, known: Collection[str]) -> None:
    """Raises InputError for another one."""
    if to.lower() not in known:
        raise InputError(f'"{to}" is none of {", ".join(known)}{did_you_mean(to, known)}')


def export(folder: Path | str, to: str, output: Path | str | None = None) -> Path:
    """Writes the model of a result folder as onnx, c, st, xlsx or python, and returns the file.

    That is `output`, or else a file in the folder, which the next build of the folder removes. One that you name stays.
    To mlflow, `folder` is a model file, and `output` the folder of the MLflow Project.
    To owl, `folder` is a model file too, and the ontology goes to `output` or else beside it.
    """
    folder, to = Path(folder), to.lower()
    if to == "mlflow":
        from mm2nn.shipping.mlflow_project import write_project

        return write_project(folder, output)
    if to == "owl":
        from mm2nn.knowledge.owl import write_owl

        return write_owl(folder, output)
    check_form(to, [*SUFFIXES, "mlflow", "owl"])
    source = folder / "model.pmml" if folder.is_dir() else folder
    summary = Summary.read(source.parent) if read_manifest(source.parent) else None
    for name, whose in summary.analysis.only_exports if summary else ():
        if name in files_of(folder):
            raise InputError(f"{whose} has one export, and the build wrote it: {folder / name}")
    if to == "onnx":
        require_extra("onnx", "exporting to ONNX", "onnx")
    render = import_module(f"mm2nn.generators.portable.{to}").render
    read = source.read_bytes() if source.is_file() else b""
    predictor = load(folder).predictor
    if to not in WITH_STATE and LogSchema.of(predictor):
        if not predictor.parts:
            raise InputError(f"{folder} holds a soft sensor with its history; export its result folder to {to}")
        predictor = predictor.core
    if output is None and not summary:
        if (source.parent / SUMMARY).is_file():
            require_manifest(source.parent)  # says that it is damaged
        raise InputError(f"{folder} is not in a result folder of mm2nn; say with -o where to write")
    path = source.parent if output is None else Path(output)
    if path.is_dir() or str(output).endswith(("/", "\\")):
        path /= f"model{SUFFIXES[to]}"
    built = source.name, SUMMARY, *files_of(source.parent)
    if path.resolve() in {(source.parent / name).resolve() for name in built}:
        raise InputError(f"{path} is part of the result; write the export to another file")
    seen = _training_inputs(summary, source.parent, predictor) if summary else None
    content = render(Listing(predictor, seen, sha256(read).hexdigest()))
    if summary and path.resolve() == (source.parent / f"model{SUFFIXES[to]}").resolve():
        store.add_export(path.resolve(), content, still_holds=lambda: source.read_bytes() == read)
    else:
        replace_file(path, content)
    return path


def _training_inputs(summary: Summary, folder: Path, predictor: Predictor) -> dict[str, TrainingInput]:
    """An export's example is the profiler's start, which is in no unusual combination.

    The profiler also has the columns that only formulas read, which the summary lacks.
    """
    seen = dict(summary.training_inputs)
    with suppress(OSError, ValueError, LookupError, TypeError):  # it serves only the example and comments
        sliders = {one["label"]: one for one in json.loads((folder / PROFILE).read_bytes())["inputs"]}
        for field in (field for field in predictor.program.fields if field.label in sliders):
            slider = sliders[field.label]
            own = seen.get(field.name) or TrainingInput(low=slider.get("low"), high=slider.get("high"))
            if field.kind == "number":
                seen[field.name] = TrainingInput(low=own.low, high=own.high, deciles=[slider["start"]])
            else:
                seen[field.name] = TrainingInput(levels=[slider["start"], *(own.levels or slider["levels"])])
    return seen
