"""Derives inputs from those that stay: products, ratios and a power law, where held-out rows gain by them."""

from dataclasses import replace

from mm2nn.learning.monomials import Monomial, find_monomials
from mm2nn.learning.preparation import DerivedInput, NumberInput
from mm2nn.transforms.search_state import Decision, SearchState

RULE = "derive_inputs"
JUDGED_ROWS = 2_000
VARIED = 1.2  # the greatest value over the least; below that, a product is as good as a sum


def derive_inputs(state: SearchState) -> SearchState:
    """Adds the products of powers of inputs that help a response surface on held-out rows."""
    task, random = state.task, state.random(RULE)
    factors = {
        name: given
        for name, given in state.preparation.inputs.items()
        if isinstance(given, NumberInput) and name in task.units and _has_ratios(state, given)
    }
    if len(factors) < 2 or task.hidden is not None:
        return state
    rows = state.rows.sample(JUDGED_ROWS, random)
    found = find_monomials(rows, state.preparation, factors, task.dimensions, random)
    for monomial, gain in found:
        derived = DerivedInput.of(_free_name(state, monomial), monomial.expression(factors), state.rows.table)
        text = f"{derived.name} = {monomial.formula}, which cuts a simple model's held-out error by {gain:.0%}"
        state = replace(state, derived=(*state.derived, derived)).noting(Decision(RULE, text))
    return state


def _has_ratios(state: SearchState, given: NumberInput) -> bool:
    """Twice 20 °C is not 40 °C. An input with a stated direction must not act by another way too."""
    unit = state.task.dimensions.get(given.name)
    is_free = given.name not in state.directions and given.name not in state.task.screened
    return is_free and 0 < VARIED * given.low < given.high and not (unit and (unit.offset or unit.basis == "gauge"))


def _free_name(state: SearchState, monomial: Monomial) -> str:
    name, taken = monomial.name, {*state.task.variables.names(), *state.task.units, *state.rows.table}
    while name in taken:
        name += "_"
    return name
