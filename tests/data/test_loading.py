import copy
import hashlib

import pytest

from mm2nn.data import DataError, Query, load
from mm2nn.ir.expressions import Constant, Reference, call
from mm2nn.ir.program import Define, Field, Program

X, Y = Reference("x"), Reference("y")


def test_derived_numbers_texts_and_constants(values):
    steps = (
        Define("double", call("*", X, 2)),
        Define("size", call("if", call("greaterThan", X, 1), "big", "small")),
        Define("one", Constant(1.0)),
    )
    table = values("x,spare\n1,a\n2,b\n", "x", steps=steps)
    assert table == {"x": [1, 2], "double": [2, 4], "size": ["small", "big"], "one": [1, 1]}


def test_where_counts_what_it_leaves_out(read):
    text = "Title\nx,tool\n1,a\n\n-1,b\n,c\n2,a\nTotal,\n"
    data = read(text, "x", Field("tool", "tool", "category"), where=(call("greaterThan", X, 0),))
    assert data.left_out == {"a totals row": 1, "`where` is false": 1, "`where` needs a value that is empty": 1}
    assert (data.rows_read, data.columns) == (5, ("x", "tool"))
    assert data.origin["row"].tolist() == [3, 7]
    assert list(data.table["tool"].cat.categories) == ["a"]
    assert data.digest == hashlib.sha256(text.encode()).hexdigest()


def test_all_faults_come_at_once(faults):
    found = faults("speed,Code,Code,x\n1,a,b,1\n1,a,b,12 mm\n1,a,b,?\n", "sped", "Code", "x", group_by=("part",))
    assert 'did you mean "speed"' in found["sped", "absent-column"]
    assert "numbers 2, 3" in found["Code", "ambiguous-column"]
    assert ("part", "absent-column") in found
    assert 'cuts.csv, row 3, column "x": "12 mm" is not a number (and 1 more row)' in found["x", "text-in-number"]
    assert '`missing "12 mm", "?"`' in found["x", "text-in-number"]


def test_a_column_with_no_number_is_taken_for_labels(faults):
    advice = faults("x\nP1\nP13\nP1\n", "x")["x", "text-in-number"]
    assert "`x: category`" in advice and "missing" not in advice


def test_a_column_of_like_name_serves_one_field_only(faults):
    assert list(faults("T,y\n1,2\n", "T", "t")) == [("t", "absent-column")]


def test_text_is_no_fault_in_a_row_that_where_drops_anyway(values, faults):
    text = "x,y\n1,1\nbroken,0\n"
    assert values(text, "x", "y", where=(call("greaterThan", Y, 0),))["x"] == [1]
    assert ("x", "text-in-number") in faults(text, "x", "y", where=(call("greaterThan", X, 0),))


def test_where_leaves_no_rows(faults):
    assert list(faults("x\n1\n", "x", where=(call("lessThan", X, 0),))) == [(None, "where-leaves-no-rows")]


def test_no_such_file_and_the_error_survives_copying(tmp_path):
    with pytest.raises(DataError, match="no file matches") as raised:
        load(Query(str(tmp_path / "*.csv"), Program(())))
    assert copy.deepcopy(raised.value).problems == raised.value.problems


def test_a_glob_is_read_in_natural_order_by_name(tmp_path):
    folder = tmp_path / "runs [old]"
    folder.mkdir()
    (folder / "run10.csv").write_text("y;x\n0;10,5\n")
    (folder / "run2.csv").write_text("x,y\n2,0\n3,0\n")
    data = load(Query(str(folder / "run*.csv"), Program((Field("x", "x"),)), group_by_file=True))
    assert data.table["x"].tolist() == [2, 3, 10.5]
    assert data.groups.tolist() == [0, 0, 1]


def test_groups(read):
    data = read("x,part\n1,A\n1,a \n2,A\n1,\n1,B\n", "x", group_by=("part", X))
    assert data.groups.tolist() == [0, 0, 1, 2]
    assert data.left_out == {"the `group by` value is empty": 1}
    assert list(data.table) == ["x"]


def keyed(*keys):
    return "key;x\n" + "".join(f"{key};1\n" for key in keys)


@pytest.mark.parametrize(
    "keys",
    [
        ("-3", "2,5", "10"),
        ("step 1", "Step 2", "step 10"),
        ("2023-12-31T23:59:59", "2024-01-01", "2024-01-01 00:00:00.5"),
        ("2024-10-27T02:30+02:00", "2024-10-27T02:10+01:00", "2024-10-27T01:15Z"),
        ("13/01/2024 9:00", "13/01/2024 10:00", "01/02/2024 08:00"),
        ("1/13/24 12:30 AM", "1/13/24 11:00 AM", "1/13/24 1:00 PM"),
        ("05.01.24", "01.02.24", "01.01.25"),
        ("30 Jan 2024", "Feb 2, 2024", "01-Apr-24"),
        ("9:05 AM", "12:00 PM", "1:00 PM"),
    ],
)
def test_order(read, keys):
    first, second, third = keys
    data = read(keyed(third, first, "", second, first), "x", order_by="key")
    assert data.order.tolist() == [2, 0, 1, 0]
    assert data.left_out == {"the `order by` value is empty": 1}


def test_unsettled_dates_need_the_setting(read, faults):
    text = keyed("03/04/23", "04/03/23")
    assert '`dates "day first"`' in faults(text, "x", order_by="key")["key", "ambiguous-date"]
    assert read(text, "x", order_by="key", reading={"dates": "day first"}).order.tolist() == [1, 0]
    assert read(text, "x", order_by="key", reading={"dates": "month first"}).order.tolist() == [0, 1]


def test_an_impossible_date_is_named(faults):
    assert "row 3" in faults(keyed("2024-02-01", "2024-02-30"), "x", order_by="key")["key", "bad-date"]
