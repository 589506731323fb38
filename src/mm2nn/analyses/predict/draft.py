"""`init` for a table with a metric: a prediction from each row, or a soft sensor if the rows are a log."""

from dataclasses import replace

from mm2nn.common.text import literal
from mm2nn.common.units import is_energy
from mm2nn.drafting.column import Column
from mm2nn.drafting.designs import factors_of
from mm2nn.drafting.leaks import fellow_flags
from mm2nn.drafting.proposal import Evidence, Proposal, Setting, UnfitError
from mm2nn.drafting.roles import BATCH, ID, ID_WORDS
from mm2nn.drafting.shape import Shape
from mm2nn.drafting.timelines import Timeline

FEWEST_FILES, FEWEST_GROUPS, FEWEST_TIMES = 3, 5, 10
SHORTEST_LOG = 200
OUTCOMES = "Write `metric` in place of `parameter` for each column that is an outcome too, or is known only afterwards."
BASELINE = (
    "keep only the inputs that drive the use, such as production, weather and shift. Take out what is metered along "
    "with it, such as currents or reactive power, which would hide the saving."
)


def draft_prediction(shape: Shape) -> Proposal:
    """Each row is a part, a run or a test."""
    metric = _metric(shape)
    inputs, left_out, remarks = _inputs(shape)
    roles = dict.fromkeys(inputs, "parameter") | {metric: "metric"}
    keys, factors = _keys(shape, metric), factors_of(metric, inputs)
    rows = (
        "The rows are the runs of a designed experiment" if factors else "Each row is taken as a part, a run or a test"
    )
    why = f"{rows}, and {metric.name} is predicted from the other columns. {OUTCOMES}"
    proposal = Proposal(Evidence.METRIC, why, f"predict {metric.name}", roles, keys, (), left_out, remarks)
    if factors:
        advice = (
            f"For the best settings, add: optimize {{ maximize {metric.name} }}. It moves each parameter that has `in`."
        )
        return replace(proposal, factors=factors, advice=advice)
    if metric.kind == "category" and metric.distinct == 2:
        rarer = metric.filled.value_counts().index[-1]
        bad = literal(rarer) if isinstance(rarer, str) else f"{rarer:g}"
        advice = (
            f"If {metric.name} tells bad parts from good ones, end its line with the bad level and what each mistake "
            f"costs, say: bad {bad} escape costs 50 false reject costs 2"
        )
        return replace(proposal, advice=advice, offers=_as_one_outcome(metric, shape))
    return replace(proposal, advice=f"To prove a saving with `mm2nn compare`, {BASELINE}" * is_energy(metric.unit))


def _as_one_outcome(metric: Column, shape: Shape) -> list[str]:
    """A metric that tells which of several flags is set."""
    flags = sorted([metric, *fellow_flags(metric, shape.usable)], key=lambda column: column.position)
    if len(flags) < 3:
        return []
    are_set = (f'{one.name} == "1"' if one is metric else f"column({one.written}) == 1" for one in flags)
    tests = "".join(f"if({is_set}, {literal(one.name)}, " for is_set, one in zip(are_set, flags, strict=True))
    name = "outcome" if all(one.name != "outcome" for one in shape.survey.columns) else "which_outcome"
    return [
        f"To tell all {len(flags)} flags apart in one model, use the next line, and write: predict {name}",
        f'metric {name}: category = {tests}"none"{")" * len(flags)}',
    ]


