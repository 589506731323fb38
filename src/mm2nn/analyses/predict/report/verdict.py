"""How good the model is, in the engineer's words."""

from collections.abc import Iterator, Sequence

import numpy as np

from mm2nn.analyses.predict.job import PredictJob
from mm2nn.analyses.predict.report.experiment import remark_on_experiment
from mm2nn.analyses.predict.report.inspection import describe_inspection, remark_on_inspection
from mm2nn.analyses.predict.report.zeros import remark_on_zeros
from mm2nn.common.text import amount, counted, listed, literal
from mm2nn.data import Clock
from mm2nn.ir.predictor import Metric
from mm2nn.learning.experiments.plan import TrainedEffects
from mm2nn.learning.linear import TrainedLinear
from mm2nn.learning.outliers import outlier_mask
from mm2nn.pipeline.dissent import describe_dissent, describe_flattened
from mm2nn.pipeline.fit import Fit
from mm2nn.pipeline.grades import TESTED_ON, Grade, grade_fit, grade_of
from mm2nn.pipeline.leakage import Leak
from mm2nn.pipeline.logs.validation import LogValidation
from mm2nn.pipeline.safeguards import disclosures
from mm2nn.pipeline.scores import Score
from mm2nn.pipeline.validation import Validation
from mm2nn.reporting.report import Verdict, format_r2
from mm2nn.results.summary import KeyFigure, is_too_narrow
from mm2nn.transforms.search_state import Task

CLEARLY_BETTER, NOTABLY_BETTER = 0.95, 0.8
FEW_EXAMPLES = 10
TRUST = {
    "good": "You can rely on it, to that accuracy, for settings like those in the data.",
    "fair": "It is a fair guide for settings like those in the data; measure where much depends on it.",
    "rough": "Use it to see which way an input pushes, and not in place of a measurement.",
    "poor": "Do not rely on it. Look for inputs that are missing, or record more rows with the settings varied.",
}
TRUST_OF_LEVELS = {**TRUST, "rough": "Use it to choose which parts to check first, and not in place of an inspection."}
TRUST_OF_LOGS = {**TRUST, "rough": "Use it to follow the trend, and not in place of a measurement."}
TRUST_ONCE_SETTLED = "Until that is settled, do not use it to choose settings: it may point the wrong way."
MOST_LISTED = 6
EDITED_CAVEAT = "The inputs and layers were given, so if they were chosen on these rows the figure is slightly kind."


def write_verdict(
    job: PredictJob, fitted: Fit, validation: Validation, leaks: Sequence[Leak], suspects: int
) -> Verdict:
    """Grades a model by its cross-validation, and adds what should make its user cautious."""
    target, score = job.task.metric, validation.leading
    has_inputs = bool(fitted.preparation.inputs or (job.task.log and job.task.log.reported_after))
    found = grade_fit(fitted, validation, has_inputs=has_inputs)
    is_outdone, comparison = _compare_with_last_value(job, validation)
    if is_outdone and found.name == "good":
        found = Grade("fair", "is predicted closely, but its last measured value is closer")
    sentences = list(
        _describe_model(job, fitted, validation, found, leaks) if has_inputs else _describe_mean_model(target, score)
    )
    sentences[1 if is_outdone and found.name != "poor" else 2 : 0] = [comparison] * bool(comparison)
    if job.task.design and not has_inputs:
        sentences[1] = "Do not rely on it. With few runs only a large effect shows, so add runs or widen the settings."
    if isinstance(fitted.trained, TrainedEffects) and found.name != "poor":
        sentences[2:2] = remark_on_experiment(fitted.trained.effects, target)
    if has_inputs and (inspected := describe_inspection(score, fitted.decision_weights)):
        sentences[2:2] = remark_on_inspection(inspected, target)
    if found.name in ("rough", "poor") and not (job.task.log or job.task.design or fitted.upstream):
        sentences[2:2] = remark_on_zeros(score, target.name, list(fitted.preparation.inputs))
    sentences[2:2] = describe_flattened(job.task, validation.flattened)
    sentences[1:1] = describe_dissent(job.task, validation.dissent)
    if fitted.upstream:
        predicted = ", ".join(stage.task.metric.name for stage in fitted.upstream)
        sentences.append(f"This holds for the whole line, from its settings alone: it predicts {predicted} on the way.")
    sentences += [job.caveat] * bool(job.caveat and has_inputs) + [EDITED_CAVEAT] * bool(job.task.members)
    sentences += _cautions(job, fitted)
    if suspects:
        sentences.append(f"Have a look at {counted(suspects, 'suspect reading')}.")
    doubted = found.name == "good" and bool(leaks or validation.dissent)
    return Verdict("fair" if doubted else found.name, sentences, _key_figures(target, validation))


