"""`mm2nn.score`: what the command writes, for any result, as one DataFrame."""

from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from mm2nn.analyses.registry import analyses, check_options
from mm2nn.common.errors import InputError
from mm2nn.data.frames import Data, Frame, path_of
from mm2nn.data.rows import blank_missing_cells
from mm2nn.data.sources import FileOptions
from mm2nn.data.times import side_by_side, verbatim
from mm2nn.results.folder import kind_of
from mm2nn.scoring.chunks import Table, beside_frame, is_regrouped
from mm2nn.scoring.loading import load
from mm2nn.scoring.sampler import Sampler, Tally
from mm2nn.scoring.score_recordings import score_units
from mm2nn.scoring.watcher import open_watcher


def score(
    result: Path | str,
    data: Data,
    *,
    sheet: str | None = None,
    database: str | None = None,
    rate: float | None = None,
    lab: Data | None = None,
    explain: bool | str = False,
    **options: Unpack[FileOptions],
) -> pd.DataFrame:
    """A row for each row, sample, cycle, batch, window or finding. `result` may be a .pmml or .pfa file too.

    Where each row of a DataFrame is scored, the outputs stand beside its columns, under its index.
    """
    result = Path(result)
    analysis = analyses().get(kind := kind_of(result))
    if refusal := check_options(kind, rate=rate, **({"lab": lab, "explain": explain or None} if analysis else {})):
        raise InputError(refusal)
    if analysis and analysis.scores == "recordings":
        source = path_of(data)
        units = pd.concat(score_units(result, source, sheet, database, rate=rate, **options), ignore_index=True)
        return _by_row(result, source, units) if isinstance(source, Frame) and analysis.row_name == "sample" else units
    model = load(result)
    if isinstance(data, pd.DataFrame):
        return model.score(data, lab=lab, explain=explain, **options)
    return pd.concat(model.score(data, sheet, database, lab, explain=explain, **options))


def _by_row(result: Path, frame: Frame, samples: pd.DataFrame) -> pd.DataFrame:
    """A row whose time can't be read is no sample, and gets gaps."""
    recipe, rows = open_watcher(result).recipe, np.arange(len(frame.table))
    if is_regrouped(frame.table, Sampler(recipe, Tally()).fields, recipe.reading):
        return samples
    if len(samples) < len(rows) and recipe.time:
        fields = list(map(verbatim, recipe.time.columns))
        blocks = [typed for *_, typed in Table(fields, frame, recipe.reading, None, None).blocks(fields)]
        cells = [blank_missing_cells([typed.texts[one.name] for typed in blocks], ()) for one in fields]
        times = side_by_side(*cells) if len(cells) > 1 else cells[0]
        rows = np.flatnonzero(times.to_pandas().isin(samples["timestamp"]))
    outputs = samples.drop(columns="timestamp").set_axis(rows).reindex(range(len(frame.table)))
    return beside_frame(frame.table, outputs)