def draft_soft_sensor(shape: Shape) -> Proposal:
    """Each number has a history."""
    metric, timing = _metric(shape), shape.timing()
    inputs, left_out, remarks = _inputs(shape)
    signals = [column for column in inputs if column in shape.signals]
    if not signals:
        raise UnfitError("a column of numbers that vary over time, besides the metric")
    roles = dict.fromkeys(inputs, "parameter") | dict.fromkeys(signals, "signal") | {metric: "metric"}
    timeline = shape.timeline
    is_sampled = timeline and 2 * len(metric.filled) < shape.survey.rows and shape.is_smooth  # as a lab's values are
    is_recorded = (is_sampled or (timeline and timeline.is_even and shape.is_smooth)) and not _are_parts(shape)
    is_log = shape.survey.rows >= SHORTEST_LOG and (is_recorded or (shape.is_paired_by_time and metric.is_joined))
    batches = [shape.batches.setting] if shape.batches and shape.batches.column and _restarts(timeline) else []
    return Proposal(
        Evidence.LOG if is_log else Evidence.NONE,
        f"{shape.log_in_words}, so this is a soft sensor: it predicts {metric.name} from the recent course of the "
        "signals. Take out any that is an outcome too, or is known only afterwards."
        + f" To prove a saving with `mm2nn compare`, draft with `--for predict`, and {BASELINE}"
        * is_energy(metric.unit),
        f"predict {metric.name}",
        roles,
        [timing, *batches],
        left_out=left_out,
        remarks=remarks,
        advice=f"If earlier values of {metric.name} are known in use, end its line with, say: reported after 45 min"
        * (metric.kind == "number"),
    )


def _are_parts(shape: Shape) -> bool:
    """A machine may make a part every half minute. Then each row has its number, a curve, or its own lab result."""
    join, ids = shape.survey.join, (one for one in shape.survey.columns if one.left_out == ID and not one.is_joined)
    return bool(shape.curves or (join and join.keys)) or any(not ID_WORDS.issuperset(one.words) for one in ids)


def _restarts(timeline: Timeline | None) -> bool:
    return timeline is None or not timeline.is_sorted


def _metric(shape: Shape) -> Column:
    if not shape.metric:
        raise UnfitError("a column to predict; name it with `--metric`")
    return shape.metric


def _inputs(shape: Shape) -> tuple[list[Column], dict[Column, str], dict[Column, str]]:
    """Those to use, those to leave out, and remarks. Suspects stay where no input would be left without them."""
    likely, doubtful = shape.suspects.likely, shape.suspects.doubtful
    if len(likely) < len(shape.usable):
        return [column for column in shape.usable if column not in likely], likely, doubtful
    return shape.usable, {}, {column: f"check: {why}" for column, why in likely.items()}


def _keys(shape: Shape, metric: Column) -> list[Setting]:
    """The first that suits the data is in force, and the rest are suggestions."""

    def tested(in_force: bool) -> str:
        return "The model is tested" if in_force else "This would test the model"

    def grouping(key: str, noun: str, in_force: bool) -> Setting:
        comment = f"Rows of one {noun} are alike. {tested(in_force)} on ones that it has not seen."
        return Setting(f"group by {key}", comment, in_force)

    def is_full(column: Column) -> bool:  # a row with no key would be left out
        return bool(column.values[metric.filled.index].notna().mean() >= 0.99)

    survey, found = shape.survey, list[Setting]()
    if survey.files >= FEWEST_FILES:
        found.append(grouping("file", "file", True))
    if batches := [one for one in survey.columns if one.left_out == BATCH and one.distinct >= FEWEST_GROUPS]:
        batch = min(batches, key=lambda column: (len(column.changes) + 1) / column.distinct)
        is_spread = batch.filled.value_counts(normalize=True).max() <= 0.5
        found.append(grouping(batch.written, batch.name, not found and is_full(batch) and is_spread))
    if timeline := _order(shape):
        needed = not any(one.in_force for one in found) and all(map(is_full, timeline.columns))
        comment = f"The rows were recorded over time. {tested(needed)} on later rows than it learned from."
        found += [Setting(f"order by {timeline.written}", comment, needed, timeline.doubt)] * (
            needed or not timeline.doubt
        )
    return found


def _order(shape: Shape) -> Timeline | None:
    """A clock with no dates may start anew, with a day or a file, and would then mix the rows up."""
    usable = [one for one in shape.timelines if one.has_dates]
    usable = usable or [one for one in shape.timelines if one.is_sorted and shape.survey.files == 1]
    finest = max(usable, key=lambda one: one.distinct, default=None)
    return finest if finest and finest.distinct >= FEWEST_TIMES else None


DRAFTERS = {"predict": draft_prediction, "soft-sensor": draft_soft_sensor}