def _compare_with_last_value(job: PredictJob, validation: Validation) -> tuple[bool, str]:
    """Whether a value that is known in use does clearly better than the model, and the sentence on that."""
    if not (last := validation.persistence(score := _score_to_grade(validation.planned))):
        return False, ""
    task, log, query = job.task, job.task.log, job.dataset.query
    if score.is_category:
        ours, theirs = 1 - score.confusion.accuracy, 1 - last.confusion.accuracy
        figure = f"{last.confusion.accuracy:.0%} right"
    else:
        ours, theirs, figure = score.rmse, last.rmse, amount(last.rmse, task.metric.unit)
    is_better, is_reported = theirs < CLEARLY_BETTER * ours, bool(log and log.reported_after)
    outcome = "better" if is_better else "worse" if ours < CLEARLY_BETTER * theirs else "about as well"
    text = f"Repeating the last {'reported' if is_reported else 'measured'} value does {outcome}, at {figure}."
    if is_better and not is_reported and not score.is_category:
        text += (
            f" If earlier values are known in use, end the line of {task.metric.name} with how late they come, as in "
            "`reported after 5 min`"
        )
        clock = f"time {_columns(query.order_by)}" if isinstance(query.order_by, Clock) else 'time "Column"'
        clock = f"time {literal(query.order_by)}" if isinstance(query.order_by, str) else clock
        text += "." if log or query.time else f", and add `{clock}` to the data block."
    return is_better and (is_reported or not log), text


def _cautions(job: PredictJob, fitted: Fit) -> Iterator[str]:
    for may_be_real, figures in ((False, "leave them out too"), (True, "count them, since they may be real")):
        if own := [one for one in fitted.outliers if one.may_be_real == may_be_real]:
            rows = counted(int(outlier_mask(own, len(job.rows)).sum()), "row")
            names = listed(dict.fromkeys(one.name for one in own), most=MOST_LISTED)
            yield f"The model did not learn from the wild readings of {names} in {rows}. The figures {figures}."
    constant = (one.removed for one in fitted.trace if one.rule == "drop_constant" and one.removed)
    if unchecked := [name for name in constant if name not in fitted.checked.inputs and fitted.preparation.inputs]:
        yield (
            f"The data does not vary in {listed(unchecked, most=MOST_LISTED)}, so the model holds only while that "
            "stays as it was. Declare a range or levels, and the status will check it."
        )
    for name, levels in fitted.cautions.unlearned.items():
        yield f"The model knows too little of {name} {listed(levels, most=MOST_LISTED)}, as their status says."
    yield from disclosures([fitted], "rows")


def _key_figures(target: Metric, validation: Validation) -> Iterator[KeyFigure]:
    score = _score_to_grade(validation.leading)
    if target.levels:
        found = score.confusion
        guessed = f"guessing gets {found.support.max() / found.support.sum():.0%}"
        yield KeyFigure("Rows predicted right", f"{found.accuracy:.0%}", guessed)
        if inspected := describe_inspection(score, ()):
            yield KeyFigure("Escapes", f"{inspected.escapes:,}", f"of {counted(inspected.bad, 'bad part')} were passed")
            yield KeyFigure(
                "False rejects", f"{inspected.false_rejects:,}", f"of {counted(inspected.good, 'good part')}"
            )
        else:
            yield KeyFigure("Found of each level", f"{found.balanced_accuracy:.0%}", "on average over the levels")
            yield KeyFigure("Mean F1", f"{found.macro_f1:.2f}", "1 is perfect")
    else:
        guessed = f"guessing the mean: {amount(score.spread, target.unit)}"
        if last := validation.persistence(score):
            guessed += f"; repeating the last value: {amount(last.rmse, target.unit)}"
        yield KeyFigure("Typical error", amount(score.rmse, target.unit), guessed)
        yield KeyFigure("R²", format_r2(score.r2), "1 is perfect, 0 is guessing")
        yield KeyFigure(
            "Within the error bars", f"{validation.coverage(validation.leading):.0%}", "they should hold 90%"
        )
    note = "by models that never saw them" if score is validation.leading else "apart from the extreme ones"
    yield KeyFigure("Rows tested", f"{len(score.rows):,}", note)


def _score_to_grade(score: Score) -> Score:
    """Without its extreme rows, where those alone would earn it a better grade."""
    return score if grade_of(min(score.skill, score.ordinary.skill)) == grade_of(score.skill) else score.ordinary


