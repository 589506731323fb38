"""A model file as an MLflow Project."""

import json
from importlib.metadata import distribution
from pathlib import Path

from mm2nn.common.errors import InputError
from mm2nn.common.files import replace_file
from mm2nn.language import queries, read_model
from mm2nn.reporting.rendering import render
from mm2nn.shipping.container import PYTHON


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
    for statement in root.analyses:
        if (events := getattr(statement, "events", None)) and not Path(events.replace("\\", "/")).is_absolute():
            raise InputError(f'a project holds no data, so it would not find "{events}"; write its absolute path')
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder; choose another -o")
    files = {
        "model.mfg": model.read_bytes(),
        "python_env.yaml": render("mlflow_environment.txt", python=PYTHON, requirement=_requirement()).encode(),
        "MLproject": render("mlflow_project.txt", name=root.name or model.stem).encode(),
    }
    for name, content in files.items():
        replace_file(folder / name, content)
    return folder


def _requirement() -> str:
    """This very mm2nn, from where pip got it. By its name alone, pip would take whatever an index calls so."""
    installed = distribution("mm2nn")
    if not (origin := json.loads(installed.read_text("direct_url.json") or "{}")):
        return f"mm2nn[all]=={installed.version}"
    vcs = origin.get("vcs_info")
    return "mm2nn[all] @ " + (f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else str(origin["url"]))
