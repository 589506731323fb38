"""Scores a document's own verification rows, and refuses it if a result differs."""

from collections.abc import Mapping

import pandas as pd

from mm2nn.formats.pmml.functions import text_to_number
from mm2nn.formats.pmml.markup import Element, as_number, attribute, cells, fault, number, within
from mm2nn.formats.pmml.scope import Scope
from mm2nn.formats.pmml.values import numeric
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field

# Other tools ask for more digits than survive a sum in another order, or in another precision.
_SLACK = {".//*[@x-mathContext='float']": 1e-5, ".//*[@dataType='float']": 1e-6, "*": 1e-10}


def verify(verification: Element, predictor: Predictor, outputs: Mapping[str, str], scope: Scope) -> None:
    """`outputs` gives the predictor's name for each of the document's."""
    rows, own = within(verification, "InlineTable", "row"), scope.plan.own
    contents = [cells(row) for row in rows]
    fields = {
        attribute(each, "field"): each for each in within(verification, "VerificationFields", "VerificationField")
    }
    scope.plan.spend(verification, cells=len(rows) * (len(fields) + len(predictor.program.fields)))
    columns = {name: [row.get(each.get("column", name)) for row in contents] for name, each in fields.items()}
    inputs = {
        field.name: _typed(field, rows, columns.pop(field.column, [None] * len(rows)))
        for field in predictor.program.fields
    }
    results = predictor.evaluate(pd.DataFrame(inputs, index=range(len(rows))))
    document = verification.getroottree()
    slack = 0 if own else next(slack for path, slack in _SLACK.items() if document.find(path) is not None)
    inner = {each.get("name") for each in document.iter("{*}OutputField")}
    # Beside outputs, a target's column holds what was observed and not what is predicted.
    observed = scope.targets if any(name in outputs and name in inner for name in columns) else ()
    for name, texts in columns.items():
        if not own and name in observed and name not in inner:
            continue
        if name not in outputs:
            if not own and (name in scope.plan.dictionary or name in inner):
                continue
            raise fault(fields[name], f'"{name}" is neither an input nor an output of the model')
        for row, text, result in zip(rows, texts, results[outputs[name]].tolist(), strict=True):
            if (own or text) and not _agrees(result, text, row, fields[name], slack):
                found = "nothing" if pd.isna(result) else result
                expects = f'this verification row expects {text or "nothing"} for "{name}"'
                raise fault(row, f"the model is damaged: {expects}, but the model gives {found}")


def _typed(field: Field, rows: list[Element], cells: list[str | None]) -> "pd.Series[float] | pd.Categorical":
    texts = [
        text if text and text not in (*field.missing, *["NaN"] * (field.kind == "number")) else None for text in cells
    ]
    if field.kind == "category":
        return pd.Categorical(pd.Series(texts, dtype=object))
    return pd.Series([text and as_number(row, text) for row, text in zip(rows, texts, strict=True)], dtype=float)


def _agrees(result: str | float | None, text: str | None, row: Element, field: Element, slack: float) -> bool:
    if text is None or pd.isna(result):
        return text is None and pd.isna(result)
    if isinstance(result, str):
        return result == text or (slack > 0 and text_to_number(result) == text_to_number(text))
    expected, zero = numeric(row, text, "double"), number(field, "zeroThreshold", 1e-16)
    allowed = max(number(field, "precision", 1e-6) * abs(expected), slack * max(abs(expected), 1))
    return max(abs(expected), abs(result)) <= zero or abs(result - expected) <= allowed
