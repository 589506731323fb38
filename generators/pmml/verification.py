"""Rows that let an engine prove that it computes what the trainer did."""

from typing import Any

import numpy as np
import pandas as pd

from mm2nn.generators.pmml.markup import element, leaf
from mm2nn.ir.predictor import Predictor

EXAMPLES = 8
PRECISION = 1e-7
NEGLIGIBLE = 1e-6  # of an output's largest value; nearer to zero, rounding outweighs a relative precision
NUDGES = (4e-15, -4e-15, 1e-14, -1e-14)  # relative; a little more than engines differ by


def examples_of(table: pd.DataFrame) -> pd.DataFrame:
    """Made-up rows, so that no real one leaves with the file: each column goes through its range on its own."""
    random, is_first = np.random.default_rng(0), np.arange(EXAMPLES) == 0

    def spread(known: Any) -> Any:
        shares = (random.permutation(EXAMPLES) + random.uniform(0.1, 0.9, EXAMPLES)) / EXAMPLES
        return known.min() + shares * (known.max() - known.min())

    def column(values: "pd.Series[Any]") -> Any:
        if values.dtype.kind == "f" and not (gaps := np.isnan(numbers := values.to_numpy())).all():
            return np.where(is_first & gaps.any(), np.nan, spread(numbers[~gaps]))
        known = values.dropna()
        if known.empty:
            made = values.iloc[[0] * EXAMPLES]
        elif values.dtype == "category":
            common = known.value_counts().loc[lambda counts: counts > 0].index[:EXAMPLES]
            made = pd.Series(random.permutation(np.resize(common, EXAMPLES)), dtype=values.dtype)
        else:
            made = pd.Series(spread(known))
        return made.reset_index(drop=True).mask(is_first & (len(known) < len(values)))

    return pd.DataFrame({name: column(values) for name, values in table.items()})


def stable_rows(predictor: Predictor, examples: pd.DataFrame) -> pd.DataFrame:
    """The rows whose results do not hang on rounding, as they may at a step or where large terms cancel."""
    examples = examples[[field.name for field in predictor.program.fields]]
    expected = predictor.evaluate(examples)
    numbers = list(examples.select_dtypes("float").columns)
    keep = ~np.isinf(np.hstack([examples[numbers], expected.select_dtypes("float")])).any(axis=1)
    for nudge in NUDGES:
        nudged = examples.copy()
        nudged[numbers] *= 1 + nudge * np.cos(np.arange(len(numbers)))  # unequal, or a ratio would not move
        for name, found in predictor.evaluate(nudged).items():
            wanted = expected[str(name)]
            if wanted.dtype.kind == "f":
                keep &= np.isclose(found, wanted, rtol=PRECISION / 10, atol=0, equal_nan=True)
            else:
                keep &= ((found == wanted) | (found.isna() & wanted.isna())).to_numpy()
    return examples.take(np.flatnonzero(keep))


def verification(inputs: pd.DataFrame, outputs: pd.DataFrame) -> str:
    """Both tables have the document's names. A gap is an empty cell in an input and no cell in an output."""
    if not len(outputs):
        return ""
    fields: list[str] = []
    rows: list[list[str]] = [[] for _ in range(len(outputs))]
    for table in (inputs, outputs):
        for name, values in table.items():
            tag = f"c{len(fields) + 1}"
            tolerance = {}
            if table is outputs and values.dtype.kind == "f":
                tolerance = {"precision": PRECISION, "zeroThreshold": NEGLIGIBLE * float(values.abs().fillna(0).max())}
            fields.append(element("VerificationField", field=str(name), column=tag, **tolerance))
            for row, value in zip(rows, values.tolist(), strict=True):
                if not pd.isna(value):
                    row.append(leaf(tag, value))
                elif table is inputs:
                    row.append(element(tag))
    return element(
        "ModelVerification",
        element("VerificationFields", *fields),
        element("InlineTable", *(f"<row>{''.join(row)}</row>" for row in rows)),
        recordCount=len(rows),
        fieldCount=len(fields),
    )
