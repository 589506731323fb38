"""The fit of a soft sensor: the rules on its terms, the bias update, and the history around the result."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf

import numpy as np
import pandas as pd

from mm2nn.common.parallel import one_thread
from mm2nn.common.text import duration
from mm2nn.ir.columns import Indices, Numbers
from mm2nn.ir.expressions import Expression, Reference, call
from mm2nn.ir.history import in_core
from mm2nn.ir.predictor import STATUS, Predictor
from mm2nn.ir.program import Define, Program
from mm2nn.learning.domain import Domain
from mm2nn.learning.dynamics.correction import Correction, Reports
from mm2nn.learning.dynamics.course import Log
from mm2nn.learning.dynamics.dynamics import Dynamics
from mm2nn.learning.preparation import NumberInput, Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import ACCEPTED, Stage, assemble
from mm2nn.pipeline.fit import Fit, learnable_rows, outliers_of, run_rules, train_stage
from mm2nn.pipeline.logs.history import History, correction_field, uncorrected
from mm2nn.pipeline.logs.term_checks import with_term_checks
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.transforms.search_state import Decision, NetworkFile, SearchState, Task

RULE = "follow_lab"
TAILS = 0.05  # of its estimates on the training rows, which a model with no skill does not reach again
_TAMED, _CORRECTED = "log.estimate", "log.corrected"


@dataclass(frozen=True, eq=False)
class LogFit(Fit):
    """Its `predictor` is the stateless core."""

    history: History = field(kw_only=True)
    rows: Rows = field(kw_only=True)  # that it learned from, with the terms

    @property
    def sensor(self) -> Predictor:
        """The core with its history."""
        core = with_term_checks(self.predictor, self.history.dynamics, self.preparation.inputs)
        name = uncorrected(self.task.metric)
        if self.history.correction:
            estimate: Expression = Reference(_TAMED)
            shown = Define(
                name, call("if", Reference(ACCEPTED), estimate) if ACCEPTED in core.program.names() else estimate
            )
            core = replace(core, program=core.program.then(shown), outputs=(*core.outputs[:-1], name, STATUS))
        return self.history.around(core)

    def run(self, log: Log, places: Indices) -> pd.DataFrame:
        """The outputs at these rows of a log, and the uncorrected estimate."""
        sensor, table = self.sensor, log.table.iloc[: places.max() + 1]
        inner = (in_core(uncorrected(sensor.metric)),) if self.history.correction else ()
        sensor = replace(sensor, outputs=(*inner, *sensor.outputs))
        table = table.assign(**{field.name: np.nan for field in sensor.program.fields if field.name not in table})
        ends = pairwise([*log.starts[log.starts < len(table)], len(table)])
        return pd.concat([sensor.evaluate(table.iloc[start:stop]) for start, stop in ends]).iloc[places]


def fit_log(
    variables: Program, schema: LogSchema, task: Task, rows: Rows, network_file: NetworkFile | None = None
) -> LogFit:
    """It sees the log only up to the last of the rows. `variables` are worked out from the log's fields."""
    assert task.log
    with one_thread():
        outliers = tuple(one for one in outliers_of(task, rows) if one.name not in task.log.dead_times)
        state = run_rules(task, rows := learnable_rows(task, rows, outliers), network_file)
        assert state.dynamics
        stage = replace(train_stage(state), domain=rows.domain, outliers=outliers)
        stage, limits = _with_ranges_of_the_log(stage, state.dynamics), _taming(stage, state)

        def assembled(stage: Stage, correction: Correction | None) -> LogFit:
            assert state.dynamics
            stage = _with_ending(stage, limits, is_corrected=correction is not None)
            history = History(variables, schema, state.dynamics, correction)
            return LogFit(**vars(stage), predictor=assemble(stage), history=history, rows=state.rows)

        if not task.log.reported_after:
            return assembled(stage, None)
        log, places, measured = state.dynamics.log, rows.table.index.to_numpy(), rows.targets[:, 0]
        if len(state.rows) > len(rows) / 2:
            reports = state.dynamics.reports(log, *_held_out(state))
        else:  # too many rows to learn from them all, and so too many to be fitted by heart
            estimates = assembled(stage, None).run(log, places).iloc[:, 0].to_numpy()
            reports = state.dynamics.reports(log, places, measured, estimates)
        correction = Correction.unfitted(log, log.clock[places], measured).fit(reports)
        return assembled(replace(stage, trace=(*stage.trace, _describe(correction, reports, log))), correction)


def _held_out(state: SearchState) -> tuple[Indices, Numbers, Numbers]:
    """Places in the log, their measured values, and the estimates of the folds."""
    tested, measured = state.trial.held_out, state.rows.targets[:, 0]
    estimates = state.plans[-1].held_out[:, 0] if state.plans else np.full(len(tested), measured.mean())
    return state.rows.table.index.to_numpy()[tested], measured[tested], estimates


def _with_ranges_of_the_log(stage: Stage, dynamics: Dynamics) -> Stage:
    """The rows that have the metric may be few, and a filter narrows a signal's range."""
    inputs = dict(stage.preparation.inputs)
    for name, sensor in dynamics.sensors.items():
        if isinstance(given := inputs.get(name), NumberInput):
            is_logarithmic = given.origin is not None and any(one.input == name for one in stage.trained.features)
            inputs[name] = replace(given, low=given.low if is_logarithmic else sensor.low, high=sensor.high)
    return replace(stage, preparation=Preparation(inputs))


def _taming(stage: Stage, state: SearchState) -> tuple[float, float]:
    """The least and the greatest estimate. The less skill it has shown, the closer it stays to its usual ones."""
    if state.task.family != "dynamic" or not state.plans:
        return -inf, inf
    estimates = assemble(stage).evaluate(state.rows.table).iloc[:, 0].to_numpy()
    unexplained = min(np.mean(np.subtract(*_held_out(state)[1:]) ** 2) / state.rows.targets.var(), 1)
    low, high = np.nanquantile(estimates, [TAILS * unexplained**2, 1 - TAILS * unexplained**2])
    room = (high - low) * min(TAILS * (1 - unexplained) / max(unexplained, 1e-9), 1)
    return float(low - room), float(high + room)


def _with_ending(stage: Stage, limits: tuple[float, float], *, is_corrected: bool) -> Stage:
    """Only the lab can move the estimate beyond the limits."""
    trained, task = stage.trained, stage.task
    if task.metric.levels:
        return stage
    steps = [Define(_TAMED, Domain(*limits).clipped(Reference(trained.estimates[0])))]
    if is_corrected:
        given = correction_field(task.metric)
        added = call("if", call("isMissing", Reference(given.name)), 0, Reference(given.name))
        steps.append(Define(_CORRECTED, call("+", Reference(_TAMED), added)))
        task = replace(task, variables=Program((*task.variables.fields, given), task.variables.steps))
    return replace(
        stage, task=task, trained=replace(trained, steps=(*trained.steps, *steps), estimates=steps[-1].gives)
    )


def _describe(correction: Correction, reports: Reports, log: Log) -> Decision:
    gain = 1 - np.sqrt(np.mean(correction(reports) ** 2) / (np.mean(reports.residuals**2) or 1))
    way = "an autoregression on the reported errors" if correction.is_autoregressive else "a bias filter"
    if correction.refit:
        window = correction.residuals.time_constants[correction.refit.horizon] * log.period
        way = f"a refit of the gains on about the last {duration(window)}, with {way},"
    effect = (
        f"takes {gain:.0%} off the error" if gain >= 0.01 else "gains nothing on these rows, but will follow a drift"
    )
    return Decision(RULE, f"{way} {effect}")
