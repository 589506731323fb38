"""A hybrid timed automaton: states, timed transitions, and the course of each signal within each state."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from mm2nn.common.text import amount, listed, literal
from mm2nn.data.cells.numbers import is_number
from mm2nn.ir.columns import Column, Texts, level_key
from mm2nn.ir.expressions import Expression, evaluate
from mm2nn.scoring.input_spec import InputSpec, load_stored

Label: TypeAlias = tuple[str, ...]  # a value for each state variable
Span: TypeAlias = tuple[float, float]

FILE = "automaton.json"
NO_LIMIT = 1e300  # JSON has no infinity


@dataclass(frozen=True)
class Signal:
    """A continuous quantity or a counter that the automaton watches."""

    name: str
    unit: str
    counter: bool
    equipment: str


@dataclass(frozen=True)
class Machine:
    """What one automaton follows, and how its log is sampled."""

    name: str
    variables: tuple[str, ...]
    numbers: tuple[str, ...]  # those of the variables that expressions take as numbers
    signals: tuple[Signal, ...]
    bare: tuple[str, ...] = ()  # those whose values a condition writes without quotes
    period: float = 0.0  # seconds between samples
    gap: float = 0.0  # a longer silence ends a recording
    settle: float = 0.0  # changes within this time are one event

    def named(self, label: Label) -> str:
        return label[0] if len(label) == 1 else ", ".join(map("=".join, zip(self.variables, label, strict=True)))

    def written(self, label: Label) -> str:
        """As a condition of the language."""
        values = (
            value if is_number(value) and name in self.bare else literal(value)
            for name, value in zip(self.variables, label, strict=True)
        )
        return " and ".join(map(" == ".join, zip(self.variables, values, strict=True)))

    def meets(self, label: Label, condition: Expression) -> bool:
        columns: dict[str, Column] = {
            name: np.asarray(float(value)) if name in self.numbers else Texts(np.zeros((), np.intp), (value,))
            for name, value in zip(self.variables, label, strict=True)
        }
        with np.errstate(all="ignore"):
            return bool(evaluate(condition, columns) == 1)


@dataclass(frozen=True)
class Course:
    """Of one signal in one state. The last window stands for all later ones too. A counter is seen as its rate."""

    means: tuple[float, ...]  # for each window of the time since entry
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    offset: Span  # of a whole visit's mean from this course
    allowed: Span = (NO_LIMIT, -NO_LIMIT)  # by the expert
    trust: tuple[float, ...] = ()  # the weight of each window in that mean, if they differ
    reach: Span = (NO_LIMIT, -NO_LIMIT)  # the expert's `down to` and `up to`, each of which moves one limit


@dataclass(frozen=True)
class State:
    """One combination of the state variables, with its usual duration and signal limits."""

    label: Label
    visits: int
    typical: float  # seconds
    longest: float  # after which it is stuck
    accepting: bool
    window: float  # seconds
    courses: tuple[Course, ...]  # one for each signal


@dataclass(frozen=True)
class Clue:
    """What an earlier visit must have been."""

    back: int  # 1 for the visit just before
    states: tuple[int, ...]
    lasted: Span


@dataclass(frozen=True)
class Move(State):
    """Those visits of a state, or of a wider move, that follow a clue. They have limits of their own."""

    parent: int  # in `Automaton.places`
    clue: Clue


@dataclass(frozen=True)
class Transition:
    """A change between two states, with the dwell times that are normal before it."""

    source: int
    target: int
    count: int
    allowed: Span  # seconds in the source before it


@dataclass(frozen=True)
class Automaton:
    """The learned states and transitions of one machine."""

    machine: Machine
    states: tuple[State, ...]
    transitions: tuple[Transition, ...]
    allowed: tuple[tuple[Expression, ...], ...] = ()  # by the expert: a state, or a source and a target
    moves: tuple[Move, ...] = ()  # each after its parent
    move_transitions: tuple[Transition, ...] = ()  # from the place of a move to a state

    @property
    def places(self) -> tuple[State, ...]:
        """All that a visit may be judged as."""
        return self.states + self.moves

    def how_entered(self, state: State) -> str:
        """The clues to a move, as in: just before, state 3; 2 visits before, state 0 for 6 to 7 s."""
        clues: dict[int, Clue] = {}
        while isinstance(state, Move):
            wide, narrow = state.clue, clues.get(state.clue.back, state.clue)
            lasted = max(wide.lasted[0], narrow.lasted[0]), min(wide.lasted[1], narrow.lasted[1])
            clues[wide.back], state = replace(narrow, lasted=lasted), self.places[state.parent]
        return "; ".join(self._told(clues[back]) for back in sorted(clues))

    def _told(self, clue: Clue) -> str:
        names = listed((self.machine.named(self.states[place].label) for place in clue.states), "or", 4)
        lasted = f" for {amount(clue.lasted[0])} to {amount(clue.lasted[1], 's')}" * (clue.lasted[1] < NO_LIMIT)
        return f"{f'{clue.back} visits' if clue.back > 1 else 'just'} before, state {names}{lasted}"


@dataclass(frozen=True)
class Automata:
    """What `score` and `monitor` need of an `automaton` result."""

    recipe: InputSpec
    each: tuple[Automaton, ...]

    @classmethod
    def read(cls, folder: Path) -> "Automata":
        kinds = Automaton, Machine, Signal, State, Move, Clue, Course, Transition
        return load_stored((folder / FILE).read_bytes(), cls, *kinds)


def key_of(label: Label) -> Label:
    """A label that compares equal however its levels were spelled."""
    return tuple(map(level_key, label))
