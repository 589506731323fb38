"""What in a whole log does not fit the automata."""

from collections import Counter
from pathlib import Path

from mm2nn.analyses.automaton.runtime.model import Automata
from mm2nn.common.text import counted, listed
from mm2nn.scoring.watcher import Conclusion, Findings, Item, named_first, remedies_of

NOUNS = {"timing": "wrong time", "signal": "odd reading"}  # the other kinds of finding say what they are
ONCE = "A fault that goes on from visit to visit is listed once, where it begins."


def conclude(findings: Findings, folder: Path) -> Conclusion:
    """Each finding comes with the lines that would declare it normal."""
    machines = [one.machine for one in Automata.read(folder).each]
    machines.sort(key=lambda machine: not any(one["equipment"] == machine.name for one in findings))
    names = (name for machine in machines for name in (*machine.variables, *(one.name for one in machine.signals)))
    signals = named_first(names, (one["message"] for one in findings))
    if not findings:
        caveat = "A fault that stays within a state's usual times and signals would not show."
        return Conclusion("clear", "Nothing in this log departs from the normal behaviour.", [caveat], signals=signals)
    kinds = Counter(NOUNS.get(one["kind"], one["kind"].replace("_", " ")) for one in findings)
    tally = listed(counted(count, noun) for noun, count in kinds.most_common())
    advice = "If one of these is normal, add its `allow` lines to the automaton in the model file, and build again."
    items = [
        Item(one["time"], f"{one['message']}. `{'` `'.join(remedies_of(one))}`", "alarm", [(one["time"],) * 2])
        for one in findings
    ]
    return Conclusion(
        "alarm", f"This log departs from the normal behaviour, with {tally}.", [ONCE, advice], items, signals
    )
