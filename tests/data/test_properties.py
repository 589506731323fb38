"""However a table is saved, it reads as the same numbers or gets a message."""

import csv
import io

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mm2nn.data import DataError
from mm2nn.ir.program import Field

QUICK = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
FIELDS = (Field("feed", "Feed rate"), Field("tool", "Tool", "category"), Field("force", "Force"))
CENTS = st.integers(-(10**9), 10**9)
ROWS = st.lists(st.tuples(CENTS, st.sampled_from(["Fräser", "01", "a, b; c", 'a "b"', "NA"]), CENTS), min_size=3)
FORMS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "titles": st.sampled_from([[], [["Line 4 export"], []], [["Operator", "7"], ["", "", ""]]]),
        "heading": st.sampled_from([str, str.upper, " {} ".format, lambda name: name.replace(" ", "_")]),
        "units": st.sampled_from([[], [["mm/min", "", "kN"]]]),
        "foot": st.sampled_from([[], [[], []], [["", "", ""]], [[], ["Printed by the line terminal"]]]),
    }
)


def saved(rows, form):
    def number(cents):
        return f"{cents / 100:,.2f}".translate(dict(zip(map(ord, ",."), form["marks"], strict=True)))

    header = [form["heading"](field.column) for field in FIELDS]
    body = [(number(feed), tool, number(force)) for feed, tool, force in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=form["separator"], lineterminator=form["end"], quoting=form["quoting"])
    writer.writerows([*form["titles"], header, *form["units"], *body, *form["foot"]])
    return text.getvalue().encode(form["encoding"])


@QUICK
@given(ROWS, FORMS)
def test_forms_in_any_combination(values, rows, form):
    table = values(saved(rows, form), *FIELDS)
    found = list(zip(table["feed"], table["tool"], table["force"], strict=True))
    assert found == [(feed / 100, tool, force / 100) for feed, tool, force in rows]


@QUICK
@given(ROWS, FORMS, st.integers(0, 300), st.integers(0, 40), st.binary(max_size=4))
def test_damaged_bytes_give_a_counted_table_or_a_message(read, rows, form, start, length, filler):
    content = saved(rows, form)
    try:
        data = read(content[:start] + filler + content[start + length :], *FIELDS)
    except DataError as error:
        assert all(fault.check for _, fault in error.problems)
    else:
        assert len(data.table) + sum(data.left_out.values()) == data.rows_read