def _describe_mean_model(target: Metric, score: Score) -> Iterator[str]:
    gives = "each level's share" if target.levels else "the mean"
    yield f"Nothing predicts {target.name}: no input does better than chance, so the export gives {gives}."
    yield TRUST["poor"]
    if not target.levels:
        yield f"That mean is typically off by {amount(score.spread, target.unit)}."


def _describe_model(
    job: PredictJob, fitted: Fit, validation: Validation, found: Grade, leaks: Sequence[Leak]
) -> Iterator[str]:
    target, score, judged = job.task.metric, validation.leading, _score_to_grade(validation.leading)
    extreme = len(score.rows) - len(judged.rows)
    apart = f", apart from {counted(extreme, 'extreme row')}" * bool(extreme)
    yield f"{target.name} {found.words}: {_format_scores(judged, target)}{apart}."
    trust = (TRUST_OF_LEVELS if target.levels else TRUST_OF_LOGS if job.task.log else TRUST)[found.name]
    trust = TRUST_ONCE_SETTLED if validation.dissent and found.name != "poor" else trust
    yield from [_describe_leak(leak, target) for leak in leaks] or [trust]
    if found.why:
        yield found.why
    if extreme:
        error = _format_error(score, target)
        yield f"On all tested rows, with the extreme ones, it is {error}, but that R² mostly shows that they stand out."
    if not target.levels and not found.why and score.where_ok.rmse < NOTABLY_BETTER * score.rmse:
        yield f"On the rows with the status ok, the typical error is only {amount(score.where_ok.rmse, target.unit)}."
    yield from _describe_row_order(validation, target, job.dataset.query.time)
    if validation.growth > 1 / CLEARLY_BETTER:
        yield _describe_drift(validation, target)
    yield from (
        _describe_classes(score, target)
        if target.levels
        else (_compare_with_linear(judged, job.task, fitted), _describe_interval(validation, target))
    )
    if score.declined:
        yield (
            f"These figures leave out {counted(score.declined, 'tested row')} with a level or a gap that their "
            "training rows lacked; such rows get no prediction."
        )


def _describe_leak(leak: Leak, target: Metric) -> str:
    names, share = listed(leak.inputs), f"{min(leak.share, 0.999):.1%} of its variance"
    if leak.by_gaps:
        found, doubt = f"Whether {names} is filled in gives {target.name} away ({share}).", "it is"
    elif len(leak.inputs) == 1:
        found, doubt = f"{names} almost reproduces {target.name} on its own ({share}).", "it is"
    else:
        found, doubt = f"{names} together almost reproduce {target.name} ({share}).", "one of them is"
    return (
        f"{found} If {doubt} computed from {target.name}, or known only afterwards, these figures are too good: leave "
        "it out of the inputs. If it is a setting, say so by giving its range, as in `in 10 .. 50`."
    )


def _describe_drift(validation: Validation, target: Metric) -> str:
    """Only `order by` says that the rows are in the order of time."""
    drifts = f"{target.name} drifts in a way that the inputs do not explain"
    larger, widened = f"errors about {validation.growth - 1:.0%} larger", "The error bars were widened to match."
    if validation.order is not None:
        return f"{drifts}, so expect {larger} from now on. {widened}"
    return (
        f"Some stretches of the table lie above their predictions, and others below. If its rows are in the order in "
        f"which they were made, {drifts}, so expect {larger} on the next ones. {widened}"
    )


def _advice_on_order(time: Clock | None) -> str:
    if time is None:
        return "Say `order by` or `group by` in the data block to train for that."
    return f"`time` alone does not choose the test, so add `order by {_columns(time)}` to the data block for that."


def _columns(clock: Clock) -> str:
    return ", ".join(literal(one) if isinstance(one, str) else f"column({one})" for one in clock.columns)


def _describe_row_order(validation: Validation, target: Metric, time: Clock | None) -> Iterator[str]:
    if validation.fails_only_outside:
        yield (
            f"By contrast, {_format_scores(validation.planned, target, 'shuffled rows')}. The table has stretches at "
            "unlike settings, and one can't be predicted from the others. The final model has learned them all."
        )
    elif validation.leading is not validation.planned:
        yield (
            f"By contrast, {_format_scores(validation.planned, target, 'shuffled rows')}, but that figure flatters: "
            "neighbouring rows resemble each other, as they do when a process drifts or runs in campaigns, and new "
            f"rows will have no such neighbours. {_advice_on_order(time)}"
        )
    elif validation.sorted_by == target.name and target.levels and validation.blocks:
        yield (
            f"The rows of a level lie together, so the table is taken to be sorted by {target.name}. If they are in "
            f"the order in which they were made, expect less: {_format_scores(validation.blocks, target)}."
        )
    elif validation.sorted_by and validation.blocks and validation.blocks_much_worse:
        yield (
            f"The table is sorted by {validation.sorted_by}. That is why {_format_scores(validation.blocks, target)}, "
            "which shows only what to expect outside the range that training covered."
        )
    elif validation.blocks and validation.blocks_worse and not validation.sorted_by:
        yield (
            f"By contrast, {_format_scores(validation.blocks, target)}. If the rows are in the order in which they "
            "were made, expect nearer that on the next ones."
        )


