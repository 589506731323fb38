"""How far the automaton's alarms can be trusted, in the engineer's words."""

from collections.abc import Iterator, Sequence
from math import inf

from mm2nn.analyses.automaton.summary import AutomatonSummary, SmallestFault, StateFacts
from mm2nn.analyses.automaton.train.tolerances import WELL_SEEN
from mm2nn.analyses.automaton.train.validation import LEARNED_SHARE
from mm2nn.common.text import amount, counted, listed
from mm2nn.reporting.report import Verdict
from mm2nn.results.sharing import FEWEST_AVERAGED
from mm2nn.results.summary import KeyFigure

RATES = ((0.001, "good"), (0.005, "fair"), (0.03, "rough"))  # the most alarms for each change of state
FEWEST_TESTED = 100  # changes of state; fewer can't show that alarms are rare
SLOWER, HIGHER = 1.0, 0.5  # `good` needs a step of twice the time to be seen, or a signal half as high again
BLIND = 2.0  # a state is named if three times its time would pass
MANY_RARE = 50  # states
MOST_NAMED = 5
TRUST = {
    "good": "so expect few false alarms",
    "fair": "so expect a false alarm now and then",
    "rough": "so expect false alarms, unless those were real faults",
    "poor": "which is too many to watch by, unless those were real faults; record a longer log",
}


def write_verdict(summary: AutomatonSummary) -> Verdict:
    """Grades the automata by their alarm rate in the test, and by whether they could have found anything."""
    automata, drifting = summary.automata, summary.drifts
    alarms, tested = sum(summary.validation.findings.values()), summary.validation.transitions
    grade = next((name for rate, name in RATES if tested and alarms <= rate * tested), "poor")
    states = [state for one in automata for state in one.states]
    transitions = sum(one.transitions for one in automata)
    whose = listed(one.name for one in automata) if len(automata) < 4 else f"{len(automata)} parts of the machine"
    size = f"{counted(len(states), 'state')} and {counted(transitions, 'transition')}"
    trust = TRUST[grade]
    if grade == "good" and tested < FEWEST_TESTED:
        grade, trust = "fair", "but so few can't show that false alarms are rare"
    elif grade == "good" and not _is_keen(summary.smallest_fault):
        grade, trust = "fair", "but its limits are so wide that few faults would give one"
    rate, slower = summary.validation.false_alarm_rate, summary.smallest_fault.slower
    share = f" ({amount(1000 * rate, digits=2)} in 1,000)" if rate else ""
    trial = (
        f"Taught by the first {LEARNED_SHARE:.0%} of the log, it gave {counted(alarms, 'alarm')} "
        f"in the {counted(tested, 'change')} of state that followed{share}, {trust}."
        if tested
        else "The log holds too few changes of state to try the automaton on; record some cycles more."
    )
    figures = (
        KeyFigure("States", f"{len(states):,}", f"with {counted(transitions, 'transition')}"),
        KeyFigure("Alarms in the test", f"{alarms:,}" if tested else "–", f"in {counted(tested, 'change')} of state"),
        KeyFigure("Sees a step slower by", "–" if slower is None else f"{slower:.0%}", "in half of the visits"),
        KeyFigure("Slow drifts", f"{len(drifting):,}", "of a state's time or signal"),
    )
    headline = f"{'Could not learn' if grade == 'poor' else 'Learned'} the normal behaviour of {whose}: {size}."
    return Verdict(grade, (headline, trial, *_remarks(summary, states)), figures)


def _is_keen(fault: SmallestFault) -> bool:
    return (fault.slower is not None and fault.slower <= SLOWER) or any(one.share <= HIGHER for one in fault.higher)


def _is_wait(state: StateFacts) -> bool:
    """Its time varies widely, and its moves do not explain that."""
    slower = state.smallest_fault.slower
    return state.variable and not state.accepting and (slower is None or slower > SLOWER)


def _sensitivity(fault: SmallestFault) -> str:
    seen = [] if fault.slower is None else [f"a step {fault.slower:.0%} slower"]
    rises = sorted(fault.higher, key=lambda one: one.share)
    seen += [f"{one.signal} {one.share:.0%} higher" for one in rises if len(rises) <= MOST_NAMED]
    if len(rises) > MOST_NAMED:
        least, middle, most = rises[0], rises[len(rises) // 2], rises[-1]
        ends = f"from {least.share:.0%} for {least.signal} to {most.share:.0%} for {most.signal}"
        seen.append(f"a typical signal {middle.share:.0%} higher ({ends})")
    if not seen:
        return "It would see unknown states and transitions, but in most visits no wrong time or signal."
    return f"The smallest fault that it would see, in half of the visits: {listed(seen, 'or', MOST_NAMED + 1)}."


def _states(names: Sequence[str]) -> str:
    return f"state {names[0]}" if len(names) == 1 else f"{len(names):,} states, such as {names[0]}"


def _remarks(summary: AutomatonSummary, states: Sequence[StateFacts]) -> Iterator[str]:
    yield _sensitivity(summary.smallest_fault)
    if stops := summary.stops:
        stop, more = stops[0], f" So were {len(stops) - 1:,} more, which the report lists." * (len(stops) > 1)
        yield (
            f"At {stop.time}, {stop.equipment} stood in state {stop.state} for {amount(stop.seconds, 's')}, where its "
            f"{stop.visits:,} visits take about {amount(stop.typical, 's')}. That stop was left out of the limits."
            f"{more} If it is normal, add `{stop.remedy}`."
        )
    for one in (parted := [one for one in summary.automata if one.modules]):
        yield (
            f"{one.name} has {len(one.modules)} modules that move independently, and each mix of their states is a "
            "state to learn. Declare them with the `equipment` lines given, for fewer false alarms and closer limits."
        )
    names = [
        (f"{state.state} of {one.name}" if summary.automata[1:] else state.state, state)
        for one in summary.automata
        for state in one.states
    ]
    rare, drifting = [name for name, state in names if state.visits < WELL_SEEN], summary.drifts
    if len(rare) > max(len(states) / 2, MANY_RARE) and not parted:
        yield (
            "Most states hardly recur. A `state` is a step number or a mode; declare a reading such as a position "
            "as a `signal`. For a log that has only such readings, use `cycles` or `batches`."
        )
    settled = [state for one in summary.automata if not one.modules for state in one.states]
    timed = [state for state in settled if state.visits >= WELL_SEEN and not state.accepting]
    if blind := [state.state for state in timed if (state.smallest_fault.slower or inf) > BLIND]:
        yield f"A step three times too slow would mostly pass in {counted(len(blind), 'state')}, such as {blind[0]}."
    if rare:
        yield f"Seen fewer than {WELL_SEEN} times, and so with wide limits: {_states(rare)}."
    fewest = ((name, min([state.visits, *(move.visits for move in state.moves)])) for name, state in names)
    if few := [name for name, visits in fewest if 0 < visits < FEWEST_AVERAGED]:
        yield (
            f"Some limits rest on only one or two visits, in {_states(few)}. Whoever gets this result's files can "
            "read the times and signals of those visits from them."
        )
    if variable := [state for state in settled if _is_wait(state)]:
        waits = ", ".join(state.condition for state in variable[:8])
        yield f"The time of some states varies widely. For those that are waits, add `accepting {waits}`."
    if drifting:
        first = drifting[0]
        more = f", and {len(drifting) - 1} more drift too" if len(drifting) > 1 else ""
        yield f"In state {first.state}, {first.quantity} drifted by {first.change:+.0%} over the log{more}."
