"""Scores a document's own verification rows, and refuses it if a result differs."""

from collections.abc import Mapping

import pandas as pd

from mm2nn.core.predictor import Predictor
from mm2nn.core.program import Field
from mm2nn.scoring.pmml.markup import Element, as_number, attribute, fault, number, tag, within


def verify(verification: Element, predictor: Predictor, outputs: Mapping[str, str]) -> None:
    """`outputs` gives the predictor's name for each of the document's."""
    rows = within(verification, "InlineTable", "row")
    contents = [{tag(cell): cell.text or "" for cell in row} for row in rows]
    fields = {
        attribute(each, "field"): each for each in within(verification, "VerificationFields", "VerificationField")
    }
    cells = {name: [row.get(each.get("column", name)) for row in contents] for name, each in fields.items()}
    inputs = {
        field.name: _typed(field, rows, cells.pop(field.column, [None] * len(rows)))
        for field in predictor.program.fields
    }
    results = predictor.evaluate(pd.DataFrame(inputs, index=range(len(rows))))
    for name, texts in cells.items():
        if name not in outputs:
            raise fault(fields[name], f'"{name}" is neither an input nor an output of the model')
        for row, text, result in zip(rows, texts, results[outputs[name]].tolist(), strict=True):
            if not _agrees(result, text, row, fields[name]):
                found = "nothing" if pd.isna(result) else result
                expects = f'this verification row expects {text or "nothing"} for "{name}"'
                raise fault(row, f"the model is damaged: {expects}, but the model gives {found}")


def _typed(field: Field, rows: list[Element], cells: list[str | None]) -> "pd.Series[float] | pd.Categorical":
    texts = [text if text and text not in field.missing else None for text in cells]
    if field.kind == "category":
        return pd.Categorical(pd.Series(texts, dtype=object))
    return pd.Series([text and as_number(row, text) for row, text in zip(rows, texts, strict=True)], dtype=float)


def _agrees(result: str | float | None, text: str | None, row: Element, field: Element) -> bool:
    if text is None or pd.isna(result):
        return text is None and pd.isna(result)
    if isinstance(result, str):
        return result == text
    expected, zero = as_number(row, text), number(field, "zeroThreshold", 1e-16)
    allowed = number(field, "precision", 1e-6) * abs(expected)
    return max(abs(expected), abs(result)) <= zero or abs(result - expected) <= allowed
