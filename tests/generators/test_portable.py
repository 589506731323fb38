"""Each portable export, run from outside, against mm2nn's own engine."""

import io
import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given

import formulas
import mm2nn
import runtimes
from mm2nn.formats.pmml.document import read_bytes
from mm2nn.generators import pmml
from mm2nn.generators.portable import st, xlsx
from mm2nn.generators.portable.listing import Listing
from mm2nn.ir.estimators import Kernel, Linear
from mm2nn.ir.expressions import Constant, as_level, call, references, type_of
from mm2nn.ir.expressions import Reference as R
from mm2nn.ir.predictor import Metric, Predictor
from mm2nn.ir.program import Define, Estimate, Field, Program
from mm2nn.results import store as results
from mm2nn.results.summary import BLANK
from mm2nn.scoring import Model
from predictors import PREDICTORS, RAW, assert_same, forest, network, of_expressions, typed
from support import ROOT, one_small_network, run, warm_python

RUNTIMES = [runtimes.in_python, runtimes.in_onnx, runtimes.in_structured_text]
RUNTIMES.append(pytest.param(runtimes.in_c, marks=pytest.mark.slow))
AWKWARD = (
    "*/ x /*",
    "(* {a} *)",
    'it\'s "so"',
    "a\\",
    "??/",
    "Größe É İ",
    "=1+1",
    "$N %s §",
    "'''\"\"\"",
    "a  b",
    "a b",
    "20 °C, é1",
)


def awkward():
    """Texts that would end a comment or a literal; names that are reserved, or differ only in case."""
    names = ("int", "IF", "if", "a__b_", "math", "NAN")
    numbers = [Field(name, f"{text} {name}", unit=text) for name, text in zip(names, AWKWARD, strict=False)]
    fields = (*numbers, Field("level", "".join(AWKWARD), "category"))
    tests = [call("equal", as_level(R("level")), text.lower()) for text in AWKWARD]
    notes = [call("if", test, f"{text}. ", "") for test, text in zip(tests, AWKWARD, strict=True)]
    notes += [call("if", call("lessThan", R(name), 0), f"{name} is low. ", "") for name in names]
    steps = (
        Define("predicted_größe", call("max", *map(R, names))),
        Define("status", call("trimBlanks", call("concat", *notes))),
    )
    levels = [*AWKWARD, " GRÖßE é İ\xa0"]
    rows = pd.DataFrame(
        [(1.0, -2.0, 3.0, 4.0, 5.0, 6.0, level) for level in levels], columns=[f.column for f in fields]
    )
    return Predictor(Metric("größe", "*/", "*)"), Program(fields, steps), ("predicted_größe", "status")), rows


def arithmetic():
    """Every function on numbers. A PLC has one flag for all gaps, so a gap is shown as a number."""
    numeric = [each for each in formulas.EVERY_FUNCTION if {*references(each)} <= {"x", "y"}]
    numeric = [each for each in numeric if type_of(each, formulas.TYPES) == "number"]
    shown = [call("if", call("isMissing", each), -77, each) for each in numeric]
    return of_expressions(formulas.FIELDS, shown), formulas.ROWS


def narrow():
    """Layers of one neuron, and constants that 32 bits can't hold."""
    steps = (
        Estimate(("a",), network([1, 1, 1], ["tanh", "identity"]), ("x",)),
        Estimate(("b",), Kernel(np.eye(1), np.ones(1)), ("a",)),
        Estimate(("predicted_y",), Linear(np.array([1.0, 1e-50]), 0.0), ("b", "y")),
        Define("out", call("*", call("/", call("*", R("x"), 1.7e-300), 3e-200), -1e100)),
        Define("status", Constant("ok")),
    )
    predictor = Predictor(Metric("y", "Y"), Program(formulas.FIELDS[:2], steps), ("predicted_y", "out", "status"))
    return predictor, formulas.ROWS.dropna(subset=["x", "y"])


def reloaded(predictor, rows):
    return read_bytes(pmml.render(predictor, typed(rows, predictor.program.fields))), rows


