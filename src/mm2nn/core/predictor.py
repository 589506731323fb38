"""The one trained form: learners return it, exports print it and readers load it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from mm2nn.core.columns import from_table, to_table
from mm2nn.core.program import Program

STATUS = "status"
OK = "ok"
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Metric:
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
    def probabilities(self) -> tuple[str, ...]:
        return tuple(f"probability_{level}" for level in self.levels)


@dataclass(frozen=True)
class Predictor:
    """Outputs name steps of the program: the prediction, further outputs, and last the status.

    In a declined row every output but the status is a gap.
    """

    metric: Metric
    program: Program
    outputs: tuple[str, ...]
    reading: Mapping[str, str] = field(default_factory=dict)  # settings for reading new data

    def evaluate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Outputs for a typed table that has a column for each field's name."""
        table = table[[field.name for field in self.program.fields]]
        parts = [self._outputs(table.iloc[at : at + ROWS_AT_ONCE]) for at in range(0, len(table) or 1, ROWS_AT_ONCE)]
        return pd.concat(parts)

    def _outputs(self, table: pd.DataFrame) -> pd.DataFrame:
        columns = self.program.run(from_table(table), len(table))
        outputs = to_table({name: columns[name] for name in self.outputs}, table.index)
        return outputs.astype(dict.fromkeys(outputs.select_dtypes("category"), object))
