"""In a designed experiment, finds the terms that act and fits them by least squares."""

from dataclasses import replace

import numpy as np

from mm2nn.common.text import counted, listed
from mm2nn.learning.experiments.design import Term, label, with_hierarchy
from mm2nn.learning.experiments.plan import Effects
from mm2nn.learning.experiments.regression import Regression
from mm2nn.learning.experiments.selection import Selection, select_terms
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "select_effects"


def select_effects(state: SearchState) -> SearchState:
    """A term brings those that it contains, as far as the runs can tell them apart. Idle factors are removed."""
    design = state.task.design
    assert design
    factors = [name for name in design.factors if name in state.inputs]
    rows = state.rows.take(np.flatnonzero(state.rows.table[list(design.factors)].notna().all(axis=1)))
    table, y = rows.table, rows.targets[:, 0]
    columns = design.columns(table, (term for term in design.terms if set(term) <= set(factors)))
    strata = table[design.strata].to_numpy(np.intp) if design.strata else None
    if design.stated or not columns.of:
        found = Selection(tuple(term for term in design.stated if term in columns.of), np.inf, strata_differ=False)
    else:
        kept = columns.estimable(((name,) for name in state.task.keep if name in factors), len(y) - 1)
        found = select_terms(columns, y, kept, strata)
    fitting = columns.estimable(with_hierarchy(found.terms), len(y) - 1)
    terms = tuple(term for term in columns.of if term in fitting)
    fitted = Regression(columns, terms, y, strata if design.strata_kind != "settings" or found.strata_differ else None)

    idle = [name for name in state.inputs if not any(name in term for term in terms)]
    reason = "it is in no stated term" if design.stated else "it shows no effect beyond the noise"
    mains = [term for term in columns.of if len(term) == 1]
    fixed = {(design.remainder,), *mains} - set(columns.estimable([*terms, *mains]))
    reasons = {name: "the other factors fix it" if (name,) in fixed else reason for name in idle}
    state = replace(state, rows=rows)
    if not design.stated:
        text = f"the {counted(len(y), 'run')} are a designed experiment, which a response surface suits best"
        state = state.noting(Decision(RULE, text))
    state = state.without(reasons, RULE)
    return state.planning(Effects(design, table, fitted, found), _describe(terms, found)) if terms else state


def _describe(terms: tuple[Term, ...], found: Selection) -> Decision:
    text = f"the terms are {listed(label(term) for term in terms if term in found.terms)}"
    if contained := [label(term) for term in terms if term not in found.terms]:
        text += f"; also {listed(contained)}, which they contain"
    return Decision(RULE, text)
