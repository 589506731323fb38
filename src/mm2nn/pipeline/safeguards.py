"""What tells when to trust a trained model: its interval, the cautions of its status, and the rows that it holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from mm2nn.ir.columns import Numbers
from mm2nn.ir.expressions import Expression, call, sum_terms
from mm2nn.ir.predictor import Predictor
from mm2nn.ir.program import Field, Program
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.experiments.recognition import MOST_RUNS, at_set_points
from mm2nn.learning.forest import TrainedTrees
from mm2nn.learning.gaussian import TrainedGaussian
from mm2nn.learning.preparation import CategoryInput
from mm2nn.learning.rows import Rows
from mm2nn.pipeline.assembly import assemble
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.intervals import Errors, Interval, conformal_quantile, with_interval
from mm2nn.pipeline.status import Cautions, is_empty
from mm2nn.pipeline.support import Region, unseen_regions
from mm2nn.pipeline.support.hull import outside_hull

F = TypeVar("F", bound=Fit)

BLANKED_ROWS, FEWEST_GAPS = 2_000, 10
GAP_MARGIN = 1.05  # a sensor seldom fails at random
FEW_ROWS, RARE = 4, 1 / 3  # of a level; of those that the usual level has
LEVEL_ROWS = 50_000
BIASED, CERTAIN = 0.6, 2.2  # half-widths; half-widths for one row, which is 3.6 standard errors


def add_safeguards(fitted: F, rows: Rows, interval: Interval | None, tested: pd.DataFrame, errors: Errors) -> F:
    """`rows` are those that it learned from. `errors` are those of a number on the held-out rows `tested`."""
    random = np.random.default_rng(fitted.task.seed)
    regions = _regions(fitted, rows, random)
    cautions = Cautions(regions, dict(_unlearned_levels(fitted, rows.sample(LEVEL_ROWS, random), rows, interval)))
    predictor = assemble(fitted, fitted.upstream, cautions)
    if interval:
        interval = replace(interval, filled=_filling_error(fitted, interval, tested, errors))
        predictor = with_interval(predictor, interval, fitted.task.spec)
    return replace(fitted, predictor=predictor, cautions=cautions)


def _regions(fitted: Fit, rows: Rows, random: np.random.Generator) -> tuple[Region, ...]:
    """The runs of an experiment span a hull, whichever model they got."""
    read = _apart_from_spectra(fitted, fitted.checked.inputs)
    if isinstance(fitted.trained, TrainedEffects) and len(rows) <= MOST_RUNS:
        effects = fitted.trained.effects
        names = [name for name, one in effects.design.factors.items() if name in read and one.degree and not one.levels]
        return outside_hull(effects.table[names], random)
    unseen, runs = unseen_regions(rows, read, random), rows.table[at_set_points(rows.table, read)]
    return (*unseen, *outside_hull(runs.dropna().drop_duplicates(), random))


def _apart_from_spectra(fitted: Fit, names: Iterable[str]) -> list[str]:
    together = fitted.in_spectra
    return [name for name in names if name not in together]


def _predictions(predictor: Predictor, table: pd.DataFrame) -> Numbers:
    return predictor.evaluate(table)[predictor.metric.predicted].to_numpy(np.float64)


def _unlearned_levels(
    fitted: Fit, sample: Rows, rows: Rows, interval: Interval | None
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Those that are pooled, or far rarer than the others, or whose own training rows the model misses on one side."""
    categories = [given for given in fitted.settings.inputs.values() if isinstance(given, CategoryInput)]
    if interval and categories:
        predicted = _predictions(fitted.predictor, sample.table)
        lower, upper = interval.ends(predicted)
        misses = pd.DataFrame({"error": sample.targets[:, 0] - predicted, "half": (upper - lower) / 2})
    for given in categories:
        counts = rows.table[given.name].value_counts()
        usual = float(np.median(np.repeat(counts.to_numpy(), counts.to_numpy()))) if counts.any() else 0
        found = {*counts.index[counts < min(FEW_ROWS, RARE * usual)]}
        found.update(one for stage in (fitted, *fitted.upstream) for one in stage.trained.pooled.get(given.name, ()))
        if interval:
            by_level = misses.groupby(sample.table[given.name].to_numpy())
            means, least = by_level.mean(), np.maximum(BIASED, CERTAIN / by_level.size() ** 0.5)
            found.update(means.index[means.error.abs() > least * means.half + 1e-9 * sample.targets.std()])
        if levels := tuple(level for level in given.levels if level in found):
            yield given.name, levels


def _filling_error(fitted: Fit, interval: Interval, tested: pd.DataFrame, errors: Errors) -> Expression | None:
    """What each empty input adds to the interval: enough for held-out rows with it blanked, and for its real gaps.

    The parts add up, since the errors of inputs that move together do.
    """
    inputs = fitted.settings.inputs
    predictor, complete = _from_inputs(fitted), tested[list(inputs)].notna().all(axis=1).to_numpy()
    terms = list[Expression]()

    def shortfall(found: Errors) -> float:
        return conformal_quantile(np.maximum(found.residuals**2 - interval.reaches(found) ** 2, 0), found.groups)

    for name in (name for name in _apart_from_spectra(fitted, inputs) if inputs[name].gaps):
        empty = tested[name].isna().to_numpy()
        usable = np.flatnonzero(complete if complete.sum() >= 2 * FEWEST_GAPS else ~empty)
        usable = usable[:: len(usable) // BLANKED_ROWS + 1]
        table, own = tested.iloc[usable], errors.only(usable)
        shifts = _predictions(predictor, table.assign(**{name: table[name].where(np.zeros(len(table), bool))}))
        shifts = np.nan_to_num(shifts - _predictions(predictor, table))
        cases = [replace(own, predicted=own.predicted + shifts)] * bool(len(own))
        cases += [errors.only(empty)] * bool(empty.sum() >= FEWEST_GAPS)
        if width := GAP_MARGIN * max(map(shortfall, cases), default=0) ** 0.5:
            terms.append(call("if", is_empty(inputs[name]), width, 0))
    return sum_terms(terms) if terms else None


def _from_inputs(fitted: Fit) -> Predictor:
    """The predictor, reading its derived inputs as they stand in a table."""
    program, inputs = fitted.predictor.program, fitted.settings.inputs
    steps = tuple(step for step in program.steps if step.gives[0] not in inputs)
    derived = inputs.keys() - {field.name for field in program.fields}
    return replace(fitted.predictor, program=Program((*program.fields, *(Field(one, one) for one in derived)), steps))


def disclosures(fits: Sequence[Fit], rows: str) -> list[str]:
    """For the verdict on the models of one metric. `rows` names their rows, as in "batches"."""
    members = [member for fit in fits for stage in (fit, *fit.upstream) for member in stage.trained.members]
    model, advice = f"The model of {fits[0].task.metric.name}", "Share them as you would the data."
    if any(isinstance(member, TrainedGaussian) for member in members):
        return [f"{model} has a Gaussian process, so its files hold the inputs of training {rows}. {advice}"]
    if any(isinstance(member, TrainedTrees) and member.has_single_rows for member in members):
        return [f"{model} has extra trees, so its files hold the results of single training {rows}. {advice}"]
    return []
