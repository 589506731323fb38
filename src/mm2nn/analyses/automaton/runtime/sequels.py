"""An alarm's `allow` line names one state. Its sequels are the lines for the rest of its incident."""

from dataclasses import dataclass, field, replace

from mm2nn.analyses.automaton.runtime.messages import Reading
from mm2nn.scoring.watcher import Finding

FOLLOWED = 100  # visits after an alarm
ALIKE = 2.0  # times the alarm's deviation
MOST_GAIN = 3.0  # a larger share of the usual value comes of that being near zero


@dataclass
class Followed:
    """The latest alarm, and where the same thing has been seen since."""

    alarm: Finding
    visit: int
    reading: Reading | None  # none while a state is stuck, or for an unknown state or transition
    firsts: dict[str, int] = field(default_factory=dict)  # for each place, the visit in which it was first seen there
    remedies: list[str] = field(default_factory=list)

    def sequel(self, visit: int, finding: Finding, reading: Reading | None) -> Finding | None:
        """The alarm with the line of an anomaly that has joined it, if that is the same thing in another place.

        Another signal, another direction or a much larger deviation may be a fault. So it gets no line.
        """
        if visit > self.visit + FOLLOWED or _subject(finding) != _subject(self.alarm):
            return None
        if visit == self.visit:
            self.reading = reading
        elif reading and not (self.reading and _is_alike(reading, self.reading)):
            return None
        self.firsts.setdefault(_place(self.alarm), self.visit)
        is_first = self.firsts.setdefault(_place(finding), visit) == visit
        if not is_first or finding.remedy in (self.alarm.remedy, *self.remedies):
            return None
        self.remedies.append(finding.remedy)
        return replace(self.alarm, remedy=finding.remedy)


def _is_alike(reading: Reading, first: Reading) -> bool:
    """As an offset, or as a gain."""
    (seen, usual), offset = reading, first[0] - first[1]
    if offset and 0 < (seen - usual) / offset <= ALIKE:
        return True
    is_gain = bool(usual) and 0 < abs(offset) <= MOST_GAIN * abs(first[1])
    return is_gain and 0 < (seen / usual - 1) / (offset / first[1]) <= ALIKE


def _subject(finding: Finding) -> tuple[str, str | None]:
    return finding.kind, finding.details.get("signal")


def _place(finding: Finding) -> str:
    return repr([finding.details.get(key) for key in ("source", "state", "move")])
