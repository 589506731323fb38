"""Unseen combinations are flagged, and ordinary rows are not."""

import numpy as np
import pandas as pd
import pytest

from mm2nn.ir.columns import from_table
from mm2nn.ir.program import Program
from mm2nn.learning.preparation import CategoryInput, Preparation
from mm2nn.pipeline.status import Cautions, status_steps
from mm2nn.pipeline.support import unseen_regions
from plants import draft


def pair(u, e, odd):
    return {"a": u[0], "b": -u[0] if odd else u[0] + 0.05 * e}, np.abs(u[0]) > 0.4


def curve(u, e, odd):
    return {"a": u[0], "b": 0.9 if odd else u[0] ** 2 + 0.03 * e}, np.abs(u[0]) < 0.5


def ring(u, e, odd):
    radius = 0.3 * u[1] if odd else 1 + 0.04 * e
    return {"a": radius * np.cos(np.pi * u[0]), "b": radius * np.sin(np.pi * u[0])}, True


def corner(u, e, odd):
    high = [u[0] > 0.3, u[0] < -0.3]
    return {"a": (high[0] | odd) + 0.1 * u[1], "b": (high[1] | odd) + 0.1 * u[2]}, True


def one_at_a_time(u, e, odd):
    return {"a": 10.0 + 5 * ((u[0] > 0.3) | odd), "b": 1.0 + ((u[0] < -0.3) | odd)}, True


def mixture(u, e, odd):
    return {"a": u[0], "b": u[1], "c": (1 if odd else -1) * (u[0] + u[1])}, np.abs(np.abs(u[0] + u[1]) - 0.8) < 0.4


def product(u, e, odd):
    return {"a": u[0], "b": u[1], "c": (-1 if odd else 1) * u[0] * u[1]}, np.abs(np.abs(u[0] * u[1]) - 0.4) < 0.2


def tool_and_speed(u, e, odd):
    return {"a": np.where((u[0] > 0) != odd, "fine", "rough"), "b": u[0]}, np.abs(np.abs(u[0]) - 0.7) < 0.2


def tool_and_stock(u, e, odd):
    return {"a": np.where((u[0] > 0) | odd, "T1", "T2"), "b": np.where((u[0] > -0.5) != odd, "brass", "steel")}, u[
        0
    ] > 0


def statuses(law, rows, seed):
    """Of ordinary and of odd rows, beside three inputs that have nothing to do with them."""
    random = np.random.default_rng(seed)

    def table(count, odd=False):
        columns, is_clear = law(random.uniform(-1, 1, (3, count)), random.normal(size=count), odd)
        made = pd.DataFrame(columns).assign(x=random.normal(size=count), z=random.lognormal(size=count), y=0.0)
        return draft(made[np.broadcast_to(is_clear if odd else True, count)].assign(w=random.choice([1, 2, 5])))

    learned = table(rows)
    inputs = Preparation.learn(learned.rows.table, [name for name in learned.inputs if name != "w"]).inputs
    cautions = Cautions(unseen_regions(learned.rows, list(inputs), random))
    keys = [given.key for given in inputs.values() if isinstance(given, CategoryInput)]
    program = Program((), (*keys, *status_steps(inputs, {}, {name: name for name in inputs}, cautions)))
    new = (table(1000, odd).rows.table for odd in (False, True))
    return [pd.Series(program.run(from_table(one), len(one))["status"].objects()) for one in new]


@pytest.mark.parametrize("rows", [100, 1500])
@pytest.mark.parametrize(
    "law", [pair, curve, ring, corner, one_at_a_time, mixture, product, tool_and_speed, tool_and_stock]
)
def test_unseen_combinations_are_named(law, rows):
    ordinary, odd = statuses(law, rows, 0)
    assert ordinary.str.contains("did not see").mean() <= 0.03
    assert (odd != "ok").mean() >= 0.95
    assert odd[~odd.str.contains("outside")].str.match(r"(?=.*\ba\b)(?=.*\bb\b)").mean() > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_independent_inputs_have_no_regions(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(300, 6)), columns=[*"abcdey"]).assign(tool=random.choice([*"PQR"], 300))
    made = draft(table)
    assert unseen_regions(made.rows, made.inputs, random) == ()


def test_between_set_points_is_interpolation_and_between_clusters_is_not():
    def between(jitter):
        def law(u, e, odd):
            return {"a": 0 * e if odd else np.sign(u[0]) + jitter * e, "b": u[1]}, True

        return (statuses(law, 200, 0)[1].str.contains("a lies")).mean()

    assert (between(0), between(0.05)) == (0, 1)
