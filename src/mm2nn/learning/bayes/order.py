"""Where a variable stands in the line, which says what may point to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    process: str = ""
    upstream: frozenset[str] = frozenset()  # processes
    rank: int = 0  # in its process
    setting: bool = True

    def follows(self, other: "Place") -> bool:
        return other.rank < self.rank if other.process == self.process else other.process in self.upstream

    @property
    def turn(self) -> tuple[int, str, int]:
        """Sorts a place after all that it follows."""
        return len(self.upstream), self.process, self.rank
