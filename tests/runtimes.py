"""Runs each portable export from outside. A runtime takes a listing and rows, and gives the outputs as a frame."""

import json
import math
import re
import runpy
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mm2nn.generators.portable import c, python, st, xlsx
from support import libreoffice, require


def _records(listing, raw):
    columns = [given.field.column for given in listing.inputs.values()]
    return [[None if pd.isna(row[name]) else row[name] for name in columns] for _, row in raw.iterrows()]


def _frame(listing, rows):
    table = pd.DataFrame(rows, columns=[output.name for output in listing.outputs], dtype=object)
    table = table.mask(table.eq(""))
    return table.astype({output.name: float for output in listing.outputs if output.number})


def in_python(listing, raw, folder):
    (folder / "model.py").write_bytes(python.render(listing))
    predict = runpy.run_path(str(folder / "model.py"))["predict"]
    return _frame(listing, [list(predict(row).values()) for _, row in raw.iterrows()])


def in_onnx(listing, raw, folder):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    from mm2nn.generators.portable.onnx import render

    content = render(listing)
    onnx.checker.check_model(content, full_check=True)
    feed = {
        name: raw[given.field.column].to_numpy(float)
        if given.is_number
        else raw[given.field.column].fillna("").to_numpy(object)
        for name, given in listing.inputs.items()
    }
    outputs = runtime.InferenceSession(content, providers=["CPUExecutionProvider"]).run(None, feed)
    return _frame(listing, list(zip(*outputs, strict=True)) * (1 if feed else len(raw)))


def in_c(listing, raw, folder):
    def literal(given, value):
        if value is None:
            return "NAN" if given.is_number else "0"
        return float(value).hex() if given.is_number else '"' + "".join(f"\\{b:o}" for b in value.encode()) + '"'

    word, state = listing.word, "&state, " if listing.schema else ""
    rows = [", ".join(map(literal, listing.inputs.values(), row)) or "0" for row in _records(listing, raw)]
    prints = [
        f'printf("%.17g\\t", out.{output.word});'
        if output.number
        else f'text = out.{output.word}; printf("%s\\t", text ? text : "");'
        for output in listing.outputs
    ]
    (folder / "model.c").write_bytes(c.render(listing))
    (folder / "main.c").write_text(f"""#include <stdio.h>
#define {word.upper()}_DECLARATIONS_ONLY
#include "model.c"
int main(void) {{
    const {word}_inputs rows[] = {{{{{"}, {".join(rows)}}}}};
    {word}_outputs out;
    const char *text;
    {f"static {word}_state state;" if listing.schema else ""}
    for (int row = 0; row < {len(rows)}; row++) {{
        printf("%d\\t", {word}_predict({state}rows + row, &out)); {" ".join(prints)} puts("");
    }}
}}
""")
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([require("gcc"), *flags, "main.c", "model.c", "-lm", "-o", "main"], cwd=folder, check=True)
    lines = [line.split("\t") for line in subprocess.check_output([folder / "main"]).decode().splitlines()]
    found = _frame(listing, [line[1:-1] for line in lines])
    assert [line[0] == "1" for line in lines] == found.iloc[:, 0].notna().tolist()
    return found