CASES = {name: (predictor, RAW) for name, predictor in PREDICTORS.items()}
CASES |= {"awkward": awkward(), "arithmetic": arithmetic(), "narrow": narrow()}
CASES |= {f"{name}, from PMML": reloaded(*CASES[name]) for name in ("classifier", "forest", "kernel", "arithmetic")}


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("name", CASES)
def test_a_runtime_agrees_with_the_engine(name, runtime, tmp_path):
    predictor, rows = CASES[name]
    assert_same(runtime(Listing(predictor), rows, tmp_path), Model(predictor).predict(rows))


@pytest.mark.slow
def test_libreoffice_agrees_with_the_engine(tmp_path):
    cases = list(CASES.values())
    texts = pd.DataFrame([("n/a", 2.0, "1"), ("hot", "big", "1")], columns=RAW.columns)
    cases.append((PREDICTORS["network"], texts))
    found = runtimes.in_workbooks([(Listing(predictor), rows) for predictor, rows in cases], tmp_path)
    for frame, (predictor, rows) in zip(found, cases, strict=True):
        assert_same(frame, Model(predictor).predict(rows))


@given(expression=formulas.of_type("number", 3))
def test_any_formula_keeps_its_gaps(expression, tmp_path_factory):
    predictor = of_expressions(formulas.FIELDS, [expression])
    try:
        listing = Listing(predictor)
    except mm2nn.InputError:
        assume(False)
    found = runtimes.in_python(listing, formulas.ROWS, tmp_path_factory.mktemp("formula"))
    assert_same(found, Model(predictor).predict(formulas.ROWS))


@pytest.mark.slow
def test_blark_parses_the_function_block():
    """blark is slow, so this is the smallest model that has every kind of statement."""
    estimators = (
        network([1, 2, 1, 1], ["tanh", "rectifier", "identity"]),
        forest(1, 1, 1),
        Kernel(np.eye(1), np.ones(1)),
    )
    note = call("if", call("equal", as_level(R("s")), "*) é"), "it's $5 (* é *). ", "")
    steps = (
        *(Estimate((gives,), each, (needs,)) for needs, gives, each in zip("xab", "abc", estimators, strict=True)),
        Define("predicted_y", call("*", call("floor", R("c")), -1e-7)),
        Define("status", call("trimBlanks", call("concat", note, note))),
    )
    predictor = Predictor(Metric("y", "Y"), Program(formulas.FIELDS, steps), ("predicted_y", "status"))
    parsed = pytest.importorskip("blark").parse_source_code(st.render(Listing(predictor)).decode())
    assert parsed.exception is None
    assert len(parsed.transform().items) == 1


@pytest.mark.parametrize(("letters", "end"), [(15, "é 2. ..."), (100, "é... ...")])
def test_a_long_status_fits_a_plc_string(letters, end, tmp_path):
    notes = [call("if", call("lessThan", R("x"), 0), f"{'é' * letters} {number}. ", "") for number in range(9)]
    predictor = of_expressions(formulas.FIELDS[:1], [])
    steps = (predictor.program.steps[0], Define("status", call("trimBlanks", call("concat", *notes))))
    listing = Listing(replace(predictor, program=Program(formulas.FIELDS[:1], steps)))
    (status,) = runtimes.in_structured_text(listing, pd.DataFrame({"x": [-1.0]}), tmp_path)["status"]
    assert status.endswith(end)


def test_a_status_that_begins_with_ok_is_not_ok_on_a_plc(tmp_path):
    status = call("if", call("greaterThan", R("oktan"), 1), "oktan is high.", "ok")
    program = Program((Field("oktan", "oktan"),), (Define("predicted_y", R("oktan")), Define("status", status)))
    listing = Listing(Predictor(Metric("y", "y"), program, ("predicted_y", "status")))
    found = runtimes.in_structured_text(listing, pd.DataFrame({"oktan": [0.0, 2.0]}), tmp_path)  # which checks is_ok
    assert found.status.tolist() == ["ok", "oktan is high."]


