"""How far the automaton's alarms can be trusted, in the engineer's words."""

from collections.abc import Iterator, Sequence

from mm2nn.analyses.automaton.summary import AutomatonSummary, DriftFacts, StateFacts
from mm2nn.analyses.automaton.train.tolerances import WELL_SEEN
from mm2nn.analyses.automaton.train.validation import LEARNED_SHARE
from mm2nn.common.text import counted, listed
from mm2nn.reporting.report import Verdict
from mm2nn.results.sharing import FEWEST_AVERAGED
from mm2nn.results.summary import KeyFigure

RATES = ((0.001, "good"), (0.005, "fair"), (0.03, "rough"))  # the most alarms for each change of state
FEWEST_TESTED = 100  # changes of state; fewer can't show that alarms are rare
MANY_RARE = 50  # states
TRUST = {
    "good": "so expect few false alarms",
    "fair": "so expect a false alarm now and then",
    "rough": "so expect false alarms, unless those were real faults",
    "poor": "which is too many to watch by, unless those were real faults; record a longer log",
}


def write_verdict(summary: AutomatonSummary) -> Verdict:
    """Grades the automata by their alarm rate in the test."""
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
    trial = (
        f"Taught by the first {LEARNED_SHARE:.0%} of the log, it gave {counted(alarms, 'alarm')} "
        f"in the {counted(tested, 'change')} of state that followed, {trust}."
        if tested
        else "The log holds too few changes of state to try the automaton on; record some cycles more."
    )
    figures = (
        KeyFigure("States", f"{len(states):,}", "each with its time and signals"),
        KeyFigure("Transitions", f"{transitions:,}", "from one state to the next"),
        KeyFigure("Alarms in the test", f"{alarms:,}" if tested else "–", f"in {counted(tested, 'change')} of state"),
        KeyFigure("Slow drifts", f"{len(drifting):,}", "of a state's time or signal"),
    )
    headline = f"{'Could not learn' if grade == 'poor' else 'Learned'} the normal behaviour of {whose}: {size}."
    return Verdict(grade, (headline, trial, *_remarks(states, drifting)), figures)


def _remarks(states: Sequence[StateFacts], drifting: Sequence[DriftFacts]) -> Iterator[str]:
    rare = sum(state.visits < WELL_SEEN for state in states)
    if rare > max(len(states) / 2, MANY_RARE):
        yield (
            "Most states hardly recur. A `state` is a step number or a mode; declare a reading such as a position "
            "as a `signal`. For a log that has only such readings, use `cycles` or `batches`."
        )
    yield "A log of normal work can't show how many faults are found. One within a state's usual spread will pass."
    if rare:
        yield f"Seen fewer than {WELL_SEEN} times, and so with wide limits: {counted(rare, 'state')}."
    if few := sum(0 < state.visits < FEWEST_AVERAGED for state in states):
        yield (
            f"The log visits {counted(few, 'state')} only once or twice, so the model's files show the times and "
            "signals of those visits."
        )
    if variable := [state for state in states if state.variable and not state.accepting]:
        listed = ", ".join(state.condition for state in variable[:8])
        yield f"The time of some states varies widely. For those that are waits, add `accepting {listed}`."
    if drifting:
        first = drifting[0]
        more = f", and {len(drifting) - 1} more drift too" if len(drifting) > 1 else ""
        yield f"In state {first.state}, {first.quantity} drifted by {first.change:+.0%} over the log{more}."
