"""The columns that an editor is told of."""

import pytest
from openpyxl import Workbook

from mm2nn.editing import tables as reading


@pytest.fixture
def tables(tmp_path):
    def read(text, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content, encoding="utf-8")
        return reading.tables(tmp_path / "model.mfg", text)

    return read


def test_the_settings_of_a_half_typed_block_count(tables):
    text = 'data "a.csv" { decimal "," missing -99, "off" where x > \n join "b.csv" on "K" { separator "|" } sheet "'
    own, joined = tables(text, a="K;Force (kN)\na;1,500\nA;-99\nb;off\nb;2,250\n", b="K|x;y\na|1;2\n")
    key, force = own.columns
    assert (force.range, force.gaps, force.unit, force.name, own.rows) == ((1.5, 2.25), 2, "kN", "force", 4)
    assert (key.kind, list(key.counts)) == ("category", [2, 2])
    assert (joined.is_joined, [column.heading for column in joined.columns]) == (True, ["K", "x;y"])


def test_settings_of_several_words_count_too(tables):
    report = "Machine,Shift\nP4,late\nRa,Rz\nlow,high\n"
    for row, headings in (("3", ["Ra", "Rz"]), ("2.5", ["Machine", "Shift"]), ("", ["Machine", "Shift"])):
        assert [one.heading for one in tables(f'data "a.csv" {{ header row {row} }}', a=report)[0].columns] == headings
    log = "Wann,Was,Soll,Ist\n" + "".join(f"2025-03-14 06:0{n},{tag},1.5,{n}.5\n" for n in range(3) for tag in "ab")
    assert tables('data "b.csv" { tags in "Was" values in "Ist" }', b=log)[0].column("b").range == (0.5, 2.5)


def test_the_variables_show_which_sheet_is_meant(tables, tmp_path):
    book = Workbook()
    for row in (["a", "b", "c"], [1, 2, 3]):
        book.active.append(row)
    lab = book.create_sheet("Lab")
    for row in (["Report of June"], ["Ra", "Rz"], [0.5, 3], [0.7, 4]):
        lab.append(row)
    book.save(tmp_path / "a.xlsx")
    for text in ('data "a.xlsx" process P { metric y from "Ra"', 'data "a.xlsx" { sheet "Lab"'):
        assert tables(text)[0].column("ra").range == (0.5, 0.7)


def test_a_column_that_no_heading_singles_out_goes_by_position(tables):
    assert [one.source for one in tables('data "a.csv"', a="x,x,y\n1,2,3\n")[0].columns] == [1, 2, "y"]
    (table,) = tables('data "b.csv" process P { metric y from 2', b="up,1.5\ndown,2.5\n")
    assert (table.rows, table.column(2).range) == (2, (1.5, 2.5))


def test_reading_is_bounded_but_the_parts_of_a_path_are_whole(tables, monkeypatch):
    monkeypatch.setattr(reading, "MOST_CELLS", 3)
    (table,) = tables('data "{mill}_1.csv"', a_1="x\n1\n2\n", b_1="x\n3\n4\n", c_1="x\n5\n")
    assert (table.is_whole, table.rows, table.column("x").range) == (False, 3, (1, 3))
    assert table.column("mill").levels(9) == ["a", "b", "c"]


def test_a_file_is_read_again_only_when_it_changes(tables):
    first = tables('data "a.csv"', a="x\n1\n")[0]
    assert tables('data "a.csv" process P { metric x')[0].columns is first.columns
    assert tables('data "a.csv"', a="x\n1\n20\n")[0].columns[0].range == (1, 20)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('data "b.csv"', "there is no file b.csv"),
        ('data "a.csv" { separator "many" }', "`separator` is one character"),
        ('data "select 1" { database env "PLANT_DB" }', "does not connect"),
    ],
)
def test_a_table_with_no_columns_says_why(tables, text, fault):
    (table,) = tables(text, a="x\n1\n")
    assert not table.columns
    assert fault in table.fault
