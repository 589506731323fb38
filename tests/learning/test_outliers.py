import numpy as np
import pytest

from mm2nn.learning.outliers import find_outliers, without_outliers
from plants import draft, uniform


def table_of(rows=120):
    table, noise = uniform(rows, "ab")
    return table.assign(a=200 + 20 * table.a, y=table.a + table.b + 0.1 * noise)


def found(table, **ranges):
    made = draft(table)
    return {(one.name, row) for one in find_outliers(made.rows, made.inputs, ranges) for row in one.rows}


@pytest.mark.parametrize("name", ["a", "y"])
@pytest.mark.parametrize("value", [9.9e37, -9.9e37, 32767, -9999, 2012.5])
def test_a_wild_reading_is_found(name, value):
    table = table_of()
    table.loc[7, name] = value
    assert found(table) == {(name, 7)}


def test_codes_at_both_ends_in_many_rows_and_in_every_column():
    table = table_of()
    table.loc[:11, "a"], table.loc[12:14, "a"], table.loc[20] = -9999, 99999, 9.9e37
    assert found(table) == {*(("a", row) for row in (*range(15), 20)), ("b", 20), ("y", 20)}


def test_a_far_setting_that_the_metric_answers_to_is_real():
    table = table_of()
    table.loc[[3, 4], ["a", "y"]] = [[800, 30], [820, 31]]
    assert not found(table)


def test_a_sensor_that_sticks_at_zero_is_found_unless_the_machine_stood():
    table = table_of()
    table.loc[::5, "a"] = 0
    assert found(table) == {("a", row) for row in range(0, 120, 5)}
    table.loc[::5, "y"] -= 2
    assert not found(table)
    assert len(found(table, a=(170, 230))) == 24


def test_slipped_decimals_are_told_by_the_declared_range():
    table = table_of().assign(a=np.linspace(2, 35, 120))
    table.loc[[20, 50, 80, 110], "a"] *= 10
    assert found(table, a=(-10, 40)) == {("a", row) for row in (20, 50, 80, 110)}


def test_rare_events_that_the_inputs_foresee_are_real():
    table = table_of(1000)
    table.loc[(table.a > 216) & (table.b > 0.85), "y"] = 100
    assert 2 < (table.y == 100).sum() <= 10
    assert not found(table)


@pytest.mark.parametrize("seed", range(10))
def test_long_tails_and_mostly_zero_metrics_are_left_alone(seed):
    random = np.random.default_rng(seed)
    table = table_of().assign(b=random.lognormal(size=120), y=(random.random(120) < 0.1) * random.lognormal(0, 2, 120))
    assert not found(table)


def test_an_input_becomes_a_gap_and_a_row_without_a_sound_metric_goes():
    table = table_of()
    table.loc[1, "a"] = table.loc[2, "y"] = -9999
    made = draft(table)
    clean = without_outliers(made.rows, find_outliers(made.rows, made.inputs, {})).table
    assert (clean.index[clean.a.isna()].tolist(), 2 in clean.index, len(clean)) == ([1], False, 119)
