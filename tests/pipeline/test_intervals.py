import numpy as np
import pytest

from mm2nn.pipeline.intervals import Interval


def rows(random, groups, size, shared_noise):
    predicted = random.uniform(1, 10, groups * size)
    noise = shared_noise * random.normal(size=groups).repeat(size) + random.normal(size=groups * size)
    return predicted * (1 + 0.03 * noise), predicted, np.arange(groups).repeat(size)


@pytest.mark.parametrize(("groups", "size", "shared_noise"), [(30, 1, 0), (500, 1, 0), (20, 25, 3), (20, 25, 0)])
def test_nine_in_ten_new_rows_are_covered(groups, size, shared_noise):
    random = np.random.default_rng(0)
    intervals = [Interval.calibrate(*rows(random, groups, size, shared_noise)) for _ in range(100)]
    covered = [interval.covers(*rows(random, 300, 1, shared_noise)[:2]).mean() for interval in intervals]
    assert 0.885 < np.mean(covered) < 0.93


def test_the_width_follows_the_size_of_the_errors():
    random = np.random.default_rng(0)
    interval, (measured, predicted, _) = Interval.calibrate(*rows(random, 1000, 1, 0)), rows(random, 5000, 1, 0)
    for part in (predicted < 3, predicted > 8):
        assert 0.85 < interval.covers(measured[part], predicted[part]).mean() < 0.95


def test_no_errors_give_no_width():
    values = np.arange(200.0)
    assert Interval.calibrate(values, values, np.arange(200)).half_widths == (0, 0)
