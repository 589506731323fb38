"""An alarm's `allow` line names one state. Its sequels are the lines for the rest of its incident."""

from dataclasses import dataclass, field, replace

from mm2nn.scoring.watcher import Finding

FOLLOWED = 100  # visits after an alarm


@dataclass
class Followed:
    """The latest alarm, and where the same thing has been seen since."""

    alarm: Finding
    visit: int
    firsts: dict[str, int] = field(default_factory=dict)  # for each place, the visit in which it was first seen there
    remedies: list[str] = field(default_factory=list)

    def sequel(self, visit: int, finding: Finding) -> Finding | None:
        """The alarm with the line of an anomaly that has joined it, if that is the same thing in another place.

        Another signal, or a later and larger deviation in the same place, may be a fault. So it gets no line.
        """
        if visit > self.visit + FOLLOWED or _subject(finding) != _subject(self.alarm):
            return None
        self.firsts.setdefault(_place(self.alarm), self.visit)
        is_first = self.firsts.setdefault(_place(finding), visit) == visit
        if not is_first or finding.remedy in (self.alarm.remedy, *self.remedies):
            return None
        self.remedies.append(finding.remedy)
        return replace(self.alarm, remedy=finding.remedy)


def _subject(finding: Finding) -> tuple[str, str | None]:
    return finding.kind, finding.details.get("signal")


def _place(finding: Finding) -> str:
    return repr([finding.details.get(key) for key in ("source", "state", "move")])
