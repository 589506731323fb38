"""The language and the generators, as textX's own command finds them. It imports this file each time that it runs."""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from textx import GeneratorDesc, LanguageDesc

import mm2nn

LANGUAGE = "mm2nn"


def _metamodel() -> Any:
    from mm2nn.language.syntax import parser

    return parser()


def _generate(
    target: str, _: Any, model: Any, output_path: str | None, overwrite: bool, debug: bool, **more: str
) -> None:
    """Builds the model, and keeps one file for each prediction: beside the model, or in `output_path`."""
    from mm2nn.common.files import replace_file

    source = Path(model._tx_filename)
    try:
        with TemporaryDirectory() as scratch:
            folders = [built.folder for built in mm2nn.build(source, scratch, more.get("data"))]
            for pmml in (path for folder in folders for path in folder.glob("model.pmml")):
                made = (
                    pmml.with_suffix(f".{target}") if target in ("pmml", "pfa") else mm2nn.export(pmml.parent, target)
                )
                path = Path(output_path or source.parent, pmml.parent.name + made.suffix)
                if path.exists() and not overwrite:
                    print(f"{path} is left as it was; --overwrite replaces it")
                else:
                    replace_file(path, made.read_bytes())
                    print(path)
    except (mm2nn.InputError, OSError) as error:
        sys.exit(str(error))


def _generator(target: str, form: str) -> Any:
    return GeneratorDesc(
        LANGUAGE, target, f"Trains each prediction, and writes it as {form}", partial(_generate, target)
    )


language = LanguageDesc(LANGUAGE, "*.mfg", "Manufacturing processes, their data and what to predict", _metamodel)
pmml = _generator("pmml", "PMML")
pfa = _generator("pfa", "PFA")
onnx = _generator("onnx", "ONNX")
c = _generator("c", "C99")
st = _generator("st", "IEC 61131-3 Structured Text")
xlsx = _generator("xlsx", "a workbook")
python = _generator("python", "a Python script")