def _format_scores(score: Score, target: Metric, rows: str = "") -> str:
    on = f"on {rows or TESTED_ON[score.scheme]}"
    if not target.levels:
        return f"{on} the typical error is {_format_error(score, target)}"
    found = score.confusion
    return f"{on} {found.accuracy:.0%} are right, and on average {found.balanced_accuracy:.0%} of each level are found"


def _format_error(score: Score, target: Metric) -> str:
    return f"{amount(score.rmse, target.unit)} (R² {format_r2(score.r2)})"


def _compare_with_linear(score: Score, task: Task, fitted: Fit) -> str:
    linear = amount(score.linear_rmse, task.metric.unit)
    fit = "A plain linear fit" + ", with no history," * bool(task.log)
    if score.rmse < CLEARLY_BETTER * score.linear_rmse:
        return f"{fit} does worse, at {linear}."
    if score.linear_rmse >= CLEARLY_BETTER * score.rmse:
        return f"{fit} does about as well, at {linear}."
    better = f"{fit} does better, at {linear}"
    if task.design:
        mains = f"`predict {task.metric.name} {{ terms {', '.join(fitted.preparation.inputs)} }}`"
        return (
            f"{better}. If you expect no interactions or bends, write {mains}."
            if len(task.inputs) > 1
            else f"{better}."
        )
    if task.family != "linear":
        return f"{better}, so try `using linear`."
    if task.log:
        return f"{better}, so try each signal as a `parameter`."
    response = fitted.trained.response if isinstance(fitted.trained, TrainedLinear) else None
    is_plain = response and not response.surface.products and response.link.ceiling is None
    return (
        f"{better}. `using linear` bends its surface where the training rows favour that, and this held less well on "
        f"{TESTED_ON[score.scheme]}. "
        + ("The final fit is not bent, so it is close to the plain one." if is_plain else "Do not rely on the bends.")
    )


def _describe_interval(validation: Validation, target: Metric) -> str:
    assert validation.interval
    low, high = (amount(half, target.unit, 2) for half in sorted(validation.interval.half_widths))
    leading = validation.leading
    held = f"{validation.coverage(leading):.0%} of {TESTED_ON[leading.scheme]}"
    if isinstance(validation, LogValidation) and validation.half_width:
        usual = amount(validation.half_width, target.unit, 2)
        return (
            f"Each prediction has error bars (a 90% interval) of about ± {usual}. They follow the recent errors, and "
            f"widen to ± {high} when the lab falls silent. They held {held}."
        )
    if not isinstance(validation, LogValidation) and leading.where_ok is not leading and not leading.is_ok.all():
        held += " with the status ok"
    if is_too_narrow(validation.coverage(leading), leading.scheme):
        held += ", so they are too narrow"
    width = low if low == high else f"{low} to {high}"
    return f"Each prediction has error bars (a 90% interval) of ± {width}. They held {held}."


def _describe_classes(score: Score, target: Metric) -> Iterator[str]:
    found = score.confusion
    commonest, hardest = found.support.argmax(), np.where(found.support > 0, found.recall, 2).argmin()
    guess = target.called(target.levels[commonest])
    yield f"Always guessing {guess} gets {found.support.max() / found.support.sum():.0%} right."
    if found.recall[hardest] < 1 and not (len(target.levels) == 2 and score.is_bad.any()):
        hits, calls = found.counts[hardest, hardest], found.counts[:, hardest].sum()
        yield (
            f"{target.called(target.levels[hardest])} is the hardest to find: {hits:,} of its "
            f"{counted(found.support[hardest], 'row')} were found, "
            f"and {counted(calls - hits, 'other row')} were taken for it."
        )
    if rare := [level for level, rows in zip(target.levels, found.support, strict=True) if rows < FEW_EXAMPLES]:
        named = listed(map(target.called, rare))
        yield f"Fewer than {FEW_EXAMPLES} tested rows have {named}: too few to learn from or to judge by."
