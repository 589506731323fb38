"""`score` counts the rows for each reason that their statuses give."""

import pandas as pd

from mm2nn.ir.program import Field
from mm2nn.scoring.files import count_reasons


def test_each_sentence_is_a_reason_whatever_full_stops_it_holds():
    outside = "No. of cuts is outside the training range 0.5 .. 3"
    level, empty = "Tool has a level that training did not see (it saw No. 1 and B)", "Temp. is empty"
    statuses = pd.Series(["ok", f"{outside}.", f"{outside}. {level}. {empty}.", f"{outside}.", "too weak"])
    found = count_reasons(statuses, [Field("cuts", "No. of cuts"), Field("temp", "Temp.")])
    assert found == {outside: 3, level: 1, empty: 1, "too weak": 1}
