import numpy as np
import pandas as pd
import pytest

from mm2nn.common.units import parse_unit
from mm2nn.learning.preparation import DerivedInput
from mm2nn.transforms.derive_inputs import derive_inputs
from plants import draft

UNITS = {"a": "mm", "b": "mm/min", "c": "mm", "d": "kg"}


def derived(law, seed=0, units=UNITS, rows=200):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(1, 8, (rows, 4)), columns=list("abcd"))
    y = law(table)
    table["y"] = y + 0.03 * y.std() * random.normal(size=rows)
    dimensions = {name: parse_unit(unit) for name, unit in units.items()}
    state = derive_inputs(draft(table, units=dict.fromkeys(table, "") | units, dimensions=dimensions))
    return {one.name: one for one in state.derived}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("law", "name"),
    [
        (lambda t: 10 * t.a / t.b + t.d, "a_per_b"),
        (lambda t: t.a * t.b * t.c, "a_times_b_times_c"),
    ],
    ids=["a time", "a flow"],
)
def test_the_quantity_that_acts_is_found_first(law, name, seed):
    first = next(iter(derived(law, seed)))
    assert {*first.split("_times_")} == {*name.split("_times_")}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("law", [lambda t: t.a - 2 * t.b, lambda t: (t.a - 4) ** 2 + t.c, lambda t: np.sin(40 * t.a)])
def test_nothing_is_derived_where_nothing_is_gained(law, seed):
    assert not derived(law, seed, rows=60)


def test_a_power_law_is_found_with_its_exponents():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 8, (400, 4)), columns=list("abcd"))
    table["y"] = table.a**-1.5 * table.c**0.5 * table.d**2 * random.lognormal(0, 0.02, len(table))
    law = derive_inputs(draft(table, units=dict.fromkeys(table, ""))).derived[-1]
    values = np.log(DerivedInput.values_of(law.expression, table))
    np.testing.assert_allclose(np.linalg.lstsq(np.log(table[list("abcd")]), values)[0], [-1.5, 0, 0.5, 2], atol=0.02)


def test_a_temperature_in_celsius_enters_no_ratio():
    assert "a_per_b" not in derived(lambda t: t.a / t.b, units={**UNITS, "b": "°C"})


def test_a_derived_input_is_finite_for_any_row():
    ratio = derived(lambda t: t.a / t.b)["a_per_b"]
    odd = pd.DataFrame({"a": [1, np.nan, 1e308, -4], "b": [0, 2, 1e-308, np.nan]})
    assert np.isfinite(DerivedInput.values_of(ratio.expression, odd)).all()
