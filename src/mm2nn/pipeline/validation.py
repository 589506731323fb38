"""Runs the whole fit on each outer fold and on all rows, side by side on the machine's cores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mm2nn.common.errors import InputError
from mm2nn.common.parallel import one_thread, parallel_map
from mm2nn.data.splits import Split
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.predictor import OK, STATUS, Metric
from mm2nn.learning.cross_validation import MANY_ROWS, cross_validate
from mm2nn.learning.domain import Domain
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.linear import fit_linear
from mm2nn.learning.outliers import outlier_mask, without_outliers
from mm2nn.learning.preparation import Preparation
from mm2nn.learning.relevance import clustered_t_statistic
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.dissent import contradicted, flattened
from mm2nn.pipeline.fit import Fit, fit
from mm2nn.pipeline.intervals import LEVEL, Errors, Interval
from mm2nn.pipeline.safeguards import add_safeguards
from mm2nn.pipeline.schemes import FOLDS, Scheme
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.sequence import find_sort_column, growth_ahead, is_shuffled, last_known, wanders
from mm2nn.transforms.search_state import NetworkFile, Task

BASELINE_ROWS = 50_000
SMALL_ROWS, SMALL_INPUTS = 300, 30
FEWEST_LATEST = 20
MOST_WIDENING = 1.5
WORSE = 1.1  # times the error, where that wanders too
MUCH_WORSE, R2_LOST, BEYOND_CHANCE = 1.2, 0.05, 2.0  # times the error; in R²; in standard errors


@dataclass(frozen=True, eq=False)
class Validation:
    """The held-out scores of a fit, by each scheme."""

    planned: Score  # as the model asks, or on shuffled rows
    blocks: Score | None
    blocks_much_worse: bool
    sorted_by: str | None  # the column that explains why they are
    groups: Indices
    order: Indices | None
    domain: Domain
    last_values: Numbers | None  # of rows in time: the one that was known last, for each row
    dissent: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # the directions that the rows contradict
    flattened: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # others, whose inputs lost their effect

    def persistence(self, score: Score) -> Score | None:
        """How repeating the last known value does on the same rows."""
        if self.last_values is None:
            return None
        last = self.last_values[score.rows]
        return replace(score, predicted=last, chosen=last.argmax(axis=1))

    @cached_property
    def interval(self) -> Interval | None:
        """Of a number."""
        return None if self.planned.is_category else self._calibrate(self.leading.where_ok)

    @cached_property
    def growth(self) -> float:
        """Of the error on the rows to come, through drift."""
        is_in_sequence = self.planned.scheme != "groups" and not self.sorted_by
        return growth_ahead(_in_sequence(self.leading.where_ok, self.order)) if is_in_sequence else 1.0

    def coverage(self, score: Score) -> float:
        """The share of its rows with the status ok that lie in intervals which were calibrated without them."""
        score, calibration, covered = score.where_ok, self.leading.where_ok, []
        parts = score.fold if len(np.unique(score.fold)) > 1 else np.arange(len(score.rows)) * 2 // len(score.rows)
        for part in np.unique(parts):
            own = score.only(parts == part)
            if (others := ~np.isin(calibration.rows, own.rows)).any():
                covered += (
                    self._calibrate(calibration.only(others)).covers(own.measured[:, 0], own.predicted[:, 0]).tolist()
                )
        return float(np.mean(covered or [0]))

    def errors(self, score: Score) -> Errors:
        return Errors(score.measured[:, 0], score.predicted[:, 0], self.groups[score.rows])

    def _calibrate(self, score: Score) -> Interval:
        """Where a process drifts, the latest rows tell most of the next ones."""
        drifting = score.scheme in ("later", "blocks")
        interval = Interval.calibrate(self.errors(score), self.domain, drifting=drifting)
        latest = self.errors(score.only(score.fold == score.fold.max()))
        return interval.widened(
            max(self.growth, interval.shortfall(latest) if drifting and len(latest) >= FEWEST_LATEST else 1)
        )

    @property
    def leading(self) -> Score:
        return self.blocks if self.blocks and self.blocks_much_worse and not self.sorted_by else self.planned

    @property
    def fails_only_outside(self) -> bool:
        """Whether blocks lead only through rows that their status flags, as with two campaigns at unlike settings."""
        usual = self.leading.where_ok
        if self.leading is self.planned or usual is self.leading:
            return False
        return usual.rmse <= WORSE * self.planned.only(np.isin(self.planned.rows, usual.rows)).rmse

    @property
    def blocks_worse(self) -> bool:
        """If not by enough to lead. A learner that follows the rows more closely may then well be graded on them."""
        if not self.blocks or self.blocks.rmse < WORSE * self.planned.rmse:
            return False
        return _is_beyond_chance(self.blocks, self.planned, self.groups)

    @property
    def scores(self) -> tuple[Score, ...]:
        return (self.planned, self.blocks) if self.blocks else (self.planned,)


@dataclass(frozen=True, eq=False)
class DesignValidation(Validation):
    """A few runs are too few for a conformal interval, so theirs has a given width."""

    half_width: float

    @cached_property
    def growth(self) -> float:
        return 1.0

    def _calibrate(self, score: Score) -> Interval:
        return Interval((0.0,), (self.half_width,), (self.half_width,), self.domain)


def _half_width_of_design(fitted: Fit, score: Score) -> float:
    """Student's interval, widened for the choice of the terms as far as the left-out runs suggest.

    That is bounded, since a design that lacks a run may be unable to find an effect that the whole one shows.
    """
    from scipy.stats import t

    runs, tail = len(score.rows), (1 + LEVEL) / 2
    if not isinstance(fitted.trained, TrainedEffects):
        spread = score.rmse if fitted.preparation.inputs else score.measured.std(ddof=1) * np.sqrt(1 + 1 / runs)
        return float(t.ppf(tail, runs - 1) * spread)
    regression = fitted.trained.effects.regression
    classic = regression.half_width(LEVEL)
    return float(np.clip(t.ppf(tail, regression.error.freedom) * score.rmse, classic, MOST_WIDENING * classic))


def fit_and_validate(
    task: Task, rows: Rows, schemes: dict[Scheme, list[Split]], network_file: NetworkFile | None = None
) -> tuple[Fit, Validation]:
    """The fit on all rows, with its interval and status, and the scores of the same fit on the folds."""
    name = task.metric.name
    columns = rows.table[list(dict.fromkeys([*task.settings(), name]))]
    # Blocks of shuffled rows are one more shuffle, unless the errors turn out to follow the order of the rows.
    may_wait = schemes.keys() == {"shuffled", "blocks"} and is_shuffled(columns)
    first: dict[Scheme, list[Split]] = {"shuffled": schemes["shuffled"]} if may_wait else schemes
    folds = [split for found in first.values() for split in found]
    last_fit, is_design = partial(fit, network_file=network_file), "runs" in schemes and bool(task.design)
    informed = _favouring if _is_small(task, rows) else None
    final, results = cross_validate(last_fit, _held_out, task, rows, folds, name, locally=is_design, informed=informed)
    outcomes = dict(zip(folds, results, strict=True))
    planned, *others = (
        _score(scheme, rows, final, {split: outcomes[split] for split in found}) for scheme, found in first.items()
    )
    if not len(planned.rows):
        raise InputError(
            f"{name} can't be validated: each held-out row has a level or a gap that the other rows lack. "
            "Leave out inputs that only name the group or the date"
        )
    if may_wait and not _has_shuffled_errors(planned):
        others = [_score_blocks(task, rows, final, schemes["blocks"])]
    blocks = next((score for score in others if len(score.rows)), None)
    worse = blocks is not None and _much_worse(blocks, planned, rows)
    is_odd = worse or (blocks is not None and wanders(_in_sequence(planned, None)))
    cause = find_sort_column(columns) if is_odd else None
    is_sound = ~outlier_mask((one for one in final.outliers if one.name == name), len(rows))
    last = None if rows.order is None or is_design else last_known(rows.targets, rows.order.astype(float), 1, is_sound)
    validation = Validation(planned, blocks, worse, cause, rows.groups, rows.order, final.domain, last)
    if task.directions:
        validation = _with_dissent(validation, task, rows, final)
    if is_design:
        validation = DesignValidation(**vars(validation), half_width=_half_width_of_design(final, planned))
    leading, interval = validation.leading, validation.interval
    with one_thread():
        learned, tested = without_outliers(rows, final.outliers), rows.table.iloc[leading.rows]
        return add_safeguards(final, learned, interval, tested, validation.errors(leading)), validation


def _with_dissent(validation: Validation, task: Task, rows: Rows, final: Fit) -> Validation:
    read, score = final.task.variables.reduced_to(final.preparation.inputs).names(), validation.planned
    rows = without_outliers(rows, [one for one in final.outliers if one.name != task.metric.name]).take(score.rows)
    with one_thread():
        dissent = contradicted(task, read, rows, (score.measured - score.predicted)[:, 0])
        flat = flattened(task, final.predictor, rows)
    return replace(validation, dissent=dissent, flattened={name: flat[name] for name in flat if name not in dissent})


class _Outcome(NamedTuple):
    """Of one fold, for its test rows."""

    predicted: Numbers
    linear: Numbers
    chosen: Indices
    is_ok: Mask
    inputs: frozenset[str]
    offsets: Numbers  # of each row's block
    selected: Mapping[str, tuple[str, ...]]  # the inputs of each stage, by its metric


def _is_small(task: Task, rows: Rows) -> bool:
    """Whether luck has a say in selection, and the fits are too quick to gain from running side by side."""
    return len(rows) <= SMALL_ROWS and len(task.inputs) <= SMALL_INPUTS and not task.design


def _favouring(task: Task, outcomes: Sequence[_Outcome]) -> Task:
    """The scores are those of the folds' models, so they hold only for a final model that has what most of them had."""
    votes = Counter(name for one in outcomes for name in one.selected.get(task.metric.name, ()))
    favoured = frozenset(name for name, count in votes.items() if count > len(outcomes) / 2)
    return replace(task, favoured=favoured, upstream=tuple(_favouring(one, outcomes) for one in task.upstream))


