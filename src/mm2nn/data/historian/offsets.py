"""The clock of a log that names no zone, as far as the offsets of its dates show it."""

from dataclasses import dataclass, field

import numpy as np

from mm2nn.data.zones import DAY
from mm2nn.ir.columns import Numbers


@dataclass(eq=False)
class Offsets:
    """Each offset from UTC holds from the first date that gives it. With none, the clock is UTC's."""

    changes: list[list[float]] = field(default_factory=list)  # a time in UTC and its offset, in order

    def add(self, utc: Numbers, offsets: Numbers) -> None:
        """The dates may come in any order."""
        found = np.vstack([np.reshape(self.changes, (-1, 2)), np.column_stack([utc, offsets])])
        found = found[np.argsort(found[:, 0], kind="stable")]
        self.changes = found[np.diff(found[:, 1], prepend=np.nan) != 0].tolist()

    @property
    def is_one_clock(self) -> bool:
        """No clock is set twice in a day."""
        return bool((np.diff(self._stretches()[0]) >= DAY).all())

    def at(self, utc: Numbers) -> Numbers:
        starts, offsets = self._stretches()
        return offsets[starts.searchsorted(utc, "right") - 1]

    def first_showing(self, wall: Numbers) -> Numbers:
        """When the clock first shows each of these times, or a later one."""
        starts, offsets = self._stretches()
        stretch = (np.append(starts[1:], np.inf) + offsets).searchsorted(wall, "right")
        return np.asarray(np.maximum(wall - offsets[stretch], starts[stretch]))

    def _stretches(self) -> tuple[Numbers, Numbers]:
        starts, offsets = np.array(self.changes or [[0.0, 0.0]]).T
        return np.append(-np.inf, starts[1:]), offsets