def test_letters_beyond_ascii_are_spelled_out_in_names():
    words = {"køl": "koel", "kæl": "kael", "Ø": "oe", "Größe": "grosse", "łuk": "luk", "Δp": "deltap", "λ": "lambda"}
    steps = Define("predicted_y", R("køl")), Define("status", Constant("ok"))
    program = Program(tuple(Field(name, name) for name in words), steps)
    listing = Listing(Predictor(Metric("y", "y"), program, ("predicted_y", "status")))
    assert {name: given.word for name, given in listing.inputs.items()} == words


def test_users_texts_are_in_no_formula():
    book = openpyxl.load_workbook(io.BytesIO(xlsx.render(Listing(CASES["awkward"][0]))))
    cells = [cell for sheet in book for row in sheet for cell in row if "1+1" in str(cell.value)]
    assert {cell.data_type for cell in cells} == {"s"}


def test_what_a_target_cannot_hold_is_refused():
    steps = (Estimate(("predicted_y",), forest(1, 10, 1), ("x",)),)
    with pytest.raises(mm2nn.InputError):
        xlsx.render(Listing(Predictor(Metric("y", ""), Program((Field("x", "x"),), steps), ("predicted_y",))))
    steps = (Estimate(("predicted_y",), Linear(np.array([1e39]), 0.0), ("x",)),)
    with pytest.raises(mm2nn.InputError, match="none above 1e"):
        st.render(Listing(Predictor(Metric("y", ""), Program((Field("x", "x"),), steps), ("predicted_y",))))
    with pytest.raises(mm2nn.InputError, match="compares s with another category"):
        Listing(of_expressions(formulas.FIELDS, [formulas.shown(call("equal", as_level(R("s")), as_level(R("t"))))]))


def store(folder):
    predictor = PREDICTORS["linear"]
    summary = BLANK | {"kind": "predict", "metric": "y", "unit": "", "levels": [], "family": "linear", "time": None}
    summary |= {"validation": {}, "training_inputs": {}}
    results.write(folder, summary, {"model.pmml": pmml.render(predictor, typed(RAW, predictor.program.fields))})


def test_a_rebuild_leaves_no_export_that_looks_current(tmp_path):
    store(folder := tmp_path / "energy")
    (folder / "model.py").write_text("mine")
    assert [mm2nn.export(folder, to).name for to in ("c", "c", "python")] == ["model.c", "model.c", "model.py"]
    mm2nn.export(folder, "st").write_text("edited")
    mm2nn.export(folder, "c", folder / "other.c")
    outside = mm2nn.export(folder, "c", tmp_path / "new" / "kept.c")
    store(folder)
    assert {path.name for path in folder.iterdir()} == {
        "model.pmml",
        "summary.json",
        "model.edited.py",
        "other.c",
        "model.edited.st",
    }
    assert (folder / "model.edited.py").read_text() == "mine"
    assert outside.exists()


@pytest.mark.parametrize("lost", ["exports", "files", "format_version"])
def test_a_rebuild_finds_the_exports_that_a_damaged_summary_does_not_list(lost, tmp_path):
    store(first := tmp_path / "first")
    for to in ("st", "c", "xlsx", "onnx"):
        mm2nn.export(first, to)
    folder = shutil.copytree(first, tmp_path / "copy")  # which has no lock beside it
    (folder / "model.py").write_text("mine")
    (folder / "report.html").write_text("Written by mm2nn")
    summary = json.loads((folder / "summary.json").read_bytes())
    (folder / "summary.json").write_text(json.dumps({key: summary[key] for key in summary if key != lost}))
    if lost != "exports":
        with pytest.raises(mm2nn.InputError, match="build it again"):
            mm2nn.export(folder, "c")
    results.claim(folder)
    store(folder)
    assert {path.name for path in folder.glob("model.*") if path.stem == "model"} == {"model.pmml", "model.py"}
    assert (folder / "model.edited.xlsx").read_bytes() == (first / "model.xlsx").read_bytes()


