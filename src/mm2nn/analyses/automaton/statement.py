"""The `automaton` statement."""

import math
from collections.abc import Iterator
from typing import Any

from pyecore.ecore import EObject

from mm2nn.language.builder import Builder
from mm2nn.language.findings import ModelFault
from mm2nn.language.model import MFG, analyses_of, declared_variables, readers, repeats, uses, variables_of
from mm2nn.language.statement import Statement, timed


def build(builder: Builder, node: Any) -> EObject:
    analysis = builder.at(node, MFG.Automaton())
    for clause, part in builder.settings(analysis, node):
        match clause:
            case "accepting":
                for condition in part.conditions:
                    word = MFG.ExpertWord(accepting=True, conditions=[builder.expression(condition)])
                    analysis.words.append(builder.at(condition, word))
            case "allow":
                analysis.words.append(builder.at(part, _allowed(builder, part)))
            case "settle" | "gap":
                analysis.eSet(f"{clause}Seconds", builder.amount(part, "s"))
            case "joint":
                analysis.joint = True
            case "product":
                product = MFG.Product(name=part.name.text, low=float(part.low), high=float(part.high))
                analysis.products.append(builder.at(part, product))
    return analysis


def _allowed(builder: Builder, node: Any) -> EObject:
    word: EObject = MFG.ExpertWord(conditions=[builder.expression(one) for one in (node.source, node.target) if one])
    if node.signal:
        word.signal, word.low, word.high = builder.variable(node.signal, "Signal"), float(node.low), float(node.high)
    elif node.span:
        word.low, word.high = (builder.amount(node.span, "s", end) for end in (node.span.low, node.span.high))
    return word


def machines(analysis: EObject) -> dict[str, tuple[list[EObject], list[EObject]]]:
    """The states and signals of each automaton, by the name of what has those states."""
    root, found = analysis.eRoot(), dict[str, tuple[list[EObject], list[EObject]]]()
    for process in root.processes:
        for variable in variables_of(process):
            holder = variable.eContainer()
            owner = holder if any(isinstance(one, MFG.State) for one in holder.variables) else process
            name = root.processes[0].name if analysis.joint else owner.name
            states, signals = found.setdefault(name, ([], []))
            if isinstance(variable, (MFG.State, MFG.Signal)):
                (states if isinstance(variable, MFG.State) else signals).append(variable)
    return {name: pair for name, pair in found.items() if pair[0]}


def concerns(word: EObject, states: list[EObject]) -> bool:
    reader_of = readers(word.eRoot())
    return all(one in states for condition in word.conditions for one in uses(condition, reader_of))


def reads(analysis: EObject) -> list[EObject]:
    return [variable for states, signals in machines(analysis).values() for variable in (*states, *signals)]


def has_states(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Automaton"):
        if not machines(analysis):
            yield ModelFault(analysis, "no-states", 'an automaton needs a variable such as: state step from "Step"')
            continue
        followed = reads(analysis)
        for variable in declared_variables(root) if len(root.analyses) == 1 else ():
            if isinstance(variable, MFG.Signal) and variable not in followed:
                message = (
                    f'no automaton follows "{variable.name}": put it beside a state, or write "joint" in the statement'
                )
                yield ModelFault(variable, "no-states", message)
        owners = [one for process in root.processes for one in (process, *process.equipment, *process.resources)]
        for owner, _ in repeats(owners, lambda owner: owner.name):
            if owner.name in machines(analysis) and not analysis.joint:
                yield ModelFault(owner, "duplicate-name", f'two automata would be called "{owner.name}"; rename one')


def words(root: EObject) -> Iterator[ModelFault]:
    for analysis in analyses_of(root, "Automaton"):
        found = machines(analysis).values()
        for word in analysis.words:
            if not any(concerns(word, states) and word.signal in (None, *signals) for states, signals in found):
                yield ModelFault(
                    word, "bad-setting", "this can name only the states of one automaton, and one of its signals"
                )
        for element in (*analysis.words, *analysis.products):
            if None not in (element.low, element.high) and not -math.inf < element.low <= element.high < math.inf:
                yield ModelFault(element, "bad-range", "a range runs from its lower end to its higher")
        if analysis.products and not any(len(states) == 1 for states, _ in found):
            yield ModelFault(
                analysis.products[0],
                "bad-setting",
                "a product is a range of steps, which needs a single state variable",
            )
        if any(not math.isfinite(seconds or 0) for seconds in (analysis.settleSeconds, analysis.gapSeconds)):
            yield ModelFault(analysis, "bad-setting", "settle and gap are finite times")


STATEMENT = Statement(build, reads, (has_states, words, timed("Automaton")))
