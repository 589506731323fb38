"""Tells from the visits before it which of a state's moves a visit is."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mm2nn.analyses.automaton.runtime.model import NO_LIMIT, Automaton, Clue
from mm2nn.ir.columns import Indices, Numbers

History: TypeAlias = Sequence[tuple[int, float]]  # the state and the seconds of each of the last normal visits

REMEMBERED = 6  # visits
NEVER = NO_LIMIT, -NO_LIMIT


class MoveFinder:
    """Goes down from a state to the narrowest of its moves that the history leaves in no doubt."""

    def __init__(self, automaton: Automaton) -> None:
        self._spans: list[dict[int, tuple[float, float]]] = [{} for _ in automaton.places]
        self._forks: dict[int, list[tuple[int, Clue]]] = {}
        for one in (*automaton.transitions, *automaton.move_transitions):
            self._spans[one.source][one.target] = one.allowed
        for place, move in enumerate(automaton.moves, len(automaton.states)):
            self._forks.setdefault(move.parent, []).append((place, move.clue))
            self._spans[place] = self._spans[move.parent] | self._spans[place]
        self._spans.append({})  # of the unknown states, at -1

    def follow(
        self, states: Indices, durations: Numbers, entered: bool, history: History
    ) -> tuple[Indices, Numbers, History]:
        """The place of each visit; the times allowed to all but the last, which is open; and the history of that."""
        first, *targets = states.tolist()
        places, spans = [self.find(first, history)], []
        for state, target, seconds in zip([first, *targets], targets, durations.tolist(), strict=False):
            spans.append(span := self._spans[places[-1]].get(target, NEVER))
            # What follows a fault is no guide to the move, and would make a second finding of it.
            is_normal = entered and span[0] <= seconds <= span[1]
            history, entered = [*history[1 - REMEMBERED :], (state, seconds)] if is_normal else [], True
            places.append(self.find(target, history))
        return np.array(places), np.array(spans).reshape(-1, 2), history

    def find(self, place: int, history: History) -> int:
        """The place of a visit to this state."""
        while place in self._forks:
            fitting = [move for move, clue in self._forks[place] if _fits(clue, history)]
            if len(fitting) != 1:
                break
            place = fitting[0]
        return place


def _fits(clue: Clue, history: History) -> bool:
    if len(history) < clue.back:
        return False
    state, seconds = history[-clue.back]
    return state in clue.states and clue.lasted[0] <= seconds <= clue.lasted[1]
