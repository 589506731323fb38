"""Rows that let an engine prove that it computes what the trainer did."""

import pandas as pd

from mm2nn.generators.pmml.markup import element, leaf

PRECISION = 1e-7
NEGLIGIBLE = 1e-6  # of an output's largest value; nearer to zero, rounding outweighs a relative precision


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
