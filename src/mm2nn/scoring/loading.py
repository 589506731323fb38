"""Loads a model from a file or a result folder."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from mm2nn.common.errors import InputError, similar_path
from mm2nn.ir.predictor import Predictor
from mm2nn.results.folder import read_manifest, require_manifest
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.scoring.model import Model
from mm2nn.scoring.soft_sensor import SoftSensor

READERS = {".pmml": "mm2nn.formats.pmml", ".xml": "mm2nn.formats.pmml", ".pfa": "mm2nn.formats.pfa"}


def model_of(predictor: Predictor) -> Model:
    """A `SoftSensor`, if the predictor has a history."""
    return SoftSensor(predictor, schema) if (schema := LogSchema.of(predictor)) else Model(predictor)


def load(path: Path | str) -> Model:
    """The model in a .pmml or .pfa file, or in a result folder."""
    path, origin = Path(path), None
    if path.is_dir():
        manifest = read_manifest(path)  # refuses a newer format
        origin = (path.absolute(), manifest.files) if manifest else None
        if not (path / "model.pmml").is_file():
            kind = require_manifest(path).kind
            raise InputError(
                f"{path} is a result of `{kind}` and holds no model.pmml; name a result of `predict`. "
                "`score` and `monitor` take the results that watch signals"
            )
        path /= "model.pmml"
    if not path.is_file():
        raise InputError(f"there is no file or folder {path}{similar_path(path)}")
    if path.suffix.lower() == ".mfg":
        raise InputError(f"{path} is not trained yet; `mm2nn build` makes result folders of it, so name one of those")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is not a .pmml file, a .pfa file or a result folder, such as out/energy")
    return replace(model_of(import_module(READERS[path.suffix.lower()]).read(path)), origin=origin)
