"""The operators with state: against plain definitions, their row kernels, and any division of the rows."""

from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from mm2nn.ir.row_kernels import KERNELS, LARGEST, MISSING, kernel_of, operator_of
from mm2nn.ir.stateful import NEVER, Lag, Residuals, Tap, Ticks

ROWS = 60
taps = st.builds(Tap, st.integers(0, 6), st.sampled_from([0.0, 0.7, 5.0]), st.integers(1, 4))
cuts, seeds = st.lists(st.integers(0, ROWS), max_size=4), st.integers(0, 999)


def advances(random):
    steps = random.choice([0, 1, 2, 5, 40, NEVER], ROWS - 1, p=[0.1, 0.65, 0.1, 0.09, 0.04, 0.02])
    return np.append(NEVER, steps)


def with_gaps(random, share):
    return np.where(random.random(ROWS) < share, np.nan, random.integers(-3, 4, ROWS) / 2)


def assert_one_answer(operator, inputs, cuts):
    whole, state = operator.run(operator.initial(), *inputs), operator.initial()
    parts = [operator.run(state, *(one[a:b] for one in inputs)) for a, b in pairwise([0, *sorted(cuts), ROWS])]
    np.testing.assert_allclose(np.vstack(parts), whole, rtol=1e-12, atol=1e-12)
    name, constants, size = kernel_of(operator)
    assert operator_of(name, constants) == operator
    state, found = [0.0] * size, []
    for row in np.nan_to_num(np.column_stack(inputs), nan=MISSING).tolist():
        KERNELS[name](constants, row, state)
        found.append(state[: operator.width])
    found = np.where(np.abs(found) > LARGEST, np.nan, found)
    np.testing.assert_allclose(np.minimum(found, NEVER / 2), np.minimum(whole, NEVER / 2), rtol=1e-12, atol=1e-12)


@given(seeds, cuts)
def test_the_clock_has_one_answer(seed, cuts):
    steps = np.random.default_rng(seed).choice([-50, 0, 1.3, 2, 2.1, 9], ROWS, p=[0.03, 0.07, 0.2, 0.4, 0.2, 0.1])
    assert_one_answer(Ticks(2.0), [np.cumsum(steps)], cuts)


@given(st.lists(taps, min_size=1, max_size=3), st.integers(0, 8), seeds, cuts)
def test_a_lag_has_one_answer(taps, patience, seed, cuts):
    random = np.random.default_rng(seed)
    assert_one_answer(Lag(tuple(taps), patience), [with_gaps(random, 0.2), advances(random)], cuts)


@given(st.integers(1, 5), st.integers(1, 12), st.integers(0, 6), st.booleans(), seeds, cuts)
def test_the_residuals_have_one_answer(delay, room, patience, absolute, seed, cuts):
    random = np.random.default_rng(seed)
    operator = Residuals((2.0, 30.0), delay, delay + room, patience, 2.2, absolute)
    ago = random.choice([-1, 0, 1, 3, 7, 20], ROWS).astype(float)
    inputs = [with_gaps(random, 0.1), with_gaps(random, 0.6), ago, advances(random), with_gaps(random, 0)]
    assert_one_answer(operator, inputs, cuts)


@given(taps, seeds)
def test_a_tap_is_a_shift_a_rolling_mean_and_an_exponential_filter(tap, seed):
    values, lag = np.random.default_rng(seed).normal(size=ROWS), Lag((tap,), 1)
    padded = pd.Series(np.append(np.full(20, values[0]), values))
    shifted = padded.shift(tap.delay).rolling(tap.window).mean().bfill()
    alpha = 1 - np.exp(-1 / tap.time_constant) if tap.time_constant else 1
    found = lag.run(lag.initial(), values, np.append(NEVER, np.ones(ROWS - 1)))[:, 0]
    np.testing.assert_allclose(found, shifted.ewm(alpha=alpha, adjust=False).mean()[20:], atol=1e-12)
