"""A model file as an MLflow Project."""

from importlib.metadata import version
from pathlib import Path

from mm2nn.common.errors import InputError
from mm2nn.common.files import replace_file
from mm2nn.language import queries, read_model
from mm2nn.reporting.rendering import render


def write_project(model: Path, output: Path | str | None) -> Path:
    """`export --to mlflow`: writes the project into an empty folder, and returns that."""
    if model.suffix.lower() != ".mfg" or output is None:
        raise InputError("a project is made from a model file, into a folder: export model.mfg --to mlflow -o DIR")
    root, folder = read_model(model, without_data=True).root, Path(output)
    sources = [queries.beside(model, block) for block in root.dataBlocks]
    if not root.analyses:
        raise InputError(f"{model} has nothing to build: it needs a statement such as `predict`")
    if len(sources) > 1 or any("database" in source.reading for source in sources):
        raise InputError("a project takes its data as one file, glob or pattern, so not SQL or several data blocks")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder; choose another -o")
    files = {
        "model.mfg": model.read_bytes(),
        "python_env.yaml": render("mlflow_environment.txt", version=version("mm2nn")).encode(),
        "MLproject": render("mlflow_project.txt", name=root.name or model.stem).encode(),
    }
    for name, content in files.items():
        replace_file(folder / name, content)
    return folder
