"""Readings that look wrong, each with the `where` that would leave it out."""

from collections.abc import Iterator, Sequence
from decimal import Context, Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from mm2nn.analyses.predict.summary import Suspect
from mm2nn.common.text import amount
from mm2nn.data import Dataset
from mm2nn.ir.columns import Indices, Mask, Numbers
from mm2nn.ir.predictor import STATUS
from mm2nn.learning.domain import Domain
from mm2nn.learning.outliers import Outliers, round_between
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.status import UNSEEN
from mm2nn.pipeline.validation import Validation

SURPRISING = 6.0  # robust standard deviations of the held-out error
MOSTLY = 0.8
SOME_SKILL, MANY = 0.2, 0.2  # R²; of the rows
WILD = 0.25  # of the range of the readings, for a prediction beyond it
FAR = 0.25  # of the range of an input, for a value beyond it
PEAKS, MOST_OF_THE_WAY = 0.02, 0.5  # of the readings, at each end; from their median to one of those
LISTED = 5
SCATTERING = 5  # repeats, to tell how far they scatter
SHORT = 8  # digits


def find_suspects(dataset: Dataset, fitted: Fit, validation: Validation) -> tuple[list[Suspect], Mask]:
    """Outliers and readings with large held-out residuals, and a mask of all the rows that they cover."""
    table, target, score = dataset.table, fitted.task.metric.name, validation.planned
    numbers = [name for name in fitted.task.inputs if table[name].dtype == np.float64]
    found, covered = [], np.zeros(len(table), bool)
    fields = {field.name for field in fitted.task.variables.fields} - fitted.in_spectra
    for one in sorted(fitted.outliers, key=lambda one: one.name not in fields):
        if not covered[one.rows].all():  # one `where` is enough for a row, however many of its readings are wild
            found.append(_describe_outliers(one, table[one.name].to_numpy()))
            covered[one.rows] = True

    values, surprise = table[target].to_numpy(), ~covered[score.rows]
    surprise = surprise * _standardize_residuals(validation, table[list(fitted.task.settings())])
    if validation.interval:
        surprise *= ~_is_guess(score, has_spectra=bool(fitted.spectra)) & ~_is_foreseen_peak(score)
    if len(missed := np.flatnonzero(np.abs(surprise) > SURPRISING / 2)):
        surprise[missed] *= ~_has_no_like_rows(fitted, table.iloc[score.rows[missed]], table.iloc[score.where_ok.rows])
    if filled := [name for name, one in fitted.preparation.inputs.items() if one.gaps and name in table]:
        surprise *= table[filled].notna().all(axis=1).to_numpy()[score.rows]  # the gap explains such a miss
    odd = (
        [*_find_out_of_range(target, values, fitted.domain), *_find_odd_tails(target, values, score, surprise)]
        if validation.interval
        else []
    )
    for text, where, rows in odd:
        if not covered[rows].all():
            found.append((text, where, rows))
            covered[rows] = True

    worst = [k for k in np.argsort(-np.abs(surprise))[:200] if abs(surprise[k]) > SURPRISING]
    for k in [k for k in worst if not covered[score.rows[k]]][:LISTED]:
        row = score.rows[k]
        marks = [
            _condition_for_row(name, table[name].to_numpy(), row)
            for name in _key_variables(dataset, row, target, numbers)
        ]
        read, usual = (amount(value, digits=4) for value in (values[row], score.predicted[k, 0]))
        text = f"{target} reads {read} where like rows give {usual}"
        found.append((text, f"where not ({' and '.join(marks)})", np.array([row])))
        covered[row] = True

    def places(rows: Indices) -> list[str]:
        origins = dataset.origin.iloc[rows[:LISTED]].itertuples(index=False)
        return [f"{Path(file).name}:{row}" for file, row in origins]

    listed = [Suspect(text=text, where=where, count=len(rows), rows=places(rows)) for text, where, rows in found]
    return listed, covered


def _describe_outliers(found: Outliers, values: Numbers) -> tuple[str, str, Indices]:
    side, allowed = ("above", "<") if found.side > 0 else ("below", ">")
    where = f"where {found.name} {allowed} {found.limit:.12g}" + f" or missing({found.name})" * bool(
        np.isnan(values).any()
    )
    code = ", as an error code does" * found.is_code
    return f"{found.name} lies far {side} all its other values{code}, and was not learned from", where, found.rows


def _find_out_of_range(target: str, values: Numbers, domain: Domain) -> Iterator[tuple[str, str, Indices]]:
    for side, allowed, end, beyond in (
        ("below", ">=", domain.low, values < domain.low),
        ("above", "<=", domain.high, values > domain.high),
    ):
        if beyond.any():
            yield (
                f"{target} reads {side} its declared range",
                f"where {target} {allowed} {end:.12g}",
                np.flatnonzero(beyond),
            )


