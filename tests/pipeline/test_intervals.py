import numpy as np
import pytest

from mm2nn.learning.domain import Domain
from mm2nn.pipeline.intervals import Errors, Interval


def rows(random, groups, size, shared_noise):
    predicted = random.uniform(1, 10, groups * size)
    noise = shared_noise * random.normal(size=groups).repeat(size) + random.normal(size=groups * size)
    return predicted * (1 + 0.03 * noise), predicted, np.arange(groups).repeat(size)


@pytest.mark.parametrize(("groups", "size", "shared_noise"), [(30, 1, 0), (500, 1, 0), (20, 25, 3), (20, 25, 0)])
def test_nine_in_ten_new_rows_are_covered(groups, size, shared_noise):
    random = np.random.default_rng(0)
    intervals = [Interval.calibrate(Errors(*rows(random, groups, size, shared_noise))) for _ in range(100)]
    covered = [interval.covers(*rows(random, 300, 1, shared_noise)[:2]).mean() for interval in intervals]
    assert 0.885 < np.mean(covered) < 0.93


def test_the_width_follows_the_size_of_the_errors():
    random = np.random.default_rng(0)
    interval, (measured, predicted, _) = Interval.calibrate(Errors(*rows(random, 1000, 1, 0))), rows(random, 5000, 1, 0)
    for part in (predicted < 3, predicted > 8):
        assert 0.85 < interval.covers(measured[part], predicted[part]).mean() < 0.95


def test_no_errors_give_no_width():
    values = np.arange(200.0)
    assert Interval.calibrate(Errors(values, values, np.arange(200))).half_widths == (0, 0)


def calibrated(draw, domain, count=600):
    measured, predicted = draw(count)
    return Interval.calibrate(Errors(measured, predicted, np.arange(count)), domain), *draw(20_000)


def test_skewed_errors_miss_equally_on_both_sides():
    random = np.random.default_rng(0)
    interval, measured, predicted = calibrated(lambda n: (random.exponential(size=n), np.ones(n)), Domain(), 2000)
    lower, upper = interval.ends(predicted)
    assert [(measured < lower).mean(), (measured > upper).mean()] == pytest.approx([0.05, 0.05], abs=0.015)


@pytest.mark.parametrize("seed", range(5))
def test_a_mostly_zero_metric_is_held_where_it_is_in_doubt_too(seed):
    random = np.random.default_rng(seed)

    def draw(count):
        chance = random.uniform(0, 0.7, count) ** 3
        return (random.random(count) < chance) * random.exponential(10, count), 10 * chance

    interval, measured, predicted = calibrated(draw, Domain(0))
    assert interval.ends(predicted)[0].max() == 0
    for part in (predicted < 0.3, predicted > 2):
        assert interval.covers(measured[part], predicted[part]).mean() > 0.88


def test_a_counts_bounds_are_whole_and_hold_the_prediction():
    random = np.random.default_rng(0)

    def draw(count):
        rates = random.uniform(1, 30, count)
        return random.poisson(rates).astype(float), rates

    interval, measured, predicted = calibrated(draw, Domain(0, is_count=True))
    lower, upper = interval.ends(predicted)
    assert ((lower % 1 == 0) & (upper % 1 == 0) & (lower >= 0) & (lower <= predicted) & (predicted <= upper)).all()
    assert 0.87 < interval.covers(measured, predicted).mean() < 0.94


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [40, 80, 160])
def test_the_step_from_an_end_is_not_taken_for_a_trend(count, sign):
    random = np.random.default_rng(0)

    def draw(count):
        predicted = random.uniform(-40, 20, count).clip(0)
        return sign * (predicted + (predicted > 0) * random.normal(size=count)).clip(0), sign * predicted

    interval, measured, predicted = calibrated(draw, Domain(0) if sign > 0 else Domain(high=0), count)
    lower, upper = interval.ends(predicted)
    assert (upper - lower).max() < 7  # the true width is 3.3
    assert interval.covers(measured, predicted)[predicted != 0].mean() > 0.8


def test_beyond_close_knots_the_reach_grows_no_faster_than_the_prediction_moves():
    lower, upper = Interval((10.0, 10.1), below=(4.0, 1.0), above=(1.0, 4.0)).ends(np.array([0, 10.05, 20.1]))
    assert (lower, upper) == (pytest.approx([-14, 7.55, 19.1]), pytest.approx([1, 12.55, 34.1]))
