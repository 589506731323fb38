"""How far a baseline can be trusted, in the engineer's words."""

from collections.abc import Iterator

from mm2nn.analyses.anomalies.summary import AnomaliesSummary
from mm2nn.common.text import amount, counted, duration, listed
from mm2nn.reporting.alarms import BLUNT, drifts, grade_alarms, percent
from mm2nn.reporting.report import Verdict
from mm2nn.results.summary import KeyFigure

ENOUGH = 300  # samples


def write_verdict(summary: AnomaliesSummary) -> Verdict:
    """Good takes false alarms near the rate that was asked for, that a small step would show, and a settled plant."""
    samples, measured, asked = summary.rows or 0, summary.measured_false_alarms, summary.false_alarms
    grade, fault = grade_alarms(measured, asked, samples // 10, summary.smallest_step)
    if "false alarms" in fault and min(summary.alarms_by_fifth) <= asked:
        fault = "rests on a log whose parts differ"
    if grade == "good" and drifts(summary.later_alarms, asked):
        grade, fault = "fair", "may not last"
    is_unsettled = any(one.wanders for one in summary.signals) or any(one.visits == 1 for one in summary.modes[1:])
    if grade == "good" and (samples < ENOUGH or is_unsettled or summary.passing_states):
        grade, fault = "fair", "rests on a log too short to show that its rate will hold"
    typical = min(summary.signals, key=lambda one: abs(one.smallest_step / one.deviation - summary.smallest_step))
    sentences = (
        f"The watch over {counted(len(summary.signals), 'signal')} {fault or 'is sound'}: "
        f"{percent(measured)} of held-out samples raised an alarm, where {percent(asked)} was asked for"
        + (". The log is too short to tell the two apart." if not fault and measured > 2 * asked else "."),
        f"A step of about {amount(summary.smallest_step, digits=2)} standard deviations in one signal raises an alarm, "
        f"such as {amount(typical.smallest_step, typical.unit, 2)} in {typical.name}.",
        *_remarks(summary),
    )
    figures = (
        KeyFigure("False alarms", percent(measured), f"of held-out samples; {percent(asked)} asked for"),
        KeyFigure("Smallest step seen", amount(summary.smallest_step, digits=2), "standard deviations, typically"),
        KeyFigure("Samples", f"{samples:,}", f"one every {duration(summary.period)}"),
        KeyFigure("Operating modes", str(len(summary.modes))),
    )
    return Verdict(grade, sentences, figures)


def _remarks(summary: AnomaliesSummary) -> Iterator[str]:
    fifths, asked = summary.alarms_by_fifth, summary.false_alarms
    if min(fifths) <= asked < summary.measured_false_alarms / 2:
        yield (
            f"By fifths of the log, the held-out alarms were {', '.join(map(percent, fifths))}. The stored model has "
            "learned all five, so expect the higher rates only where the plant does something new."
        )
    if drifts(summary.later_alarms, asked):
        yield (
            f"A model of the log's first half flags {percent(summary.later_alarms)} of the second, so the plant "
            "drifted or did something new there. Train on a longer log, and build again from time to time."
        )
    if summary.passing_states:
        yield (
            f"The log goes through {summary.passing_states} states, and seldom comes back to one, so one model spans "
            "them. A new set point among them passes for normal, once the move to it is over. "
            "In a longer log they may prove to be modes."
        )
    if wandering := [one for one in summary.signals if one.wanders]:
        worst = max(wandering, key=lambda one: one.farthest_drift / one.deviation)
        yield (
            f"The log shows a trend or a slow wandering, perhaps a faint one, in "
            f"{listed([one.name for one in wandering], most=5)}. "
            "A drift as slow as that may raise no alarm until it is far out, such as "
            f"{amount(worst.farthest_drift, worst.unit, 2)} from the mean of {worst.name}. "
            "A longer log may settle that."
        )
    if faults := [one for one in summary.episodes if one.left_out]:
        yield (
            f"It did not learn from {counted(len(faults), 'stretch')} far out of the ordinary, nor count alarms there. "
            f"The oddest begins at {faults[0].start}: {faults[0].reasons[0]}."
        )
    if coded := [one.name for one in summary.signals if one.error_codes]:
        yield f"Readings of {listed(coded, most=5)} that are a thousand times out of range were taken as gaps."
    if blind := [one.name for one in summary.signals if one.smallest_step > BLUNT * one.deviation]:
        yield f"In {listed(blind, most=5)}, only a gross step raises an alarm."
    if summary.changeover:
        wait = duration(summary.changeover)
        yield f"A change of mode may take {wait}, so a fault that looks like one shows only if it lasts longer."
    for number, mode in enumerate(summary.modes[1:], 2):
        if mode.visits == 1 and not mode.is_called_normal:
            span = f"from {mode.first_seen} to {mode.last_seen}"
            yield f"Mode {number} occurs only once, {span}. If it was a fault, use `where`."
