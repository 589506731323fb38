import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.tsa.statespace.sarimax import SARIMAX

from mm2nn.analyses.batches.runtime.arima import Arima, ArimaOrder
from mm2nn.analyses.batches.train.arima import fit_arima, fit_order, period_of
from mm2nn.analyses.batches.train.forecasts import backtest, decompose, errors
from support import examples


def arma(random, ar=(), ma=(), length=100):
    return lfilter([1, *ma], [1, *(-c for c in ar)], random.normal(size=length + 100))[100:]


def wave(random, length=100):
    return 3 * np.sin(np.arange(length) * np.pi / 6 + random.uniform(0, 2 * np.pi)) + 0.3 * random.normal(size=length)


def test_coefficients_are_those_of_statsmodels():
    series = arma(np.random.default_rng(0), [0.7], [0.4], 300)
    judge = SARIMAX(series, order=(1, 0, 1)).fit(disp=False).params
    fit = fit_order(ArimaOrder(1, 0, 1), series[:, None], skipped=0)
    assert [*fit.coefficients, fit.noise**2] == pytest.approx(judge, abs=0.01)


@pytest.mark.parametrize(
    ("order", "coefficients"),
    [
        (ArimaOrder(2, 0, 1), (0.5, 0.2, -0.3)),
        (ArimaOrder(0, 1, 1), (-0.9,)),
        (ArimaOrder(1, 0, 0, 1, 1, 1, 4), (0.5, 0.3, -0.6)),
    ],
)
def test_surprises_are_those_of_statsmodels(order, coefficients):
    series = arma(np.random.default_rng(1), [0.5], length=40)
    judge = SARIMAX(series, order=order[:3], seasonal_order=order[3:]).filter([*coefficients, 4.0])
    expected = judge.standardized_forecasts_error[0, order.lost :]
    assert Arima((0.0,), order, coefficients, 2.0).surprises(series) == pytest.approx(expected, abs=1e-3)


def test_the_order_is_found():
    random = np.random.default_rng(2)
    assert str(fit_arima([arma(random, [0.5, -0.4]) for _ in range(12)]).order) == "ARIMA(2,0,0)"
    seasonal = fit_arima([wave(random) for _ in range(12)]).order
    assert seasonal.is_seasonal and seasonal.period == 12


def test_the_jump_between_batches_is_not_learned():
    random = np.random.default_rng(3)
    model = fit_arima([random.normal(size=60).cumsum() + 1_000 * random.normal() for _ in range(12)])
    assert model.order.d == 1 and model.noise == pytest.approx(1, abs=0.1)


def test_forecasts_beat_the_naive_one_and_their_bands_hold():
    random = np.random.default_rng(4)
    series = [np.arange(100) / 2 + arma(random, [0.6]) for _ in range(40)]
    found = errors(backtest(fit_arima(series[:20]), series[20:]))
    assert found["forecast"] < found["naive"] / 5 and 0.83 < found["within_band"] < 0.95


def test_a_forecast_sees_nothing_of_what_it_forecasts():
    random = np.random.default_rng(5)
    model, series = fit_arima([arma(random, [0.8]) for _ in range(8)]), arma(random, [0.8])
    series[48:50] = np.nan
    changed = series + 100 * (np.arange(100) >= 50)
    assert backtest(model, [series])[0].forecast.tolist() == backtest(model, [changed])[0].forecast.tolist()


def test_trend_and_season_are_told_apart():
    random = np.random.default_rng(6)
    parts = decompose([np.arange(100) / 10 + wave(random) for _ in range(4)])
    assert parts.period == 12 and np.abs(parts.trend - np.arange(100) / 10).mean() < 0.2
    assert period_of([arma(random, [0.8]) for _ in range(8)]) == 0


@settings(max_examples=examples(40), deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([0.0, 1.0, 1.0, 5.0, 1e9, np.nan]), max_size=30), max_size=6))
def test_any_readings_give_a_finite_model_or_none(readings):
    series = [np.array(one, float) for one in readings]
    if model := fit_arima(series):
        assert all(np.isfinite(model.surprises(one)).all() for one in series)
        assert all(np.isfinite(one.forecast).all() for one in backtest(model, series))
        assert np.isfinite(decompose(series).trend).all()