def _held_out(task: Task, rows: Rows, split: Split) -> _Outcome:
    """What a whole fit, and a linear fit on the inputs that it kept, predict for the test rows."""
    training, test, metric = rows.take(split.train), rows.table.iloc[split.test], task.metric
    fitted = fit(task, training)
    outputs = fitted.predictor.evaluate(test)
    predicted, chosen = read_outputs(outputs, metric)
    sample = without_outliers(training, fitted.outliers).sample(BASELINE_ROWS, np.random.default_rng(task.seed))
    line = fit_linear(_plain_features(fitted, sample.table), sample.targets)
    linear = fitted.domain.clip(line(_plain_features(fitted, test)))
    is_ok = (outputs[STATUS] == OK).to_numpy()
    stages = (stage for stage in (fitted, *fitted.upstream) if not stage.read_whole)
    selected = {stage.task.metric.name: tuple(stage.preparation.inputs) for stage in stages}
    offsets = _block_offsets(fitted, training, test)
    return _Outcome(predicted, linear, chosen, is_ok, _read_by(fitted), offsets, selected)


def _plain_features(fitted: Fit, table: pd.DataFrame) -> Numbers:
    together = fitted.in_spectra
    singles = Preparation({name: one for name, one in fitted.settings.inputs.items() if name not in together})
    spectra = (one.centred(table) for stage in (*fitted.upstream, fitted) for one in stage.read_whole)
    return np.hstack([singles.matrix(table, singles.linear_features()), *spectra])


