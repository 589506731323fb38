import json
import zipfile
from datetime import datetime
from decimal import Decimal
from io import BytesIO

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

from mm2nn.data import DataError, Query, load
from mm2nn.data.formats import limits, matlab, workbook
from mm2nn.data.formats import values as format_values
from mm2nn.data.reader import open_sheet
from mm2nn.ir.program import Field, Program

TOOL = Field("tool", "tool", "category")
reusing_files = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


def saved(write):
    write(buffer := BytesIO())
    return buffer.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def xls(**sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for at, row in enumerate(rows):
            for place, cell in enumerate(row):
                if cell is not None:
                    sheet.write(at, place, cell)
    return saved(book.save)


def hdf5(**datasets):
    with h5py.File(buffer := BytesIO(), "w") as file:
        file.update(datasets)
    return buffer.getvalue()


def mat(**variables):
    return saved(lambda file: savemat(file, variables, do_compression=True))


def parquet(**columns):
    return saved(lambda file: pyarrow.parquet.write_table(pa.table(columns), file))


def compound(x, tool):
    return hdf5(cuts=np.array(list(zip(x, tool, strict=True)), [("x", ">f8"), ("tool", "S4")]))


WRITERS = {
    "xls": lambda x, tool: xls(cuts=[["x", "tool"], *zip(x, tool, strict=True)]),
    "parquet": lambda x, tool: parquet(x=x, tool=pa.array(tool).dictionary_encode()),
    "hdf5 columns": lambda x, tool: hdf5(**{"run/x": x, "run/tool": tool}),
    "hdf5 compound": compound,
    "mat struct": lambda x, tool: mat(run={"x": x, "tool": np.array(tool, object)}),
    "mat cells": lambda x, tool: mat(run=np.array([["x", "tool"], *zip(x, tool, strict=True)], object)),
    "json lines": lambda x, tool: "\n".join(json.dumps({"tool": t, "x": v}) for v, t in zip(x, tool, strict=True)),
}
books = pytest.mark.parametrize("book", [xlsx, xls])


def by_position(*places):
    return [Field(f"c{place}", f"c{place}", position=place) for place in places]


@pytest.mark.parametrize("writer", WRITERS)
@reusing_files
@given(x=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=9), mark=st.sampled_from(".,"))
def test_numbers_are_exact_under_any_file_name_and_decimal_mark(values, writer, x, mark):
    tool = (["01", "1", "NA"] * 3)[: len(x)]
    assert values(WRITERS[writer](x, tool), "x", TOOL, reading={"decimal": mark}) == {"x": x, "tool": tool}


@pytest.mark.parametrize("writer", WRITERS)
def test_rows_run_on_across_blocks(read, monkeypatch, writer):
    monkeypatch.setattr(limits, "VALUES_AT_ONCE", 80)
    x = [at + 0.5 for at in range(200)]
    dataset = read(WRITERS[writer](x, ["A", "B"] * 100), "x", TOOL)
    assert dataset.table["x"].tolist() == x
    assert set(np.diff(dataset.origin["row"])) == {1}


