"""The known state that is nearest to an unknown one, and the variables or bits in which they differ."""

from collections import Counter
from statistics import median

from mm2nn.analyses.automaton.runtime.model import Automaton, Label, key_of

MOST_FLIPPED = 2  # bits in a usual change of a control word


class NearestState:
    """Compares by variable, and by bit where a variable behaves as a word of bits."""

    def __init__(self, automaton: Automaton) -> None:
        self._automaton, self._variables = automaton, automaton.machine.variables
        self._keys = [key_of(state.label) for state in automaton.states]
        self._words = [self._is_word(place) for place in range(len(self._variables))]

    def find(self, label: Label, source: Label | None) -> tuple[Label, list[str]] | None:
        """Of several that are as near, one that may follow the source. A lone step number has no neighbours."""
        if len(label) == 1 and not (self._words[0] and label[0].isdecimal()):
            return None
        states, key, before = self._automaton.states, key_of(label), source and key_of(source)
        expected = {one.target for one in self._automaton.transitions if self._keys[one.source] == before}
        differences = [
            [
                text
                for place, (value, usual) in enumerate(zip(key, known, strict=True))
                if value != usual
                for text in self._differences(place, label[place], state.label[place])
            ]
            for state, known in zip(states, self._keys, strict=True)
        ]
        best = min(range(len(states)), key=lambda k: (len(differences[k]), k not in expected, -states[k].visits))
        return states[best].label, differences[best]

    def _differences(self, place: int, value: str, usual: str) -> list[str]:
        name = self._variables[place]
        if not (self._words[place] and value.isdecimal()):
            return [f"{name} is {value}, not {usual}"]
        word, flipped = int(value), int(value) ^ int(usual)
        bits = (bit for bit in range(flipped.bit_length()) if flipped >> bit & 1)
        return [f"bit {bit} of {name} is {'on' if word >> bit & 1 else 'off'}" for bit in bits]

    def _is_word(self, place: int) -> bool:
        """A word changes by a bit or two at a time, where a step number mostly counts on."""
        texts = [state.label[place] for state in self._automaton.states]
        if not all(map(str.isdecimal, texts)) or max(values := list(map(int, texts))) < 2:
            return False
        ways = ((values[one.source], values[one.target]) for one in self._automaton.transitions)
        changes = {(old, new) for old, new in ways if old != new}
        strides = Counter(new - old for old, new in changes)
        counts_on = not changes or 2 * max(strides.values()) > len(changes)
        return not counts_on and median((old ^ new).bit_count() for old, new in changes) <= MOST_FLIPPED