def _block_offsets(fitted: Fit, training: Rows, test: pd.DataFrame) -> Numbers:
    """A run of a blocked design is judged within its block, by how far the other runs of that stand off."""
    if not (design := fitted.task.design) or design.strata_kind != "blocks":
        return np.zeros((len(test), 1))
    residuals = training.targets[:, 0] - fitted.predictor.evaluate(training.table)[training.metric.predicted]
    offsets = test[design.strata].map(residuals.groupby(training.table[design.strata]).mean())
    return np.asarray(offsets.fillna(0), np.float64)[:, None]


def read_outputs(outputs: pd.DataFrame, metric: Metric) -> tuple[Numbers, Indices]:
    """The predictions, shaped like `Rows.targets`; and the place of each predicted level."""
    predicted = outputs[list(metric.probabilities or [metric.predicted])].to_numpy(np.float64)
    return predicted, np.asarray(pd.Index(metric.levels).get_indexer(pd.Index(outputs[metric.predicted])), np.intp)


def _read_by(fitted: Fit) -> frozenset[str]:
    return frozenset(
        [*fitted.settings.inputs, *(one.name for one in fitted.predictor.program.fields if not one.optional)]
    )


def _score(scheme: Scheme, held: Rows, final: Fit, outcomes: dict[Split, _Outcome]) -> Score:
    """A row is no fair test if its metric, or an input that its model reads, is a gross outlier."""
    rows = np.concatenate([split.test for split in outcomes])
    fold = np.repeat(np.arange(len(outcomes)), [len(split.test) for split in outcomes])
    predicted, linear, chosen, is_ok = (np.concatenate([one[k] for one in outcomes.values()]) for k in range(4))
    certain = [one for one in final.outliers if not one.may_be_real]
    unfair = np.concatenate(
        [
            outlier_mask((one for one in certain if one.name in (held.metric.name, *own.inputs)), len(held))[split.test]
            for split, own in outcomes.items()
        ]
    )
    got = ~np.isnan(predicted).any(axis=1)
    measured = held.targets[rows] - np.concatenate([one.offsets for one in outcomes.values()])
    score = Score(scheme, rows, fold, measured, predicted, linear, chosen, is_ok, int((~got & ~unfair).sum()))
    return replace(score, inspection=final.task.inspection, levels=held.metric.levels).only(got & ~unfair)


