"""What a soft sensor adds to a result: its dead times, step responses, course over time, and the list of its terms."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter

from mm2nn.analyses.predict.report.bayes import PredictParts
from mm2nn.analyses.predict.report.step_response import StepResponse, step_response
from mm2nn.analyses.predict.summary import SignalResponse, SoftSensorFacts
from mm2nn.common.text import amount, titled
from mm2nn.data import write_csv
from mm2nn.data.times import Times
from mm2nn.ir.columns import Numbers
from mm2nn.ir.history import steady_state
from mm2nn.ir.stateful import NEVER
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.logs.fit import LogFit
from mm2nn.pipeline.validation import Validation
from mm2nn.reporting.drawing import BLUE, GREY, INK, ORANGE, WIDE, draw_chart, draw_panels, plot_dots

TERMS = "terms.csv"
MOST_DRAWN, SHOWN_ROWS = 9, 600
DATED_FROM = 600  # seconds; a shorter stretch has too few minutes to mark


def in_steady_state(fitted: LogFit) -> tuple[Fit, pd.DataFrame]:
    """The fit with the predictor for inputs that stand still, and the rows that it learned from as that reads them."""
    steady, table = steady_state(fitted.sensor), fitted.history.dynamics.log.table.ffill().loc[fitted.rows.table.index]
    for name, sensor in fitted.history.dynamics.sensors.items():
        table[name] = table[name].clip(sensor.low, sensor.high)
    return replace(fitted, predictor=steady), table


def add_soft_sensor(
    fitted: LogFit, validation: Validation, clock: Numbers, times: Times | None, parts: PredictParts
) -> None:
    """`clock` and `times` are of the rows that have the metric."""
    dynamics, metric = fitted.history.dynamics, fitted.task.metric
    period = dynamics.log.period
    steps = {name: step_response(fitted, name) for name in dynamics.sensors if not metric.levels}
    responses = [_describe(fitted, name, steps.get(name)) for name in dynamics.sensors]
    inputs = [field.column for field in fitted.predictor.program.fields]
    parts.summary.soft_sensor = SoftSensorFacts(
        period=period, reported_after=fitted.history.schema.reported_after, responses=responses, stateless_inputs=inputs
    )
    parts.files[TERMS] = partial(write_csv, _list_terms(fitted))
    if drawn := [one.signal for one in responses if one.is_shown and steps][:MOST_DRAWN]:
        parts.figures["steps"] = _draw_steps(fitted, {name: steps[name] for name in drawn})
    if not metric.levels:
        parts.figures["course"] = _draw_course(titled(metric.name, metric.unit), validation, clock, period, times)


def _describe(fitted: LogFit, signal: str, step: StepResponse | None) -> SignalResponse:
    log, found = fitted.history.dynamics.log, fitted.history.dynamics.responses[signal]
    tap, is_stated = step.tap if step else found.tap, len(set(log.dead_times[signal])) == 1
    return SignalResponse(
        signal=signal,
        dead_time=tap.delay * log.period,
        time_constant=tap.time_constant * log.period,
        is_shown=bool(found.evidence or is_stated) and (not step or bool(step.peak)),
        is_stated=is_stated,
        gain=float(step.changes[-1] / step.size) if step else None,
        passing_gain=step.peak / step.size if step and step.is_passing else None,
        unit=fitted.task.units.get(signal, ""),
    )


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


def _time_axis(axes: Axes, seconds: Numbers, label: str) -> Numbers:
    size, unit = next(
        (pair for pair in ((86_400, "days"), (3_600, "h"), (60, "min")) if seconds.max() >= 4 * pair[0]), (1, "s")
    )
    axes.set_xlabel(f"{label} [{unit}]")
    return seconds / size


def _date_axis(axes: Axes, seconds: Numbers) -> Numbers:
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=8))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(DateFormatter("%H:%M\n%Y-%m-%d"))  # type: ignore[no-untyped-call]
    return seconds / 86_400  # matplotlib counts days from 1970


def _draw_steps(fitted: LogFit, steps: dict[str, StepResponse]) -> Markup:
    dynamics, metric, names = fitted.history.dynamics, fitted.task.metric, list(steps)

    def draw(axes: Axes, place: int) -> None:
        changes, delay = np.append(0, steps[names[place]].changes), steps[names[place]].tap.delay
        along = _time_axis(
            axes, np.arange(-1, len(changes) - 1, dtype=np.float64) * dynamics.log.period, "after the step"
        )
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axvline(along[delay + 1], color=ORANGE, linewidth=1, linestyle=":")
        axes.plot(along, changes, color=BLUE, drawstyle="steps-post" if len(along) < 40 else "default")
        axes.set_ylabel(titled(f"change of {metric.name}", metric.unit) * (place % 3 == 0))

    titles = [f"{name} rises by {amount(steps[name].size, fitted.task.units.get(name, ''))}" for name in names]
    return draw_panels(draw, titles, min(len(names), 3), 2.4, WIDE * min(len(names) + 0.4, 3) / 3)


def _draw_course(title: str, validation: Validation, clock: Numbers, period: float, times: Times | None) -> Markup:
    """The latest of the tested rows. A break between recordings is drawn as short."""
    score = validation.planned.only(np.arange(len(validation.planned.rows))[-SHOWN_ROWS:])
    waits = np.diff(clock[score.rows], prepend=clock[score.rows[0]])
    seconds = np.cumsum(np.where(waits < NEVER, waits, 5 * np.median(waits))) * period

    is_dated = times and times.notation == "dates" and (waits < NEVER).all() and seconds[-1] >= DATED_FROM
    dates = times.wall[score.rows] if times and is_dated else None

    def draw(axes: Axes) -> None:
        along = _time_axis(axes, seconds, "time") if dates is None else _date_axis(axes, dates)
        axes.plot(along, score.predicted[:, 0], color=BLUE, linewidth=1.2, label="predicted")
        plot_dots(axes, along, score.measured[:, 0], INK, ms=3, label="measured")
        axes.set_ylabel(title)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)

    return draw_chart(draw, WIDE, 2.8)
