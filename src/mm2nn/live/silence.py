"""How long a source has been silent, beyond what its habit of sending samples in bundles explains."""

from collections import deque
from collections.abc import Callable
from time import monotonic

from mm2nn.live.arrivals import Arrival

JITTER_SECONDS = 0.5
FIRST_DELAY, LONGEST_DELAY = 5.0, 300.0  # seconds


class Silence:
    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock, self._heard = clock, clock()
        self._delays, self._connected = deque[float](maxlen=20), False

    def after(self, arrival: Arrival) -> float:
        """Seconds. A bundle shows a delay only as far as it both spans that time and was waited for."""
        now = self._clock()
        if arrival.samples and not arrival.prompt:
            span = float(arrival.samples[-1].seconds[-1] - arrival.samples[0].seconds[0])
            self._delays.append(min(span, now - self._heard if self._delays else FIRST_DELAY, LONGEST_DELAY))
        if arrival.samples or arrival.trouble or not self._connected:
            self._heard = now
        self._connected = not arrival.trouble
        return max(now - self._heard - max([0, *self._delays]) - JITTER_SECONDS, 0)
