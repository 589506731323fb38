"""From an `automaton` statement to its machines, each with the expert's rules about it."""

import re
from dataclasses import dataclass
from typing import Any

from mm2nn.analyses.automaton.expert_rules import ExpertRule
from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Machine, Signal, Span
from mm2nn.analyses.automaton.statement import concerns, machines
from mm2nn.common.text import literal, titled
from mm2nn.data import Dataset
from mm2nn.data.zones import DAY
from mm2nn.language import CheckedModel, folder
from mm2nn.metamodels import contents
from mm2nn.metamodels import manufacturing as mfg


@dataclass(frozen=True, eq=False)
class AutomatonJob:
    """The log to learn from, and each automaton that is to be learned."""

    folder: str
    dataset: Dataset
    machines: tuple[tuple[Machine, tuple[ExpertRule, ...]], ...]
    products: dict[str, Span]  # ranges of steps
    declarations: dict[str, str]  # of each variable that may move to a module, as a model file writes it
    digest: str
    seed: int


def prepare_job(model: CheckedModel, statement: mfg.Automaton, seed: int) -> AutomatonJob:
    """Works out the automata that the statement asks for."""

    def rule(said: mfg.ExpertWord) -> ExpertRule:
        kind: Any = (
            "accepting" if said.accepting else "signal" if said.signal else "time" if said.low is not None else ""
        )
        conditions = tuple(model.trees[one] for one in said.conditions)
        if said.signal and None in (said.low, said.high):
            ends = NO_LIMIT if said.low is None else said.low, -NO_LIMIT if said.high is None else said.high
            return ExpertRule("reach", conditions, ends, said.signal.name)
        span = (0.0, NO_LIMIT) if said.low is None or said.high is None else (said.low, said.high)
        kind = kind or ("state", "transition")[len(conditions) - 1]
        return ExpertRule(kind, conditions, span, said.signal.name if said.signal else "")

    def is_open(state: mfg.State) -> bool:
        """Whether it would become a number once a condition treats it as one."""
        values = dataset.table[state.name].cat.categories
        is_named = any(getattr(one, "variable", None) is state for one in contents(model.root))
        is_plain = all(re.fullmatch(r"(0|-?[1-9][0-9]*)(\.0+)?", value) for value in values)
        return is_plain and not (is_named or state.formula or (state, "kind") in model.places)

    def declaration(variable: mfg.Variable) -> str:
        kind = "state" if not isinstance(variable, mfg.Signal) else "counter" if variable.counter else "signal"
        column = variable.position or (variable.column not in (None, variable.name) and literal(variable.column or ""))
        has_more = variable.formula or variable.levels or variable.missing or variable.low is not None
        more = " /* and its other clauses */" if has_more or (variable, "kind") in model.places else ""
        return f"{kind} {titled(variable.name, variable.unit)}{f' from {column}' if column else ''}{more}"

    declarations: dict[str, str] = {}
    found, dataset = [], model.datasets[folder(statement)]
    is_of_tags = "usual tags" in dataset.query.reading  # whose silence means that nothing changes
    for name, (states, signals) in machines(statement).items():
        machine = Machine(
            name,
            tuple(one.name for one in states),
            tuple(one.name for one in states if not one.category),
            tuple(Signal(one.name, one.unit, one.counter, one.eContainer().name) for one in signals),
            bare=tuple(one.name for one in states if not one.category or is_open(one)),
            gap=statement.gapSeconds or (float(DAY) if is_of_tags else 0.0),
            settle=-1.0 if statement.settleSeconds is None else statement.settleSeconds,
        )
        declarations |= {one.name: declaration(one) for one in (*states, *signals) if not statement.joint}
        found.append((machine, tuple(rule(said) for said in statement.words if concerns(said, states))))
    products = {one.name: (one.low, one.high) for one in statement.products}
    return AutomatonJob(folder(statement), dataset, tuple(found), products, declarations, model.digest, seed)