def in_workbooks(cases, folder):
    """Types rows into a workbook for each (listing, rows), and has LibreOffice work them all out in one go."""
    paths = [folder / f"{number}.xlsx" for number in range(len(cases))]
    for path, (listing, raw) in zip(paths, cases, strict=True):
        path.write_bytes(xlsx.render(listing, len(raw)))
        book = openpyxl.load_workbook(path)
        for column, record in enumerate(_records(listing, raw), xlsx.FIRST_CASE):
            for row, value in enumerate(record, xlsx.FIRST_INPUT):
                cell = book["Predict"].cell(row, column)
                cell.value = value
                cell.data_type = "s" if isinstance(value, str) else "n"
        book.save(path)
    command = [*libreoffice(), "--convert-to", "xlsx", "--outdir", folder / "done", *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    for path, (listing, raw) in zip(paths, cases, strict=True):
        sheet = openpyxl.load_workbook(folder / "done" / path.name, data_only=True)["Predict"]
        first = xlsx.FIRST_INPUT + len(listing.inputs) + 2
        area = xlsx.FIRST_CASE, xlsx.FIRST_CASE + len(raw) - 1, first, first + len(listing.outputs) - 1
        yield _frame(listing, list(sheet.iter_cols(*area, values_only=True)))


# The standard's functions. Like a strict PLC, they work out every argument and stop at a fault.
_STANDARD = {
    **{name.upper(): getattr(math, name) for name in ("sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "atan")},
    **{"LN": math.log, "LOG": math.log10, "EXPT": math.pow, "ABS": abs, "MIN": min, "MAX": max, "LEN": len},
    **{"LREAL_TO_LINT": round, "LREAL_TO_DINT": round, "LINT_TO_LREAL": float, "TRUE": True, "FALSE": False},
    "SEL": lambda choice, first, second: {False: first, True: second}[choice],
    "LIMIT": lambda low, value, high: min(max(value, low), high),
    "EQ_STRING": lambda left, right: left[: len(right)] == right[: len(left)],  # as matiec has it
    "CONCAT": lambda left, right: left + right,
}
_AS_PYTHON = {
    r"'([^']*)'": lambda text: "b'" + re.sub(r"\$?.", _escaped, re.sub(r"\$(..)", _byte, text[1]), flags=re.S) + "'",
    r"LREAL#|;$|END_\w+;": "",
    r"(\w+) = (b'[^']*')": r"EQ_STRING(\1, \2)",
    r" = ": " == ",
    r"<>": "!=",
    r"FOR (\w+) := (\d+) TO (\d+) DO": r"for \1 in range(\2, \3 + 1):",
    r":=": "=",
    r" (THEN|DO)$": ":",
    r"\bELSIF\b": "elif",
    r"\bELSE\b": "else:",
    r"\b(IF|WHILE|AND|OR|NOT)\b": lambda word: word[0].lower(),
}


def _byte(escape):
    return chr(0x100 + int(escape[1], 16))


def _escaped(letter):
    assert len(letter[0]) == 1
    return f"\\x{ord(letter[0]) % 0x100:02x}"


class _Variables(dict):
    """Holds each assignment to its declaration."""

    def declare(self, name, kind, start):
        assert re.fullmatch(r"[a-z]+(_[a-z0-9]+)+", name)
        assert name not in self
        kinds = {"LREAL": 0.0, "BOOL": False, "INT": 0, "DINT": 0, "STRING": b""}
        if array := re.fullmatch(r"ARRAY\[0\.\.(\d+)\] OF LREAL", kind):
            value = dict(enumerate(json.loads(start) if start else [0.0] * (int(array[1]) + 1)))
            assert len(value) == int(array[1]) + 1
        else:
            value = kinds[kind]
        super().__setitem__(name, value)

    def __setitem__(self, name, value):
        assert type(value) is type(self[name]), name
        assert not isinstance(value, bytes) or len(value) <= 126, name
        super().__setitem__(name, value)


def assert_fit_for_matiec(text):
    """What the compiler of Beremiz and OpenPLC refuses, or gets wrong without a word. `text` has no comments."""
    assert "STRING[" not in text
    for literal in re.findall(r"'([^']*)'", text):
        assert not re.search(r"\$[0-9A-F]{2}[0-9A-Fa-f]", literal)  # it becomes \x.. in C, which has no end
        assert len(re.sub(r"\$..", "?", literal)) <= 126
    code = re.sub(r"'[^']*'", "", text)
    for number in map(float, re.findall(r"(?<![\w.])\d+\.\d+(?:E-?\d+)?", code)):
        assert not number or 1.2e-38 < number <= 1e38  # it is read with strtof, and must neither over- nor underflow
    assert all(int(first) < int(last) for first, last in re.findall(r"FOR \w+ := (\S+) TO (\S+) DO", code))


def in_structured_text(listing, raw, folder):
    """No registry has a compiler, so this runs the printed text as Python. One instance takes row after row."""
    text = re.sub(r"\(\*.*?\*\)", "", st.render(listing).decode("ascii"), flags=re.S)
    assert_fit_for_matiec(text)
    declarations, _, body = text.removesuffix("END_FUNCTION_BLOCK").rpartition("END_VAR")
    for pattern, replacement in _AS_PYTHON.items():
        body = re.sub(pattern, replacement, body, flags=re.M)
    code, variables, rows = compile(body, "model.st", "exec"), _Variables(), []
    for declaration in re.findall(r"(\w+) : ([^;:]+?)(?: := ([^;]+))?;", declarations):
        variables.declare(*declaration)
    for record in _records(listing, raw):
        for given, value in zip(listing.inputs.values(), record, strict=True):
            if given.is_number:
                variables[f"gap_{given.word}"], variables[f"in_{given.word}"] = value is None, float(value or 0)
            else:
                variables[f"in_{given.word}"] = given.codes.get((value or "").strip().lower(), 999)
        exec(code, dict(_STANDARD), variables)  # noqa: S102
        values = [variables[f"out_{output.word}"] for output in listing.outputs]
        number = float if variables["is_predicted"] else lambda _: np.nan
        rows.append([value.decode() if isinstance(value, bytes) else number(value) for value in values])
        assert variables["is_ok"] == (rows[-1][-1] == "ok")
    return _frame(listing, rows)
