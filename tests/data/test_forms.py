"""Files as people save them give the table that a clean file gives, or a message."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.data import DataError, Query, files, load
from mm2nn.data.reader import open_sheet, typed_blocks
from mm2nn.ir.program import Field, Program
from support import examples

TOOL = Field("tool", "tool", "category")
FIELDS = (TOOL, Field("feed", "Feed rate"), Field("heat", "Temp (°C)"))
CLEAN = "tool,Feed rate,Temp (°C)\nMühle,0.5,1200.25\nB,2,\nB,-3,7\n"
RIGHT = {"tool": ["Mühle", "B", "B"], "feed": [0.5, 2, -3], "heat": [1200.25, None, 7]}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big end": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "tabs": CLEAN.replace(",", "\t"),
    "lines in quotes": "".join(f'"{line}"\r\n' for line in CLEAN.replace(",", "\t").splitlines()),
    "saved unsplit": "".join(f'"{line}"\n' for line in CLEAN.replace("B", '""B""').splitlines()),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "spaces": ' tool  "Feed rate"  "Temp (°C)"\n Mühle  0.5  1200.25\n B   2   NaN \n B  -3  7\n',
    "spaces after commas": CLEAN.replace(",", ", ").replace("0.5", '"0.5"'),
    "titles": 'Report of "line 3\u2033", March"\nFeed rate,12\n\n' + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "units row": f"{HEADER}\n,mm/min,°C\n{BODY}",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "totals": CLEAN + "Total,-0.5,1207.25\n",
    "totals and a note": CLEAN + "\nAverage,1,2\nExported on Monday,,\n",
    "repeated header": CLEAN.replace("B,2", f"{HEADER}\nB,2"),
    "header case": CLEAN.replace("Feed rate", " FEED  Rate"),
    "closing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "n/a": CLEAN.replace("2,\n", "2,N/A\n"),
    "excel error": CLEAN.replace("2,\n", "2,#DIV/0!\n"),
    "spaces for a gap": CLEAN.replace("2,\n", "2,   \n"),
    "level case": CLEAN.replace("B,-3", " b ,-3"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("chunk", [files.CHUNK, 40, 21])
def test_each_form_gives_the_clean_table(values, monkeypatch, form, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    assert values(FORMS[form], *FIELDS) == RIGHT


def test_the_units_row_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text(FORMS["units row"], "utf-8")
    assert open_sheet(tmp_path / "a.csv", FIELDS, {})[0].units == ("", "mm/min", "°C")


def test_text_in_the_first_row_is_no_units_row(faults):
    assert "row 2" in faults("x\nbroken\n1\n2\n", "x")["x", "text-in-number"]


def test_a_last_row_is_no_totals_row_for_a_level_like_max(values):
    assert values("tool,x\nAnna,1\nMax,2\n", TOOL, "x")["x"] == [1, 2]


def test_a_totals_row_with_no_label(read):
    rows = "tool,x\na,1\nb,2.5\nc,4\n"
    assert read(rows + ",7.5\n", "x").left_out == {"a totals row": 1}
    assert read(rows + ",7\n", "x").left_out == {}


def test_bytes_of_no_known_encoding_are_refused(faults):
    assert list(faults(b"tool,x\nt\x81\x8dt,0.0\n", TOOL)) == [(None, "not-text")]


def test_a_file_with_no_header_says_so(faults):
    assert "`from 3`" in faults("1,2\n3,4\n", "x")["x", "absent-column"]


def test_a_late_cp1252_character_is_found(values):
    text = "tool,x\n" + "plain,1\n" * 80_000 + "Mühle,2\n"
    assert values(text.encode("cp1252"), TOOL)["tool"][-1] == "Mühle"


@pytest.mark.parametrize(
    ("text", "right"),
    [("x\n1.5\n\n2\n", [1.5, None, 2]), ("x\n1,5\n2,25\n", [1.5, 2.25]), ("Title line\nx\n1\n", [1])],
)
def test_one_column(values, text, right):
    assert values(text, "x") == {"x": right}


@pytest.mark.parametrize("text", ["1 2\n3 4\n", "Log 7\n\n1\t2\n3\t4\n", "a,b\n1,2\n3,4\n", "y,x\n2,1\n4,3\n"])
def test_positions_with_and_without_a_header(values, text):
    assert values(text, Field("x", "x", position=1), Field("y", "y", position=2)) == {"x": [1, 3], "y": [2, 4]}


def test_categories_are_never_parsed(values):
    levels = ["01", "1", "1.0", "NA", "None", "=1+1", None]
    assert values("tool,x\n" + "".join(f"{level or ''},1\n" for level in levels), TOOL)["tool"] == levels


@pytest.mark.parametrize("twin", ["Fra\u0308ser A1 neu", "Fräser\u00a0A1 neu", "Ｆräser A1 neu", "Fräser A1 neu."])
def test_look_alikes_are_one_level(values, twin):
    level = "Fräser A1 neu"
    assert values(f"tool,x\n{twin},1\n{level},2\n{level},3\n", TOOL)["tool"] == [level] * 3


def test_markers(values):
    fields = Field("x", "x", missing=("-9999", "Bad")), Field("tool", "tool", "category", missing=("?",))
    assert values("x,tool\n-9999.0,?\nBAD,a\n3,a\n", *fields) == {"x": [None, None, 3], "tool": [None, "a", "a"]}


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "12 mm", "<0.002", "0x10", "1_000", "1.2.3"])
def test_what_is_not_a_number(faults, cell):
    assert f'"{cell}"' in faults(f"x,y\n1,1\n{cell},1\n", "x")["x", "text-in-number"]


@pytest.mark.parametrize(
    ("text", "mark"), [('x,y\n"1,234",1\n', ","), ("x;y\n1.234;1\n", "."), ("x\ty\n1,234\t1", ",")]
)
def test_an_ambiguous_number_needs_the_setting(faults, values, text, mark):
    assert f'`decimal "{mark}"`' in faults(text, "x")["x", "ambiguous-number"]
    assert values(text, "x", reading={"decimal": mark}) == {"x": [1.234]}
    assert values(text, "x", reading={"decimal": "." if mark == "," else ","}) == {"x": [1234]}


def test_a_far_cell_settles_the_decimal_mark(values, monkeypatch):
    monkeypatch.setattr(files, "CHUNK", 100)
    assert values("x;y\n" + "1.234;1\n" * 600 + "1;0,5\n", "x", "y")["x"][0] == 1234


def test_a_long_row_is_a_fault(faults):
    assert "row 3: the row has 3 cells" in faults("x,y\n1,2\n1,5,2\n3,4\n", "x")[None, "ragged-row"]


def test_a_short_row_is_counted_and_never_shifted(read):
    data = read("x,y,z\n1,2,3\n4,6\n7,8,9\n", "x", "y")
    assert data.table["y"].tolist() == [2, 8]
    assert data.left_out == {"the row has too few cells": 1}


def test_a_lone_short_row_shifts_no_texts(values):
    assert values("x,tool,shift\n1,a,late\n2,late\n3,b,early\n", TOOL) == {"tool": ["a", "b"]}


def test_a_row_may_stop_short_of_a_note(values):
    assert values("x,y,note\n1,2\n3,4,worn\n", "y") == {"y": [2, 4]}


@pytest.mark.parametrize("rest", ["2,b\n", '2,b\n3,"c"\n'])
def test_a_stray_quotation_mark_swallows_no_rows(faults, rest):
    assert "row 2" in faults('x,tool\n1,"a\n' + rest, "x")[None, "open-quote"]


def test_inch_marks_are_text(values):
    assert values('tool,x\n1/2" drill,1\n3" mill,2\n', TOOL)["tool"] == ['1/2" drill', '3" mill']


@pytest.mark.parametrize(
    ("content", "check"),
    [
        ("", "no-rows"),
        ("x,y\n", "no-rows"),
        (bytes(range(256)) * 9, "not-text"),
        ("x" + ",y" * 20_000 + "\n", "too-large"),
        ("x\n" + "1" * 9_000_000, "too-large"),
    ],
    ids=["empty", "header only", "binary", "wide", "long"],
)
def test_refusals(faults, content, check):
    assert list(faults(content, "x")) == [(None, check)]


def test_settings(values, faults):
    assert values("x:y\n1:2\n", "y", reading={"separator": ":"}) == {"y": [2]}
    assert (None, "bad-setting") in faults("x\n1\n", "x", reading={"decimal": "comma"})


WORDS = st.text('abü ,;"\n\t', min_size=1, max_size=6).map(lambda text: f"t{text}t")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(WORDS, st.floats(allow_nan=False, allow_infinity=False)), min_size=1, max_size=20),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(20, 200),
)
def test_what_the_csv_module_writes_reads_back(values, monkeypatch, rows, separator, end, encoding, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows([("tool", "x"), *rows])
    table = values(text.getvalue().encode(encoding), TOOL, "x", reading={"decimal": "."})
    assert list(zip(table["tool"], table["x"], strict=True)) == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=examples(150))
@given(st.text('xy12.,; "\n\r\t-\0', max_size=40))
def test_any_text_gives_a_table_or_a_message(read, text):
    try:
        data = read("x,y\n" + text, "x", order_by="y")
    except DataError as error:
        assert all(fault.check for _, fault in error.problems)
    else:
        assert len(data.table) + sum(data.left_out.values()) == data.rows_read


@pytest.mark.parametrize(
    ("file", "field", "rows", "first"),
    [
        ("berkeley-milling-energy/metered/Training4.csv", Field("x", "Timestamp (s)"), 1146, 8.66),
        ("messy-exports/Prusa.xls", Field("x", "x", position=2), None, 3.823),
        ("injection-moulding-machine-export/machine_parameters.xls", Field("x", "Sprøjtetid"), 216, None),
    ],
)
def test_real_exports(shared, file, field, rows, first):
    column = load(Query(str(shared / "data" / file), Program((field,)))).table["x"]
    assert column.notna().all()
    assert rows in (None, len(column))
    assert first in (None, column[0])


@pytest.mark.parametrize(
    ("rows", "first"), [("1.234;2\n0.5;3\n", 1.234), ("1.234;2\n", 1234), ("1.234;2,5\n0.5;3\n", 1234)]
)
def test_new_data_may_plainly_have_the_other_decimal_mark(tmp_path, rows, first):
    (path := tmp_path / "a.csv").write_text(f"x;y\n{rows}")
    fields, kept = (Field("x", "x"), Field("y", "y")), {"decimal": ","}
    (typed,) = typed_blocks(open_sheet(path, fields, kept)[0], fields, kept, [])
    assert typed.numbers["x"][0] == first


@pytest.mark.parametrize("cell", ["(0.5)", "0.5-"])
def test_a_negative_number_is_not_advised_to_be_a_gap(faults, cell):
    assert "`missing" not in faults(f"x,y\n-1,2\n{cell},3\n", "x")["x", "text-in-number"]