def test_bad_requests_are_named(tmp_path):
    store(folder := tmp_path / "energy")
    for arguments, message in [
        ((folder, "pyton"), 'did you mean "python"'),
        ((tmp_path, "c"), "name one of"),
        ((folder, "c", folder / "model.pmml"), "part of the result"),
        ((shutil.copy(folder / "model.pmml", tmp_path / "lone.pmml"), "c"), "say with -o"),
    ]:
        with pytest.raises(mm2nn.InputError, match=message):
            mm2nn.export(*arguments)


@pytest.mark.slow
def test_a_column_that_only_a_formula_reads_has_an_example_and_its_own_name(tmp_path):
    table = pd.DataFrame({"Sprøjte tryk": np.arange(500.0, 540), "y": np.arange(40) + np.sin(np.arange(40))})
    text = 'data "rows" process P { parameter p = column("Sprøjte tryk") / 2 metric y } predict y using linear'
    folder = mm2nn.build(text, tmp_path, table)[0].folder
    script = runpy.run_path(str(mm2nn.export(folder, "python")))
    assert script["predict"](script["EXAMPLE"])["status"] == "ok"
    assert "trained on 500 .. 539" in mm2nn.export(folder, "st").read_text()
    for predict in (script["predict"], mm2nn.load(folder).predict_row):
        assert predict({"Sprøjte tryk": "inf"})["status"].startswith('Sprøjte tryk is "inf"')


@pytest.mark.slow
def test_the_milling_sample_in_every_runtime(demo, tmp_path):
    result = shutil.copytree(demo / "out/energy", tmp_path / "energy")
    rows = pd.concat([pd.read_csv(ROOT / "samples/milling/new_cuts.csv")] * 2, ignore_index=True)
    rows.loc[6, "Strategy"], rows.loc[7, "Strategy"], rows.loc[8, "Strategy"] = "Plunge", None, " CLIMB "
    rows.loc[9, "Depth of cut (mm)"], rows.loc[10, "Feed rate (mm/min)"] = None, 0
    model = mm2nn.load(result)
    listing, expected = Listing(model.predictor), model.predict(rows)
    assert expected["status"].nunique() == 6
    for runtime in (runtimes.in_python, runtimes.in_onnx, runtimes.in_c):
        assert_same(runtime(listing, rows, tmp_path), expected)
    on_a_plc = [one if len(one) <= 126 else one[: one.rindex(". ")] + ". ..." for one in expected["status"]]
    assert_same(runtimes.in_structured_text(listing, rows, tmp_path), expected.assign(status=on_a_plc))
    assert_same(*runtimes.in_workbooks([(listing, rows)], tmp_path), expected)

    rows.to_csv(tmp_path / "rows.csv", sep=";", index=False, encoding="utf-8-sig")
    script = run("export", result, "--to", "python").stdout.strip()
    module = runpy.run_path(script)
    assert module["predict"](module["EXAMPLE"])["status"] == "ok"
    scored = subprocess.run([sys.executable, "-I", "-S", script, tmp_path / "rows.csv"], capture_output=True)
    assert scored.returncode == 3
    assert_same(pd.read_csv(io.BytesIO(scored.stdout))[list(expected)], expected)


@pytest.mark.slow
def test_textx_knows_the_language_and_its_generators(tmp_path):
    textx, model = Path(sys.executable).with_name("textx"), ROOT / "samples/milling/model.mfg"
    shutil.copy(model.with_name("cuts.csv"), tmp_path)
    (tmp_path / model.name).write_text(one_small_network(model.read_text("utf-8")), "utf-8")
    for command, word in ("list-languages", "*.mfg"), ("list-generators", "mm2nn -> xlsx"):
        assert word in subprocess.check_output([*warm_python(), textx, command], stderr=subprocess.STDOUT, text=True)
    assert run("generate", "model.mfg", "--target", "c", cwd=tmp_path, program=textx).returncode == 0
    assert "int energy_predict(" in (tmp_path / "energy.c").read_text(encoding="utf-8")