@pytest.mark.parametrize("writer", sorted(set(WRITERS) - {"json lines"}))
def test_a_file_that_is_cut_short_is_refused(faults, writer):
    whole = WRITERS[writer]([1.5, 2.5], ["A", "B"])
    assert list(faults(whole[: max(140, len(whole) // 4)], "x")) == [(None, "unreadable-file")]


@books
def test_titles_units_blank_rows_and_totals(read, book):
    rows = [["Shift report"], [], ["tool", "X"], [None, "mm"], ["A", 1.234], [], [7, 2.345], ["Total", 3.579]]
    dataset = read(book(cuts=[[], *([None, *row] for row in rows)]), "x", TOOL)
    assert dataset.table.to_dict("list") == {"x": [1.234, 2.345], "tool": ["A", "7"]}
    assert dataset.origin["row"].tolist() == [6, 8]
    assert dataset.left_out == {"a totals row": 1}


@books
def test_a_position_counts_from_column_a(values, book):
    assert values(book(cuts=[[None, 1, 2], [None, 3, 4]]), *by_position(3)) == {"c3": [2, 4]}


@books
def test_stored_numbers_do_not_settle_those_typed_as_text(values, faults, book):
    assert values(book(s=[["x"], [1.234], ["2,5"], [0.5]]), "x") == {"x": [1.234, 2.5, 0.5]}
    assert list(faults(book(s=[["x"], [1.5], ["1,234"]]), "x")) == [("x", "ambiguous-number")]
    assert 'row 3, column "x": "12 mm"' in faults(book(s=[["x"], [1.5], ["12 mm"]]), "x")["x", "text-in-number"]


def test_stored_numbers_keep_their_order_under_a_decimal_comma(read):
    dataset = read(xlsx(s=[["at", "x"], [1.5, 1], [1.25, 2], [1.125, 3]]), "x", order_by="at", reading={"decimal": ","})
    assert dataset.order.tolist() == [2, 1, 0]


def test_dates_errors_and_markers_in_a_workbook(read, faults):
    rows = [["at", "x"], [datetime(2023, 4, 3, 8, 30), "#DIV/0!"], [datetime(2023, 3, 4), -9999], ["2023-03-05", 2]]
    dataset = read(xlsx(s=rows), Field("x", "x", missing=("-9999",)), order_by="at")
    assert dataset.order.tolist() == [2, 0, 1]
    assert dataset.table["x"].isna().tolist() == [True, True, False]
    assert list(faults(xlsx(s=rows), "at")) == [("at", "text-in-number")]


@books
def test_the_sheet_is_the_one_with_the_columns(values, faults, book):
    content = book(Empty=[], Notes=[["x", "note"], [0, "a"]], May=[["x", "y"], [1, 2]], June=[["x", "z"], [3, 4]])
    assert values(content, "x", "z") == {"x": [3], "z": [4]}
    assert values(content, "x", reading={"sheet": "may"}) == {"x": [1]}
    assert values(content, "z", reading={"usual sheet": "April"}) == {"z": [4]}
    assert '"Notes", "May" and "June"' in faults(content, "x")[None, "ambiguous-sheet"]
    assert '"June"' in faults(content, "x", reading={"sheet": "Juni"})[None, "absent-sheet"]
    assert '(sheet "June") has no column "w"' in faults(content, "z", "w")["w", "absent-column"]


@pytest.mark.parametrize("writer", WRITERS)
def test_columns_can_be_listed_with_no_fields(tmp_path, writer):
    content = WRITERS[writer]([1.5, 2.0], ["A", "B"])
    (path := tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
    sheet, problems = open_sheet(path, (), {})
    listed = {name: cells.to_pylist() for name, cells in zip(sheet.names, sheet.sample, strict=True)}
    assert (listed, problems) == ({"x": ["1.5", "2"], "tool": ["A", "B"]}, [])


def test_a_far_stray_cell_is_refused_before_it_takes_memory(faults):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZZ1000000"] = "x", 1
    assert "1,000,000 rows and 18,278 columns" in faults(saved(book.save), "x")[None, "too-large"]


def test_what_unpacks_past_the_limit_is_refused(faults, monkeypatch):
    monkeypatch.setattr(workbook, "LARGEST_UNPACKED", 10**6)
    monkeypatch.setattr(matlab, "LARGEST_UNPACKED", 10**6)
    with zipfile.ZipFile(buffer := BytesIO(xlsx(s=[["x"], [1]])), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", b" " * 10**6)
    with h5py.File(unwritten := BytesIO(), "w") as file:
        file.create_dataset("x", (10**12,), "f8", chunks=(10,))
    for content in (buffer.getvalue(), mat(run={"x": np.zeros(10**6)}), unwritten.getvalue()):
        assert len(content) < 10**5
        assert list(faults(content, "x")) == [(None, "too-large")]


def test_parquet_types(read, values, faults):
    content = parquet(
        at=[datetime(2023, 4, 3), datetime(2023, 3, 4)],
        narrow=pa.array([-999.9, 0.5], pa.float32()),
        count=[16777217, None],
        price=[Decimal("0.35"), None],
        ok=[True, False],
        tool=[12345678901.0, None],
        spare=[[1], [2, 3]],
        far=[1.0, np.inf],
    )
    assert values(content, Field("narrow", "narrow", missing=("-999.9",)), "count", "price", "ok", TOOL) == {
        "narrow": [None, 0.5],
        "count": [16777217, None],
        "price": [0.35, None],
        "ok": [1, 0],
        "tool": ["12345678901", None],
    }
    assert read(content, "ok", order_by="at").order.tolist() == [1, 0]
    assert 'row 2, column "far": "inf"' in faults(content, "far")["far", "text-in-number"]
    assert list(faults(parquet(x=pa.array([], pa.float64())), "x")) == [(None, "no-rows")]


@pytest.mark.parametrize("content", [parquet(x=[1.5, None]), hdf5(x=[1.5, np.nan]), mat(x=[1.5, np.nan])], ids=len)
def test_binary_numbers_never_become_text(values, monkeypatch, content):
    monkeypatch.delattr(format_values, "_texts")
    assert values(content, "x") == {"x": [1.5, None]}


@pytest.mark.parametrize("container", [hdf5, mat])
def test_matrices_by_position_and_vectors_by_name(values, faults, container):
    matrix = np.arange(6, dtype="i2").reshape(3, 2)
    assert values(container(a=matrix, rate=2000), *by_position(2)) == {"c2": [1, 3, 5]}
    assert list(faults(container(a=matrix, b=-matrix), *by_position(2))) == [(None, "ambiguous-sheet")]
    assert values(container(a=matrix, b=-matrix), *by_position(2), reading={"sheet": "b"}) == {"c2": [-1, -3, -5]}
    assert values(container(x=[1, 2], rpm=1725, y=[1, 2, 3]), "x", "rpm") == {"x": [1, 2], "rpm": [1725, 1725]}
    assert "different lengths" in faults(container(x=[1, 2], y=[1, 2, 3]), "x", "y")[None, "ambiguous-sheet"]


def test_matlab_73_stores_a_matrix_turned(values, tmp_path):
    with h5py.File(path := tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["m"] = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
        file["m"].attrs["MATLAB_class"] = np.bytes_("double")
    assert values(path.read_bytes(), *by_position(2)) == {"c2": [4, 5, 6]}


def test_hdf5_leads_to_no_other_file(faults, tmp_path):
    (other := tmp_path / "other.h5").write_bytes(hdf5(x=[1.0, 2.0]))
    with h5py.File(path := tmp_path / "links.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(str(other), "x")
        file["soft"] = h5py.SoftLink("/linked")
        file.create_dataset("raw", (2,), "f8", external=[(str(other), 0, 16)])
        layout = h5py.VirtualLayout((2,), "f8")
        layout[:] = h5py.VirtualSource(str(other), "x", (2,))
        file.create_virtual_dataset("virtual", layout)
    assert "links to other files" in faults(path.read_bytes(), "linked", "soft", "raw", "virtual")[None, "no-rows"]


def test_json_lines(values, faults):
    text = '{"a": {"x": 1}}\r\n\r\n{"a": {"x": null}}\r\n{"a": {"x": "2.5"}, "tool": 7}'
    for encoding in ("utf-8-sig", "utf-16"):
        assert values(text.encode(encoding), "a.x", TOOL) == {"a.x": [1, None, 2.5], "tool": [None, None, "7"]}
    assert "row 2 is not a whole JSON object" in faults('{"x": 1}\n{"x": ', "x")[None, "unreadable-file"]
    assert list(faults('{"x":' * 5000 + "1" + "}" * 5000, "x")) == [(None, "too-large")]


def table(path, *fields, **query):
    fields = tuple(Field(field, field) if isinstance(field, str) else field for field in fields)
    return load(Query(str(path), Program(fields), **query)).table


def test_the_parts_of_a_path_are_columns(tmp_path):
    for name in ("M1/O-ring_1.500bar.csv", "M2/PK_10bar.csv", "M2/notes.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x;y\n1,5;2\n")
    pattern, machine = tmp_path / "{machine}/{tool}_{bar}bar.csv", Field("machine", "machine", "category")
    assert table(pattern, machine, TOOL, "bar", "x", reading={"decimal": ","}).to_dict("list") == {
        "machine": ["M1", "M2"],
        "tool": ["O-ring", "PK"],
        "bar": [1.5, 10],
        "x": [1.5, 1.5],
    }
    with pytest.raises(DataError, match="both a column"):
        table(tmp_path / "{x}/notes.csv", "x")
    with pytest.raises(DataError, match=r"no file matches .*\{x\}"):
        table(tmp_path / "{x}.dat", "x")
    (tmp_path / "M2/PK_old_3bar.csv").write_text("x\n1\n")
    with pytest.raises(DataError, match='may be "PK" or "PK_old"'):
        table(pattern, "x")


def test_real_workbooks_read_as_pandas_reads_them(shared):
    path = shared / "data/ccpp-power-plant/Folds5x2_pp.xlsx"
    expected = pd.read_excel(path, "Sheet2", engine="openpyxl")
    assert (table(path, *expected, reading={"sheet": "Sheet2"}).to_numpy() == expected.to_numpy()).all()
    expected = pd.read_csv(shared / "data/uci-concrete/Concrete_Data.csv", sep=";")
    concrete = table(shared / "data/uci-concrete/Concrete_Data.xls", *by_position(*range(1, 10)))
    np.testing.assert_allclose(concrete, expected, atol=0.06)


def test_real_arrays_and_patterns(shared):
    path = shared / "data/cwru-bearing/B007_0.mat"
    name = next(name for name in loadmat(path) if name.endswith("DE_time"))
    assert (table(path, name)[name] == loadmat(path)[name].ravel()).all()
    path = shared / "data/berkeley-milling-energy/metered/Training1.mat"
    assert table(path, *by_position(1))["c1"].tolist() == list(loadmat(path, squeeze_me=True)["data"][:, 0])
    path = shared / "data/bosch-cnc-partial/data/M03/OP01/bad/M03_Aug_2019_OP01_000.h5"
    with h5py.File(path) as file:
        assert (table(path, *by_position(1, 2, 3)).to_numpy() == file["vibration_data"][:]).all()
    runs = table(shared / "data/pneumatic-cylinder/{tool}_{bar}bar.csv", TOOL, "bar", *by_position(2))
    assert runs[["tool", "bar"]].drop_duplicates().shape[0] == len(
        list(shared.glob("data/pneumatic-cylinder/*bar.csv"))
    )
