"""The forecasts of a result: learned from the earlier batches, tried on the later ones, and drawn."""

import logging

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from mm2nn.analyses.batches.dataset import BatchSet
from mm2nn.analyses.batches.job import BatchesJob
from mm2nn.analyses.batches.summary import Forecasts, SensorForecast
from mm2nn.analyses.batches.train.arima import FEWEST_SAMPLES, fit_arima
from mm2nn.analyses.batches.train.forecasts import (
    Decomposition,
    ForecastTrial,
    backtest,
    decompose,
    errors,
    sample_evenly,
    series_of,
)
from mm2nn.common.text import titled
from mm2nn.reporting.drawing import BLUE, GREY, INK, ORANGE, WIDE, draw_figure

LOOK_BACK = 150
HELD_OUT = 4  # the last part of so many
CLEARLY = 0.95  # times the naive error
MOST_CHARTS = 12

progress = logging.getLogger(__name__)


def draw_forecast(label: str, trial: ForecastTrial, parts: Decomposition) -> Markup:
    """A forecast against what was measured, beside the STL decomposition of its series."""

    def draw(figure: Figure) -> None:
        rows = ["trend", "season", "rest"] if parts.period else ["trend", "rest"]
        grid = figure.subplot_mosaic([["forecast", row] for row in rows])
        axes, series = grid["forecast"], np.r_[trial.past, trial.measured]
        ahead, shown = np.arange(len(trial.past), len(series)), np.arange(len(series))[-LOOK_BACK:]
        axes.fill_between(ahead, trial.forecast - trial.band, trial.forecast + trial.band, color=BLUE, alpha=0.15, lw=0)
        axes.plot(shown, series[shown], color=INK, linewidth=0.8, label="measured")
        axes.plot(ahead, trial.forecast, color=BLUE, label="forecast")
        axes.plot(ahead, trial.naive, "--", color=ORANGE, linewidth=1, label="last reading")
        axes.set(xlabel="sample of the phase", ylabel=label)
        axes.legend(loc="upper left", ncols=3, fontsize=8, bbox_to_anchor=(0, 1.12), columnspacing=1)
        grid["trend"].plot(parts.measured, color=GREY, linewidth=0.6)
        curves = {"trend": parts.trend, "season": parts.season, "rest": parts.measured - parts.trend - parts.season}
        for row in rows:
            grid[row].plot(curves[row], color=BLUE, linewidth=1)
            grid[row].set(ylabel=row)
            grid[row].tick_params(labelbottom=row == "rest")
        grid["rest"].set(xlabel="sample of the phase")

    return draw_figure(draw, width=WIDE, height=2.9)


def evaluate_forecasts(job: BatchesJob, batches: BatchSet) -> tuple[Forecasts, dict[str, Markup]]:
    """Fits and tests an ARIMA model for each sensor and phase. The charts are by their caption."""
    progress.info("%s: forecasting", job.folder)
    layout, runs = batches.layout, list(sample_evenly(batches.runs(), len(batches.names)).values())
    earlier = len(runs) - max(len(runs) // HELD_OUT, 2)
    learned, held_out = series_of(runs[:earlier], layout), series_of(runs[earlier:], layout)
    rows, shown, left_out = list[SensorForecast](), [], []
    for (phase, sensor), series in learned.items():
        name, step = layout.sensors[sensor], layout.phases[phase]
        if name not in job.forecast:
            continue
        title, model = f"{name} in phase {step}" if step else name, fit_arima(series)
        if not (model and (tried := backtest(model, held_out[phase, sensor]))):
            left_out.append(title)
            continue
        found, unit = errors(tried), job.units[name]
        rows.append(
            SensorForecast(
                sensor=name,
                phase=step,
                unit=unit,
                model=str(model.order),
                samples_ahead=int(np.median([len(one.measured) for one in tried])),
                error=found["forecast"],
                error_last_reading=found["naive"],
                error_usual_course=found["usual"],
                within_band=found["within_band"],
            )
        )
        gain = found["forecast"] / (min(found["naive"], found["usual"]) or np.nan)
        shown.append(
            (np.nan_to_num(gain, nan=np.inf), f"{title}: {model.order}", titled(name, unit), tried[-1], series)
        )
    charts = {
        caption: draw_forecast(label, trial, decompose(series))
        for _, caption, label, trial, series in sorted(shown, key=lambda one: one[0])[:MOST_CHARTS]
    }
    verdict = (
        f"Of {len(rows)} forecasts, {sum(row.error < CLEARLY * row.error_last_reading for row in rows)} clearly "
        f"beat holding the last reading, and {sum(one[0] < CLEARLY for one in shown)} the usual course as well. "
        f"Their 90% bands held {np.mean([row.within_band for row in rows]):.0%} of the readings."
        if rows
        else f"A forecast takes a signal that varies, in phases of {FEWEST_SAMPLES} samples or more; none does."
    )
    later = len(runs) - earlier
    return Forecasts(verdict=verdict, learned_from=earlier, tried_on=later, models=rows, left_out=left_out), charts
