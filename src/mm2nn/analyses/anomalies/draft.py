"""`init` for a log with nothing to predict."""

from mm2nn.analyses.anomalies.statement import MOST_SIGNALS
from mm2nn.drafting.proposal import Evidence, Proposal, UnfitError
from mm2nn.drafting.shape import Shape


def draft_anomalies(shape: Shape) -> Proposal:
    """Every number that varies is watched, a metric too."""
    timing = shape.timing()
    numbers = [*shape.signals, *(one for one in [shape.metric] if one and one.kind == "number" and not one.is_joined)]
    signals = [column for column in numbers if not column.is_flag]
    if not 0 < len(signals) <= MOST_SIGNALS:
        raise UnfitError(f"1 to {MOST_SIGNALS} columns of numbers that vary over time")
    is_log = not shape.metric and (shape.timeline or shape.is_continuous)
    runs = " Its clock starts again, and a new run begins each time." * bool(
        shape.timeline and shape.timeline.starts_again
    )
    return Proposal(
        Evidence.AGAINST if shape.curves and not shape.timeline else Evidence.LOG if is_log else Evidence.NONE,
        f"{shape.log_in_words}, so this learns how the signals usually behave, and flags new samples that depart "
        f"from it. The log should show normal operation.{runs} To predict a column instead, give `--metric`.",
        "anomalies watch",
        shape.as_signals(signals),
        [timing, *shape.normal_rows()],
        left_out={column: "is only ever 0 or 1" for column in numbers if column.is_flag},
    )


DRAFTERS = {"anomalies": draft_anomalies}