def _standardize_residuals(validation: Validation, settings: pd.DataFrame) -> Numbers:
    """Each held-out error, in robust standard deviations of the errors at like predictions.

    It is 0 where the model can't judge: it has no skill, or the metric is mostly at one end, so that the rest is news.
    A reading counts only as far as it also stands off its repeats: where those agree, the miss is the model's.
    """
    score, interval = validation.planned, validation.interval
    surprise = np.zeros(len(score.rows))
    if interval is None or score.scheme == "runs":  # a design's own residuals are judged with its effects
        return surprise
    errors, measured = validation.errors(score), score.measured[:, 0]
    overall = np.median(np.abs(errors.residuals))
    at_an_end = np.mean((measured == interval.domain.low) | (measured == interval.domain.high))
    if at_an_end > 0.5 or score.without_surprises.skill < SOME_SKILL:
        return surprise
    off, scatter = _beside_repeats(measured, settings.iloc[score.rows])
    for like in np.array_split(np.argsort(errors.predicted), min(len(errors) // 60 + 1, 10)):
        centred = errors.residuals[like] - np.median(errors.residuals[like])
        spread = max(1.4826 * max(np.median(np.abs(centred)), overall / 2), 0.005 * score.spread, 1e-300)
        if interval.domain.is_count or at_an_end > MANY:  # their errors have long tails by nature
            spread = np.maximum(interval.reaches(errors.only(like)), spread)
        surprise[like] = np.sign(centred) * np.fmin(
            np.abs(centred) / spread, off[like] / np.fmax(scatter[like], spread)
        )
    return surprise


def _beside_repeats(measured: Numbers, settings: pd.DataFrame) -> tuple[Numbers, Numbers]:
    """How far each reading lies from the median of its repeats, and how those scatter. NaN where they are too few."""
    keys = (
        pd.util.hash_pandas_object(settings, index=False).to_numpy() if settings.shape[1] else np.arange(len(measured))
    )
    repeats = pd.Series(measured).groupby(keys)
    off, count = (measured - repeats.transform("median")).abs(), repeats.transform("size")
    scatter = 1.4826 * off.groupby(keys).transform("median")
    return (off * np.where(count == 2, 2, 1)).where(count > 1).to_numpy(), scatter.where(count >= SCATTERING).to_numpy()


def _is_guess(score: Score, *, has_spectra: bool) -> Mask:
    """Where a miss is the model's: the reading is an ordinary one, and the row has no like rows.

    A setting just outside its range gets a note too, but is predicted well enough to judge by.
    """
    low, high = score.where_ok.measured.min(), score.where_ok.measured.max()
    measured, predicted = score.measured[:, 0], score.predicted[:, 0]
    is_wild = np.abs(predicted - predicted.clip(low, high)) > WILD * (high - low)
    return np.asarray(~score.is_ok & (is_wild | has_spectra) & (low <= measured) & (measured <= high))


def _has_no_like_rows(fitted: Fit, rows: pd.DataFrame, usual: pd.DataFrame) -> Mask:
    """Where the inputs are what is odd: one lies far outside the usual rows, or they are in an unusual combination."""
    together = fitted.in_spectra
    numbers = rows[[name for name in fitted.settings.inputs if name in rows and name not in together]]
    numbers = numbers.select_dtypes("number")
    low, high = usual[numbers.columns].min(), usual[numbers.columns].max()
    reach = FAR * (high - low)
    is_odd = ((numbers < low - reach) | (numbers > high + reach)).any(axis=1).to_numpy(bool)
    if fitted.cautions.regions and not fitted.task.log:  # the models of the folds have no regions
        is_odd = is_odd | fitted.predictor.evaluate(rows)[STATUS].str.contains(UNSEEN).to_numpy(bool)
    return is_odd


def _is_foreseen_peak(score: Score) -> Mask:
    """Where the model predicts an extreme too, and only falls short of its height, as models do."""
    measured, predicted = score.measured[:, 0], score.predicted[:, 0]
    low, middle, high = np.quantile(measured, [PEAKS, 0.5, 1 - PEAKS])
    is_short = ((high < predicted) & (predicted < measured)) | ((measured < predicted) & (predicted < low))
    return np.asarray(is_short & (np.abs(predicted - middle) >= MOST_OF_THE_WAY * np.abs(measured - middle)))


def _find_odd_tails(
    target: str, values: Numbers, score: Score, surprise: Numbers
) -> Iterator[tuple[str, str, Indices]]:
    """The lowest or highest readings, where the inputs explain hardly any of them."""
    for sign, side, allowed in ((-1, "lower", ">"), (1, "higher", "<")):
        inward = np.argsort(-sign * score.measured[:, 0], kind="stable")
        surprising = sign * surprise[inward] > SURPRISING / 2
        share = np.cumsum(surprising) / np.arange(1, len(inward) + 1)
        ranked = sign * score.measured[inward, 0]
        ends = np.flatnonzero((surprising & (share >= MOSTLY))[:-1] & (np.diff(ranked) < 0))
        if len(ends) and ends[-1] >= 2 and (sign * surprise[inward[: ends[-1] + 1]]).max() > SURPRISING:
            limit = sign * round_between(ranked[ends[-1] + 1], ranked[ends[-1]])
            rows = np.flatnonzero(sign * values >= sign * limit)
            yield f"{target} reads far {side} than the inputs explain", f"where {target} {allowed} {limit:.12g}", rows


def _condition_for_row(name: str, values: Numbers, row: int) -> str:
    """A condition that only the row's value meets. One with many digits is fenced in by two with few."""
    value = float(values[row])
    for digits in range(6, 13) if float(f"{value:.{SHORT}g}") != value else ():
        near = Context(digits).create_decimal(value)
        low, high = (float(Context(digits).next_toward(near, Decimal(end))) for end in ("-inf", "inf"))
        if (values[(low < values) & (values < high)] == value).all():
            return f"{name} > {low:.12g} and {name} < {high:.12g}"
    return f"{name} == {value!r}"


def _key_variables(dataset: Dataset, row: int, target: str, numbers: Sequence[str]) -> Iterator[str]:
    """As few variables as tell this row from the others."""
    alike = np.ones(len(dataset.table), bool)
    for name in (target, *numbers):
        same = alike & (dataset.table[name].to_numpy() == dataset.table[name].iloc[row])
        if 0 < same.sum() < alike.sum():
            alike = same
            yield name
