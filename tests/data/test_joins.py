import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm2nn.data import Clock, DataError, Join, Nearest, Query, load
from mm2nn.ir.program import Field, Program
from support import examples

XY = Program((Field("x", "x"), Field("y", "y")))
KEYS = st.lists(st.tuples(st.integers(0, 4), st.sampled_from("ab")), min_size=1, max_size=12)


def joined(folder, left, right, on=(("k", "k"),), query=None, **join):
    (folder / "line.csv").write_text(left)
    (folder / "lab.csv").write_text(right)
    return load(Query(str(folder / "line.csv"), XY, joins=(Join(str(folder / "lab.csv"), on, **join),), **query or {}))


def pairs(data):
    return list(zip(data.table.x, data.table.y, strict=True))


def keyed(name, keys):
    return f"k;{name}\n" + "".join(f"{key};{row}\n" for row, key in enumerate(keys))


@settings(max_examples=examples(60), deadline=None, derandomize=True)
@given(KEYS, KEYS, st.sampled_from([None, "first", "last", "all"]))
def test_a_join_agrees_with_pandas(tmp_path_factory, left, right, keep):
    frames = [
        pd.DataFrame(keys, columns=["k", "m"]).reset_index(names=name) for keys, name in [(left, "x"), (right, "y")]
    ]
    texts = frames[0].to_csv(index=False), frames[1].astype({"k": float}).to_csv(index=False)
    unique = [frame.drop_duplicates(["k", "m"], keep=keep) if keep in ("first", "last") else frame for frame in frames]
    expected = pd.merge(*unique, on=["k", "m"]).sort_values(["x", "y"])
    arguments = (tmp_path_factory.mktemp("join"), *texts, (("k", "k"), ("m", "m")))
    repeats = keep is None and any(len(set(keys)) < len(keys) for keys in (left, right))
    if repeats or expected.empty:
        with pytest.raises(DataError, match="repeats" if repeats else "has a match"):
            joined(*arguments, keep=keep)
        return
    data = joined(*arguments, keep=keep)
    assert pairs(data) == list(zip(expected.x, expected.y, strict=True))
    assert data.rows_read - sum(data.left_out.values()) == expected.x.nunique()
    groups = np.arange(len(expected)) if data.groups is None else data.groups
    assert all(data.table.assign(group=groups).groupby(side).group.nunique().max() == 1 for side in "xy")


@settings(max_examples=examples(60), deadline=None, derandomize=True)
@given(KEYS, KEYS, st.sampled_from(["before", "after"]), st.sampled_from([None, 0, 1]))
def test_a_join_by_time_agrees_with_pandas(tmp_path_factory, left, right, way, within):
    frames = [
        pd.DataFrame(list(dict.fromkeys(keys)), columns=["t", "k"]).reset_index(names=name)
        for keys, name in [(left, "x"), (right, "y")]
    ]
    ordered = [frame.sort_values("t") for frame in frames][:: 1 if way == "after" else -1]
    expected = pd.merge_asof(*ordered, on="t", by="k", tolerance=within).dropna().sort_values(["x", "y"])
    arguments = (tmp_path_factory.mktemp("join"), *(frame.to_csv(index=False) for frame in frames))
    nearest = Nearest(Clock(("t",)), way, Clock(("t",)), within)
    if expected.empty:
        with pytest.raises(DataError, match="has a match"):
            joined(*arguments, nearest=nearest, keep="all")
    else:
        assert pairs(joined(*arguments, nearest=nearest, keep="all")) == list(zip(expected.x, expected.y, strict=True))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([" 7", "008", "9,5", "Lot-a"], ["LOT-A ", "9.50", "8", "7.0"], [(0, 3), (1, 2), (2, 1), (3, 0)]),
        (["1.1", "1.10", "07", "7"], ["1.10", "7"], [(1, 0), (3, 1)]),
        (["ab", "AB", "c"], ["AB", "C"], [(1, 0), (2, 1)]),
        (["90071992547409921", "5"], ["90071992547409920", "5"], [(1, 1)]),
        (["1,000", "5"], ["1", "5"], [(1, 1)]),
        (["", "5", ""], ["", "5"], [(1, 1)]),
        (["03.04.2023", "04.04.2023"], ["2023-04-04 00:00:00"], [(1, 0)]),
    ],
)
def test_how_keys_match(tmp_path, left, right, expected):
    assert pairs(joined(tmp_path, keyed("x", left), keyed("y", right))) == expected


def test_rows_without_a_partner_are_counted_on_both_sides(tmp_path):
    data = joined(tmp_path, keyed("x", [1, 2, 3, ""]), keyed("y", [3, 4]))
    assert data.left_out == {"the row has no match in lab.csv": 2, "the key of the join is empty": 1}
    assert "rows read 2; left out 1: the row has no match" in data.notes[0]
    assert data.groups is None


def test_a_repeat_names_its_rows_and_only_a_batch_key_on_the_left_is_excused(tmp_path):
    left, right = keyed("x", [1, 2, 1]), keyed("y", [2, 1])
    with pytest.raises(DataError, match=r'line\.csv, row 2, row 4: the key "1"'):
        joined(tmp_path, left, right)
    data = joined(tmp_path, left, right, query={"batch": "k"}, keep="first")
    assert pairs(data) == [(0, 1), (1, 0), (2, 1)]
    assert data.groups.tolist() == [0, 1, 0]
    with pytest.raises(DataError, match=r"lab\.csv, row 2, row 3"):
        joined(tmp_path, left, keyed("y", [1, 1]), query={"batch": "k"})


def test_a_shared_row_links_groups(tmp_path):
    left = "k,x,day\n1,0,a\n1,1,b\n2,2,b\n3,3,c\n"
    data = joined(tmp_path, left, keyed("y", [1, 2, 3]), query={"group_by": ("day",)}, keep="all")
    assert data.groups.tolist() == [0, 0, 0, 1]


def test_a_bad_cell_is_placed_in_the_joined_file_and_only_if_its_row_is_used(tmp_path):
    right = "k,y\n9,broken\n3,1\n2,2\n1,lost\n"
    with pytest.raises(DataError, match=r'lab\.csv, row 5, column "y": "lost" is not a number;'):
        joined(tmp_path, keyed("x", [1, 2]), right)
    assert pairs(joined(tmp_path, keyed("x", [2, 3]), right)) == [(0, 2), (1, 1)]


def test_a_column_of_both_files_needs_a_choice(tmp_path):
    texts = "k,x\n1,10\n", "k,X,y\n1,20,30\n"
    with pytest.raises(DataError, match='ignore "x"'):
        joined(tmp_path, *texts)
    assert pairs(joined(tmp_path, *texts, ignore=("x",))) == [(10, 30)]
    assert pairs(joined(tmp_path, *texts, prefer=("x",))) == [(20, 30)]


def test_an_absent_column_is_sought_in_every_file(tmp_path):
    with pytest.raises(DataError, match=r'line\.csv has no column "y".*lab\.csv has no column "y"'):
        joined(tmp_path, "k,x\n1,2\n", "k,z\n1,2\n")