def _in_sequence(score: Score, order: Indices | None) -> Numbers:
    """The errors of a number, as the rows were made."""
    if score.is_category:
        return np.zeros(0)
    return np.asarray(
        (score.measured - score.predicted)[np.argsort(score.rows if order is None else order[score.rows]), 0]
    )


def _has_shuffled_errors(score: Score) -> bool:
    errors = pd.DataFrame(score.measured - score.predicted, score.rows).sort_index()
    return len(errors) < FOLDS or (is_shuffled(errors) and not wanders(_in_sequence(score, None)))


def _score_blocks(task: Task, rows: Rows, final: Fit, splits: list[Split]) -> Score:
    hurried = replace(task, budget=task.budget and task.budget / (2 * FOLDS + 1))
    outcomes = parallel_map([(_held_out, hurried, rows, split) for split in splits], may_be_quick=len(rows) < MANY_ROWS)
    return _score("blocks", rows, final, dict(zip(splits, outcomes, strict=True)))


def _much_worse(blocks: Score, shuffled: Score, rows: Rows) -> bool:
    is_much = shuffled.r2 - blocks.r2 >= R2_LOST and blocks.rmse >= MUCH_WORSE * shuffled.rmse
    is_notable = is_much or (blocks.rmse >= WORSE * shuffled.rmse and wanders(_in_sequence(shuffled, None)))
    return is_notable and _is_beyond_chance(blocks, shuffled, rows.groups)


def _is_beyond_chance(blocks: Score, shuffled: Score, groups: Indices) -> bool:
    common, in_blocks, in_shuffled = np.intersect1d(blocks.rows, shuffled.rows, return_indices=True)
    # Absolute errors, since the few wild ones of an extrapolation would swamp the standard error of squares.
    rises = np.sqrt(blocks.losses[in_blocks]) - np.sqrt(shuffled.losses[in_shuffled])
    return len(common) > 1 and clustered_t_statistic(rises, groups[common]) > BEYOND_CHANCE
