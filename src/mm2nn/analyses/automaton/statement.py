"""The `automaton` statement."""

import math
from collections.abc import Iterator
from typing import Any

from mm2nn.language.builder import Builder
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import declared_variables, readers, repeats, uses, variables_of
from mm2nn.language.statement import Statement, check_time
from mm2nn.metamodels import manufacturing as mfg


def _add_accepting(builder: Builder, analysis: mfg.Automaton, node: Any) -> None:
    for condition in node.conditions:
        word = mfg.ExpertWord(accepting=True, conditions=[builder.expression(condition)])
        analysis.words.append(builder.at(condition, word))


def _add_allowed(builder: Builder, analysis: mfg.Automaton, node: Any) -> None:
    states = filter(None, (node.source, getattr(node, "target", None)))
    word = builder.build(mfg.ExpertWord(conditions=list(map(builder.expression, states))), node)
    if span := getattr(node, "span", None):
        word.low, word.high = (builder.convert_amount(end, span, "s") for end in (span.low, span.high))
    analysis.words.append(word)


def machines(analysis: mfg.Automaton) -> dict[str, tuple[list[mfg.State], list[mfg.Signal]]]:
    """The states and signals of each automaton, by the name of what has those states."""
    root, found = analysis.eRoot(), dict[str, tuple[list[mfg.State], list[mfg.Signal]]]()
    for process in root.processes:
        for variable in variables_of(process):
            holder = variable.eContainer()
            owner = holder if any(isinstance(one, mfg.State) for one in holder.variables) else process
            states, signals = found.setdefault(root.processes[0].name if analysis.joint else owner.name, ([], []))
            if isinstance(variable, mfg.State):
                states.append(variable)
            elif isinstance(variable, mfg.Signal):
                signals.append(variable)
    return {name: pair for name, pair in found.items() if pair[0]}


def concerns(word: mfg.ExpertWord, states: list[mfg.State]) -> bool:
    """Whether an expert's word names no variable but these states."""
    reader_of = readers(word.eRoot())
    return all(one in states for condition in word.conditions for one in uses(condition, reader_of))


def _reads(analysis: mfg.Automaton) -> list[mfg.Variable]:
    return [variable for states, signals in machines(analysis).values() for variable in (*states, *signals)]


def _check_states(analysis: mfg.Automaton) -> Iterator[ModelFault]:
    if not (found := machines(analysis)):
        yield ModelFault(analysis, "no-states", 'an automaton needs a variable such as: state step from "Step"')
        return
    root, followed = analysis.eRoot(), _reads(analysis)
    for variable in declared_variables(root) if len(root.analyses) == 1 else ():
        if isinstance(variable, mfg.Signal) and variable not in followed:
            advice = 'put it beside a state, or write "joint" in the statement'
            yield ModelFault(variable, "no-states", f'no automaton follows "{variable.name}": {advice}')
    owners = [one for process in root.processes for one in (process, *process.equipment, *process.resources)]
    for owner, _ in repeats(owners, lambda owner: owner.name):
        if owner.name in found and not analysis.joint:
            yield ModelFault(owner, "duplicate-name", f'two automata would be called "{owner.name}"; rename one')


def _check_words(analysis: mfg.Automaton) -> Iterator[ModelFault]:
    found = machines(analysis).values()
    for word in analysis.words:
        if not any(concerns(word, states) and word.signal in (None, *signals) for states, signals in found):
            message = "this can name only the states of one automaton, and one of its signals"
            yield ModelFault(word, "bad-setting", message)
    ranged = [word for word in analysis.words if word.signal or (word.low, word.high) != (None, None)]
    elements: list[mfg.ExpertWord | mfg.Product] = [*ranged, *analysis.products]
    for element in elements:
        ends = [end for end in (element.low, element.high) if end is not None]
        fewest = 1 if getattr(element, "signal", None) else 2
        if len(ends) < fewest or not -math.inf < ends[0] <= ends[-1] < math.inf:
            yield ModelFault(element, "bad-range", "a range runs from its lower end to its higher")
    if analysis.products and not any(len(states) == 1 for states, _ in found):
        message = "a product is a range of steps, which needs a single state variable"
        yield ModelFault(analysis.products[0], "bad-setting", message)


_ALLOWING = {f"Allow{what}": _add_allowed for what in ("", "Transition", "Time", "Signal", "UpTo", "DownTo")}
STATEMENT = Statement(_reads, (_check_states, _check_words, check_time), {"Accepting": _add_accepting, **_ALLOWING})
