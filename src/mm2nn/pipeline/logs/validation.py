"""Validates a soft sensor forward in time: each fold runs through the log as it would in use."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mm2nn.common.errors import InputError
from mm2nn.common.parallel import one_thread
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.expressions import Reference, call
from mm2nn.ir.predictor import OK, STATUS
from mm2nn.ir.program import Program
from mm2nn.learning.cross_validation import cross_validate
from mm2nn.learning.domain import Domain
from mm2nn.learning.dynamics.course import Log
from mm2nn.learning.linear import fit_linear
from mm2nn.learning.outliers import outlier_mask
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.intervals import Errors, Interval, conformal_quantile
from mm2nn.pipeline.logs.error_bars import OVERDUE, ErrorBars, LabErrors, step_of
from mm2nn.pipeline.logs.fit import LogFit, fit_log
from mm2nn.pipeline.logs.history import error_bar_field
from mm2nn.pipeline.safeguards import add_safeguards
from mm2nn.pipeline.schemes import FEWEST_TRAINING_ROWS
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.sequence import growth_ahead, last_known
from mm2nn.pipeline.validation import BASELINE_ROWS, Validation, read_outputs
from mm2nn.scoring.log_schema import LogSchema
from mm2nn.transforms.search_state import NetworkFile, Task

SHARES = (1 / 2, 2 / 3, 5 / 6)
STRETCHES = 60
EVENNESS = 0.85
MOST_COPIED = 8_000_000  # cells; a larger log is not copied to other processes, and its fits take turns


def forward_splits(log: Log, places: Indices) -> list[Split]:
    """The last half of the rows in three parts. Each learns only from the values that were reported before it began."""
    clock, starts = log.clock[places], [int(share * len(places)) for share in SHARES]
    splits = [
        Split(np.flatnonzero(clock <= clock[start] - max(log.reported_after, 1)), np.arange(start, stop))
        for start, stop in zip(starts, [*starts[1:], len(places)], strict=True)
    ]
    return [split for split in splits if len(split.train) >= FEWEST_TRAINING_ROWS]


def stretches(rows: int) -> Indices:
    """The groups of a log's rows: neighbours err alike."""
    return np.arange(rows) * min(STRETCHES, rows) // rows


@dataclass(frozen=True, eq=False)
class LogValidation(Validation):
    """Its interval is the one that holds with no value from the lab. It is sized on all rows, whatever their status."""

    uncorrected: Numbers  # the estimates of the tested rows, without the lab
    factors: Numbers | None = None  # with a lab: how far each tested row's interval had adapted
    half_width: float = 0.0  # likewise: the usual one, while it reports on time

    @property
    def blind(self) -> Errors:
        return replace(self.errors(self.planned), predicted=self.uncorrected)

    @cached_property
    def growth(self) -> float:
        return 1.0 if self.planned.is_category or self.factors is not None else growth_ahead(self.blind.residuals)

    @cached_property
    def interval(self) -> Interval | None:
        return None if self.planned.is_category else _blind_interval(self.blind, self.domain)

    def coverage(self, score: Score) -> float:
        """The share of the tested rows that lie in intervals which were calibrated without their fold."""
        errors, covered = self.errors(score), list[bool]()
        for own in (score.fold == fold for fold in np.unique(score.fold) if (score.fold != fold).any()):
            if self.factors is None:
                interval = _blind_interval(errors.only(~own), self.domain)
                covered += interval.covers(errors.measured[own], errors.predicted[own]).tolist()
            else:
                sizes = np.abs(errors.residuals) / self.factors
                covered += (sizes[own] <= conformal_quantile(sizes[~own], errors.groups[~own])).tolist()
        return float(np.mean(covered or [False]))


def _blind_interval(errors: Errors, domain: Domain) -> Interval:
    """A drift moves all predictions alike, so it is nowhere much narrower than on the whole."""
    interval = Interval.calibrate(errors, domain, drifting=True)
    least = EVENNESS * conformal_quantile(np.abs(errors.residuals), errors.groups)
    below, above = (tuple(max(reach, least) for reach in side) for side in (interval.below, interval.above))
    return replace(interval, below=below, above=above).widened(growth_ahead(errors.residuals))


class _Outcome(NamedTuple):
    """Of one fold, for its test rows."""

    predicted: Numbers
    linear: Numbers
    chosen: Indices
    is_ok: Mask
    uncorrected: Numbers
    overdue: Numbers  # the errors after each number of missed lab values


