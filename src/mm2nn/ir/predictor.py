"""The one trained form: learners return it, exports print it and readers load it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mm2nn.ir import batch_evaluator
from mm2nn.ir.columns import Array, Column, from_series, part_of, to_array, to_frame
from mm2nn.ir.packed_estimators import pack_estimators
from mm2nn.ir.program import Memory, Program

STATUS = "status"
OK = "ok"
SPECTRA = "spectra"  # the reading setting that lists, as JSON, the fields of each input that has many
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Metric:
    """The target of a model, and the names of the outputs that predict it."""

    name: str
    column: str  # its name, if it is derived
    unit: str = ""
    levels: tuple[str, ...] = ()  # of a category metric

    @property
    def predicted(self) -> str:
        return f"predicted_{self.name}"

    @property
    def bounds(self) -> tuple[str, str]:
        return f"lower_{self.name}", f"upper_{self.name}"

    @property
    def in_spec(self) -> str:
        return f"in_spec_{self.name}"

    @property
    def probabilities(self) -> tuple[str, ...]:
        return tuple(f"probability_{level}" for level in self.levels)

    def called(self, level: str) -> str:
        """A level in a sentence. One that is no word, such as 1, says nothing by itself."""
        return level if level[:2].isalpha() and len(level) > 1 else f"{self.name} = {level}"


@dataclass(frozen=True)
class Predictor:
    """A trained model. Outputs name steps of the program: the prediction, further outputs, and last the status.

    In a declined row every output but the status is a gap.
    """

    metric: Metric
    program: Program
    outputs: tuple[str, ...]
    reading: Mapping[str, str] = field(default_factory=dict)  # settings for reading new data
    parts: tuple["Predictor", Program] | None = None  # its stateless core and its history; see `ir/history.py`

    @cached_property
    def plan(self) -> Program:
        return pack_estimators(self.program)

    @property
    def core(self) -> "Predictor":
        """Itself; or if it has a history, the part that takes the history terms as inputs."""
        return self.parts[0] if self.parts else self

    def __getstate__(self) -> dict[str, object]:
        """A worker process is sent no plan, and makes its own."""
        return {name: value for name, value in vars(self).items() if name != "plan"}

    def evaluate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Outputs for a typed table that has a column for each field's name."""
        fields = {field.name: from_series(table[field.name]) for field in self.program.fields}
        return to_frame(self.run(fields, len(table)), table.index)

    def run(self, fields: Mapping[str, Column], rows: int, memory: Memory | None = None) -> dict[str, Array]:
        """A new array for each output: of numbers, or of texts as objects. NaN is a gap in both."""
        outputs, memory = dict[str, Array](), {} if memory is None else memory
        for start in range(0, rows or 1, ROWS_AT_ONCE):
            part = slice(start, min(start + ROWS_AT_ONCE, rows))
            block = {name: part_of(column, part) for name, column in fields.items()}
            columns = batch_evaluator.run(self.plan, block, part.stop - start, memory)
            for name in self.outputs:
                values = to_array(columns[name])
                if not start:
                    outputs[name] = np.empty(rows, object if values.dtype == object else np.float64)
                outputs[name][part] = values
        return outputs
