"""A trained model, ready to score frames, records and files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pandas as pd

from mm2nn.common.errors import InputError, similar_path
from mm2nn.ir.columns import to_frame
from mm2nn.ir.predictor import Predictor
from mm2nn.results.folder import read_manifest, require_manifest
from mm2nn.scoring.chunks import score_chunks
from mm2nn.scoring.inputs import Inputs, outputs
from mm2nn.scoring.records import Records

READERS = {".pmml": "mm2nn.formats.pmml", ".xml": "mm2nn.formats.pmml", ".pfa": "mm2nn.formats.pfa"}


@dataclass(frozen=True, eq=False)
class Model:
    """Safe to share between threads."""

    predictor: Predictor

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The outputs for each row of a frame that has the data's own column names."""
        columns, refusals = self._inputs.of_frame(frame)
        return to_frame(outputs(self.predictor, columns, len(frame), refusals), frame.index)

    def predict_row(self, row: Mapping[str, object]) -> dict[str, object]:
        """As `predict`, from a record under the data's own column names to plain values, with None for a gap."""
        return self._records.one(row)

    def predict_rows(self, rows: Sequence[Mapping[str, object]]) -> list[dict[str, object]]:
        return self._records.many(rows)

    def score(self, data: Path | str, sheet: str | None = None, database: str | None = None) -> Iterator[pd.DataFrame]:
        """Chunks, at least one, of the data's columns as written and then the outputs.

        `data` is a file, a glob or a pattern; or SQL, if `database` names the environment variable with the URL.
        The rows of a glob or pattern start with their `file`. A column with an output's name gets `input_` before it.
        """
        return score_chunks(self.predictor, data, sheet, database)

    def __getstate__(self) -> dict[str, object]:
        return {"predictor": self.predictor}

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self.predictor)

    @cached_property
    def _records(self) -> Records:
        return Records(self._inputs)


def load(path: Path | str) -> Model:
    """The model in a .pmml or .pfa file, or in a result folder."""
    path = Path(path)
    if path.is_dir():
        read_manifest(path)  # refuses a newer format
        if not (path / "model.pmml").is_file():
            kind = require_manifest(path).kind
            raise InputError(f"{path} is a result of `{kind}` and holds no model.pmml; name a result of `predict`")
        path /= "model.pmml"
    if not path.is_file():
        raise InputError(f"there is no file or folder {path}{similar_path(path)}")
    if path.suffix.lower() == ".mfg":
        raise InputError(f"{path} is not trained yet; `mm2nn build` makes result folders of it, so name one of those")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is not a .pmml file, a .pfa file or a result folder, such as out/energy")
    return Model(import_module(READERS[path.suffix.lower()]).read(path))
