"""The times of samples from a source that sends only changes: each change, and the rate of training between them."""

from collections.abc import Callable
from datetime import UTC, datetime
from time import monotonic, time

import numpy as np

from mm2nn.live.arrivals import LONGEST_DELAY
from mm2nn.scoring.input_spec import InputSpec
from mm2nn.scoring.sampler import Tally

MOST_REPEATS = 50_000
JUMP_SECONDS = 10.0  # a timestamp that is further off is from another clock
TRANSIT_SECONDS = 2.0  # a repeat waits this long for a change that is on its way
DELAY_REMEMBERED = 3600.0  # seconds


def written(seconds: float) -> str:
    """A time in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Timeline:
    """Runs on from the source's last timestamp. It follows a jump only towards this computer's clock."""

    def __init__(
        self,
        recipe: InputSpec,
        tally: Tally,
        start: float,
        *,
        is_now: bool = True,
        clock: Callable[[], float] = monotonic,
        wall: Callable[[], float] = time,
    ) -> None:
        """`start` is the time of the first sample, which is not `is_now` if it is that of some earlier change."""
        self._recipe, self._tally, self._clock, self._wall = recipe, tally, clock, wall
        self._period = 1 / recipe.rate if recipe.rate else recipe.period or 0
        self.latest = self._changed = start  # of any sample, and of one with a change
        self.shift = 0.0  # what puts a timestamp of the wrong clock onto this line
        self._offset, self._is_now = start - clock(), is_now
        self._delay, self._delayed_at = 0.0, 0.0  # of a source that sends its changes in bundles

    def until(self, stamp: float) -> list[float]:
        """The times of the repeats before a change, and then its own. No time, if a later repeat is out already."""
        now = self._clock() + self._offset
        is_delayed = self._changed <= stamp and now - stamp < LONGEST_DELAY
        if is_delayed and (now - stamp > self._delay or self._clock() > self._delayed_at + DELAY_REMEMBERED):
            self._delay, self._delayed_at = max(now - stamp, 0), self._clock()
        if is_delayed and stamp <= self.latest > self._changed:
            self._tally.flaw("late", f"the change at {written(stamp)} came after a later sample; it holds from now on")
            return []
        is_back, is_nearer = stamp < self.latest - JUMP_SECONDS, abs(stamp - self._wall()) < abs(now - self._wall())
        is_wrong = (is_back or stamp > now + JUMP_SECONDS) and not is_nearer
        if is_wrong and not is_back:
            now += self._catch_up()
        if is_back or is_wrong:
            outcome = f"it is taken as made at {written(now)}" if is_wrong else "the clock was set back"
            self._tally.flaw("clock jump", f"a change is stamped {written(stamp)}; {outcome}")
        if is_wrong:
            self.shift = self.shift if now - JUMP_SECONDS < stamp + self.shift <= now else now - stamp
        else:
            self.shift, self._is_now = 0.0, True
            if is_back or stamp >= self.latest:
                self._offset = stamp - self._clock()
        since = stamp if is_back and not is_wrong else self.latest
        self.latest = end = max(stamp + self.shift, since)
        steps = 1 if self._is_skip(since, end) else min(max(round((end - since) / self._period), 1), MOST_REPEATS)
        self._changed = end
        return [*np.linspace(since, end, steps + 1)[1:-1].tolist(), end]

    def due(self) -> list[float]:
        """The times of the repeats that no change can precede any more. Only a log is judged while it stands still."""
        sure = self._clock() + self._offset - self._delay - TRANSIT_SECONDS
        if not self._recipe.is_log or self._is_skip(self.latest, sure):
            return []
        if (count := min(int((sure - self.latest) / self._period - 0.5), MOST_REPEATS)) < 1:
            return []
        times: list[float] = (self.latest + self._catch_up() + self._period * np.arange(1, count + 1)).tolist()
        self.latest = times[-1]
        return times

    def resume(self, latest: float) -> None:
        """Goes on after the repeats of an earlier connection."""
        if latest > self.latest:
            self.latest, self._offset = latest, latest - self._clock()

    def _catch_up(self) -> float:
        """A line that began at some earlier change leaps to the present, once. Gives the seconds of that leap."""
        leap = 0 if self._is_now else max(self._wall() - self._clock() - self._offset, 0)
        self._offset, self._is_now = self._offset + leap, True
        return leap

    def _is_skip(self, since: float, end: float) -> bool:
        """Whether so short a pause after a change is left unfilled."""
        return not self._period or (since == self._changed and end - since < (self._recipe.skips + 1.25) * self._period)
