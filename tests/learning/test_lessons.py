from dataclasses import replace

import numpy as np
import pandas as pd

from mm2nn.learning.lessons import settings_around
from mm2nn.learning.preparation import Preparation
from mm2nn.pipeline.fit import fit
from mm2nn.transforms.size_network import can_be_distilled
from plants import draft, uniform


def test_made_up_settings_keep_signs_levels_and_ties_and_reach_past_the_data():
    random = np.random.default_rng(0)
    load = random.uniform(0, 10, 200)
    table = pd.DataFrame({"load": load, "heat": 2 * load - 30, "tool": pd.Categorical(random.choice(["A", "B"], 200))})
    made = settings_around(table, Preparation.learn(table, table), random)
    assert made.load.min() >= 0 and set(made.tool) == {"A", "B"}
    past = made[made.load > 11]
    assert len(past) > 30
    np.testing.assert_allclose(np.median(past.heat - 2 * past.load), -30)


def test_from_thirty_rows_the_default_learns_a_power_law_that_holds_past_them():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 4, (330, 4)), columns=list("abcd"))
    table.loc[30:, "a"] = random.uniform(4, 4.8, 300)
    truth = table.a**1.5 * table.b / table.c**0.5
    state = draft(table.assign(y=truth * random.lognormal(0, 0.05, 330))[:30], units=dict.fromkeys("abcdy", ""))
    predicted = fit(state.task, state.rows).predictor.evaluate(table[30:]).predicted_y
    assert np.median(np.abs(predicted / truth[30:] - 1)) < 0.12


def test_many_rows_get_a_teacher_only_if_they_are_in_time(monkeypatch):
    monkeypatch.setattr("mm2nn.transforms.size_network.MOST_DISTILLED_ROWS", 100)
    table, noise = uniform(101, "ab")
    state = draft(table.assign(y=table.a + noise))
    assert not can_be_distilled(state)
    assert can_be_distilled(replace(state, rows=replace(state.rows, order=np.arange(101))))
