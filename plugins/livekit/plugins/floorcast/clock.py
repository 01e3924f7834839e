"""Times for live media, which carries none of its own."""

import math
import time

from floorcast.units import SAMPLE_RATE

_UNIX_OFFSET = time.time() - time.monotonic()

# Audio later than this follows a real gap. Anything less may yet catch up.
_GAP = 0.5
# Lateness that lasts this long is lost audio or drift, not jitter.
_SETTLE = 1.0
_JITTER = 0.02


def now() -> float:
    """Unix time that never steps."""
    return time.monotonic() + _UNIX_OFFSET


class AudioClock:
    """Counts samples, which is steady, and keeps the count tied to the earliest arrivals."""

    def __init__(self) -> None:
        self.end = -math.inf
        """The time just after the last sample."""
        self._least_late = math.inf
        self._watching_since = -math.inf

    def stamp(self, samples: int, arrival: float) -> float:
        """The time of the first of `samples` that have just arrived."""
        duration = samples / SAMPLE_RATE
        self.end += duration
        lateness = arrival - self.end
        if not 0 <= lateness <= _GAP:
            self.end, lateness = arrival, 0.0
        self._least_late = min(self._least_late, lateness)
        if arrival - self._watching_since >= _SETTLE:
            if self._least_late > _JITTER:
                self.end += self._least_late
            self._least_late, self._watching_since = math.inf, arrival
        return self.end - duration
