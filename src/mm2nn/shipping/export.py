"""`export`: a built model as a file for another runtime."""

from hashlib import sha256
from importlib import import_module
from pathlib import Path

from mm2nn.analyses.registry import analyses
from mm2nn.common.errors import InputError, did_you_mean, require_extra
from mm2nn.common.files import replace_file
from mm2nn.generators.portable.listing import Listing
from mm2nn.results import store
from mm2nn.results.summary import SUMMARY, kind_of, summary_of
from mm2nn.scoring import load

SUFFIXES = {"onnx": ".onnx", "c": ".c", "st": ".st", "xlsx": ".xlsx", "python": ".py"}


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
    if to not in SUFFIXES:
        known = [*SUFFIXES, "mlflow", "owl"]
        raise InputError(f'"{to}" is none of {", ".join(known)}{did_you_mean(to, known)}')
    if "model.onnx" in summary_of(folder).get("files", ()):
        raise InputError(f"a convolutional network has one export, and the build wrote it: {folder / 'model.onnx'}")
    if (analysis := analyses().get(kind_of(folder))) and analysis.only_export:
        raise InputError(
            f"a result of `{analysis.kind}` has one export, and the build wrote it: {folder / analysis.only_export}"
        )
    if to == "onnx":
        require_extra("onnx", "exporting to ONNX", "onnx")
    render = import_module(f"mm2nn.generators.portable.{to}").render
    source = folder / "model.pmml" if folder.is_dir() else folder
    read = source.read_bytes() if source.is_file() else b""
    predictor, summary = load(folder).predictor, summary_of(source.parent)
    if output is None and not summary:
        raise InputError(f"{folder} is not in a result folder of mm2nn; say with -o where to write")
    path = source.parent if output is None else Path(output)
    if path.is_dir() or str(output).endswith(("/", "\\")):
        path /= f"model{SUFFIXES[to]}"
    built = source.name, SUMMARY, *summary.get("files", ())
    if path.resolve() in {(source.parent / name).resolve() for name in built}:
        raise InputError(f"{path} is part of the result; write the export to another file")
    content = render(Listing(predictor, summary.get("training_inputs"), sha256(read).hexdigest()))
    if summary and path.resolve() == (source.parent / f"model{SUFFIXES[to]}").resolve():
        store.add_export(path.resolve(), content, still_holds=lambda: source.read_bytes() == read)
    else:
        replace_file(path, content)
    return path
