"""Rules of thumb vote on the number of hidden neurons, for n input variables and o outputs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import floor, sqrt
from statistics import median_low

from mm2nn.common.text import counted
from mm2nn.transforms.search_state import Decision, SearchState

FORMULAS: dict[str, Callable[[int, int], float]] = {
    "(sqrt(1 + 8n) - 1) / 2": lambda n, o: (sqrt(1 + 8 * n) - 1) / 2,
    "n - 1": lambda n, o: n - 1,
    "sqrt(n·o)": lambda n, o: sqrt(n * o),
    "2^n - 1": lambda n, o: 2.0 ** min(n, 1000) - 1,
    "(4n² + 3) / (n² - 8)": lambda n, o: (4 * n**2 + 3) / (n**2 - 8),
}


def ballot(inputs: int, outputs: int) -> dict[str, int | None]:
    """Each formula's result, rounded to nearest; one under 1 abstains."""
    results = {text: formula(inputs, outputs) for text, formula in FORMULAS.items()}
    return {text: floor(result + 0.5) if result >= 1 else None for text, result in results.items()}


def winner(votes: Iterable[int | None]) -> int:
    """The mode, the smaller on a tie, or the lower median when nothing repeats."""
    counts = Counter(vote for vote in votes if vote is not None)
    most = max(counts.values())
    return median_low(counts) if most == 1 else min(vote for vote in counts if counts[vote] == most)


def vote_hidden(state: SearchState) -> SearchState:
    """Sets the number of hidden neurons that the search starts from."""
    inputs, outputs = len(state.inputs), len(state.task.metric.levels) or 1
    votes = ballot(inputs, outputs)
    voted = winner(votes.values())
    table = [
        (text, "abstains" if vote is None else f"{vote:,}" if vote <= 10**4 else "over 10,000")
        for text, vote in votes.items()
    ]
    text = f"for n = {counted(inputs, 'input')} and o = {counted(outputs, 'output')}, rules of thumb vote for "
    text += counted(voted, "hidden neuron") + " to start from"
    return replace(state, voted=voted).noting(Decision("vote_hidden", text, table=(("formula", "neurons"), *table)))