def fit_and_validate_log(
    variables: Program, schema: LogSchema, task: Task, rows: Rows, splits: list[Split], network_file: NetworkFile | None
) -> tuple[LogFit, LogValidation]:
    """The fit on the whole log, with its interval and status, and the scores of the same fit on the folds."""
    assert task.log
    name, last_fit = task.metric.name, partial(fit_log, variables, schema, network_file=network_file)
    test = partial(_forward, variables, schema)
    nouns, is_large = ("row", "later rows"), task.log.table.size > MOST_COPIED
    final, outcomes = cross_validate(last_fit, test, task, rows, splits, name, nouns, locally=is_large)
    tested, clock = np.concatenate([split.test for split in splits]), task.log.clock[rows.table.index]
    fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    own = _Outcome._make(map(np.concatenate, zip(*outcomes, strict=True)))
    is_fair = ~outlier_mask((one for one in final.outliers if not one.may_be_real), len(rows))
    is_declined = np.isnan(own.predicted).any(axis=1)
    if (kept := ~is_declined & is_fair[tested]).sum() < FEWEST_TRAINING_ROWS:
        raise InputError(
            f"{name} can't be validated: its later rows lack readings or levels that the earlier ones have"
        )
    declined = int((is_declined & is_fair[tested]).sum())
    score = Score(
        "later", tested, fold, rows.targets[tested], *own[:4], declined, task.inspection, task.metric.levels
    ).only(kept)
    last = last_known(rows.targets, clock, max(task.log.reported_after, 1), is_fair)
    validation = LogValidation(
        score, None, False, None, rows.groups, rows.order, final.domain, last, own.uncorrected[kept]
    )
    with one_thread():
        return _finish(
            final, validation, LabErrors(clock[score.rows], own.overdue[kept], rows.groups[score.rows]), rows
        )


def _finish(final: LogFit, validation: LogValidation, lab: LabErrors, rows: Rows) -> tuple[LogFit, LogValidation]:
    interval, history, score = validation.interval, final.history, validation.planned
    if interval and history.correction:
        bars, given = ErrorBars.unfitted(history.correction, lab), error_bar_field(final.task.metric)
        blind = float(np.median(interval.reaches(validation.blind)))
        history = replace(history, error_bars=bars.calibrated(history.correction, lab, blind))
        assert history.error_bars
        validation, blind = (
            replace(validation, factors=bars.factors(lab), half_width=history.error_bars.half_widths[0]),
            history.error_bars.half_widths[-1],
        )
        reach = call("if", call("isMissing", Reference(given.name)), blind, call("abs", Reference(given.name)))
        interval = Interval((0.0,), (blind,), (blind,), final.domain, reach=reach)
    places = rows.table.index[score.rows]
    learned = np.flatnonzero(places.isin(final.rows.table.index))
    tested, errors = final.rows.table.loc[places[learned]], validation.errors(score).only(learned)
    blank = {field.name: np.nan for field in final.predictor.program.fields if field.name not in tested}
    taught = replace(final.rows, table=final.rows.table.assign(**blank))
    final = add_safeguards(
        replace(final, history=history, rows=taught), taught, interval, tested.assign(**blank), errors
    )
    if history.error_bars:
        core, program = final.predictor, final.predictor.program
        final = replace(final, predictor=replace(core, program=Program((*program.fields, given), program.steps)))
        final = replace(final, rows=replace(taught, table=taught.table.assign(**{given.name: np.nan})))
    return final, validation


def _forward(variables: Program, schema: LogSchema, task: Task, rows: Rows, split: Split) -> _Outcome:
    assert task.log
    training, start, rows = rows.take(split.train), int(split.test[0]), rows.take(np.arange(split.test[-1] + 1))
    fitted, places = fit_log(variables, schema, task, training), rows.table.index.to_numpy()
    outputs = fitted.run(task.log, places)
    predicted, chosen = read_outputs(outputs.iloc[start:], task.metric)
    blind = outputs.iloc[:, 0].to_numpy() if not task.metric.levels else np.zeros(len(rows))
    overdue = np.zeros((len(rows), len(OVERDUE)))
    if correction := fitted.history.correction:
        reports = fitted.history.dynamics.reports(task.log, places, rows.targets[:, 0], blind)
        later = (correction.delayed(missed * step_of(correction)) for missed in OVERDUE)
        overdue[~np.isnan(blind)] = np.column_stack([one(reports) for one in later])
    is_ok = (outputs[STATUS] == OK).to_numpy()[start:]
    linear = _same_row_line(task, fitted, training, rows)[start:]
    return _Outcome(predicted, linear, chosen, is_ok, fitted.domain.clip(blind[start:]), overdue[start:])


def _same_row_line(task: Task, fitted: LogFit, training: Rows, rows: Rows) -> Numbers:
    """What a linear fit predicts from the inputs as they stand in the same row."""
    assert task.log
    table = task.log.table[list(fitted.preparation.inputs)].ffill()
    table = table.assign(
        **{name: table[name].clip(*one.limits) for name, one in fitted.history.dynamics.sensors.items()}
    )
    sample = training.sample(BASELINE_ROWS, np.random.default_rng(task.seed))
    preparation = Preparation.learn(table.loc[sample.table.index], table.columns)
    features = preparation.linear_features()
    line = fit_linear(preparation.matrix(table.loc[sample.table.index], features), sample.targets)
    return fitted.domain.clip(line(preparation.matrix(table.loc[rows.table.index], features)))
