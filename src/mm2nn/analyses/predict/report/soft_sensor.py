"""What a soft sensor adds to a result: its dead times, step responses, course over time, and the list of its terms."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from mm2nn.analyses.predict.report.bayes import PredictParts
from mm2nn.analyses.predict.summary import SignalResponse, SoftSensorFacts
from mm2nn.common.text import amount, titled
from mm2nn.data import write_csv
from mm2nn.ir.columns import Numbers
from mm2nn.ir.history import steady_state
from mm2nn.ir.stateful import NEVER, Lag
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.logs.fit import LogFit
from mm2nn.pipeline.validation import Validation
from mm2nn.reporting.drawing import BLUE, GREY, INK, ORANGE, WIDE, draw_chart, draw_panels, plot_dots

TERMS = "terms.csv"
MOST_DRAWN, STEPPED_ROWS, SHOWN_ROWS = 9, 25, 600


def in_steady_state(fitted: LogFit) -> tuple[Fit, pd.DataFrame]:
    """The fit with the predictor for inputs that stand still, and the rows that it learned from as that reads them."""
    steady, table = steady_state(fitted.sensor), fitted.history.dynamics.log.table.ffill().loc[fitted.rows.table.index]
    for name, sensor in fitted.history.dynamics.sensors.items():
        table[name] = table[name].clip(sensor.low, sensor.high)
    return replace(fitted, predictor=steady), table


def add_soft_sensor(fitted: LogFit, validation: Validation, clock: Numbers, parts: PredictParts) -> None:
    """`clock` has the tick of each row that has the metric."""
    dynamics, metric = fitted.history.dynamics, fitted.task.metric
    period = dynamics.log.period
    steps = {name: _step_response(fitted, name) for name in dynamics.sensors if not metric.levels}
    responses = [
        SignalResponse(
            signal=name,
            dead_time=response.tap.delay * period,
            time_constant=response.tap.time_constant * period,
            is_shown=bool(response.evidence),
            gain=float(steps[name][1][-1] / steps[name][0]) if steps else None,
            unit=fitted.task.units.get(name, ""),
        )
        for name, response in dynamics.responses.items()
    ]
    inputs = [field.column for field in fitted.predictor.program.fields]
    parts.summary.soft_sensor = SoftSensorFacts(
        period=period, reported_after=fitted.history.schema.reported_after, responses=responses, stateless_inputs=inputs
    )
    parts.files[TERMS] = partial(write_csv, _list_terms(fitted))
    if drawn := [name for name in steps if dynamics.responses[name].evidence][:MOST_DRAWN]:
        parts.figures["steps"] = _draw_steps(fitted, {name: steps[name] for name in drawn})
    if not metric.levels:
        parts.figures["course"] = _draw_course(titled(metric.name, metric.unit), validation, clock, period)


def _list_terms(fitted: LogFit) -> pd.DataFrame:
    dynamics, read = fitted.history.dynamics, {field.name for field in fitted.predictor.program.fields}
    period = dynamics.log.period
    rows = [
        (name, signal, tap.delay * period, tap.time_constant * period, period, *dynamics.sensors[signal].limits)
        for name, (signal, tap) in sorted(dynamics.terms.items(), key=lambda pair: pair[1])
        if name in read
    ]
    headings = ["input", "signal", "dead time [s]", "time constant [s]", "period [s]", "held above", "held below"]
    return pd.DataFrame(rows, columns=headings)


def _step_response(fitted: LogFit, signal: str) -> tuple[float, Numbers]:
    """A step of about one standard deviation, and the mean change of the prediction in each tick after it.

    The step is added to the terms of ordinary rows, since a steady middle of all signals may never have occurred.
    """
    dynamics, core, table = fitted.history.dynamics, fitted.predictor, fitted.rows.table
    taps = {name: tap for name, (of, tap) in dynamics.terms.items() if of == signal}
    size, main = float(f"{table[signal].std():.1g}") or 1.0, dynamics.responses[signal].tap
    ticks = int(max(1.5 * main.delay + 5 * main.time_constant, 12))
    lag = Lag(tuple(taps.values()), 1)
    shares = lag.run(lag.initial(), np.append(0, np.ones(ticks)), np.append(NEVER, np.ones(ticks)))[:, :-2]
    shares = shares[drawn := np.unique(np.linspace(0, ticks, 120).astype(int))]
    rows = table.iloc[np.linspace(0, len(table) - 1, STEPPED_ROWS).astype(int).repeat(len(shares))]
    moved = rows.assign(
        **{name: rows[name] + size * (np.tile(shares[:, k], STEPPED_ROWS) - 0.5) for k, name in enumerate(taps)}
    )
    predicted = core.evaluate(moved).iloc[:, 0].to_numpy().reshape(STEPPED_ROWS, -1)
    return size, np.interp(np.arange(ticks + 1), drawn, np.nan_to_num(predicted - predicted[:, :1]).mean(axis=0))


def _time_axis(axes: Axes, seconds: Numbers, label: str) -> Numbers:
    size, unit = next(
        (pair for pair in ((86_400, "days"), (3_600, "h"), (60, "min")) if seconds.max() >= 4 * pair[0]), (1, "s")
    )
    axes.set_xlabel(f"{label} [{unit}]")
    return seconds / size


def _draw_steps(fitted: LogFit, steps: dict[str, tuple[float, Numbers]]) -> Markup:
    dynamics, metric, names = fitted.history.dynamics, fitted.task.metric, list(steps)

    def draw(axes: Axes, place: int) -> None:
        changes, delay = steps[names[place]][1], dynamics.responses[names[place]].tap.delay
        along = _time_axis(
            axes, np.arange(-1, len(changes) - 1, dtype=np.float64) * dynamics.log.period, "after the step"
        )
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axvline(along[delay + 1], color=ORANGE, linewidth=1, linestyle=":")
        axes.plot(along, changes, color=BLUE, drawstyle="steps-post" if len(along) < 40 else "default")
        axes.set_ylabel(titled(f"change of {metric.name}", metric.unit) * (place % 3 == 0))

    titles = [f"{name} rises by {amount(steps[name][0], fitted.task.units.get(name, ''))}" for name in names]
    return draw_panels(draw, titles, min(len(names), 3), 2.4, WIDE * min(len(names) + 0.4, 3) / 3)


def _draw_course(title: str, validation: Validation, clock: Numbers, period: float) -> Markup:
    """The latest of the tested rows. A break between recordings is drawn as short."""
    score = validation.planned.only(np.arange(len(validation.planned.rows))[-SHOWN_ROWS:])
    waits = np.diff(clock[score.rows], prepend=clock[score.rows[0]])
    seconds = np.cumsum(np.where(waits < NEVER, waits, 5 * np.median(waits))) * period

    def draw(axes: Axes) -> None:
        along = _time_axis(axes, seconds, "time")
        axes.plot(along, score.predicted[:, 0], color=BLUE, linewidth=1.2, label="predicted")
        plot_dots(axes, along, score.measured[:, 0], INK, ms=3, label="measured")
        axes.set_ylabel(title)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)

    return draw_chart(draw, WIDE, 2.8)
