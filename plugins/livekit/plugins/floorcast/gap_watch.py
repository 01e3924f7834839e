"""Notices when frames stop coming."""

import asyncio
import time
from collections.abc import Callable

_SECOND_LOOK = 0.05


class GapWatch:
    """Calls `on_gap` once no frame has come for `gap` seconds, unless one is `on_its_way`."""

    def __init__(
        self, gap: float, on_its_way: Callable[[], bool], on_gap: Callable[[], None]
    ) -> None:
        self._gap = gap
        self._on_its_way = on_its_way
        self._on_gap = on_gap
        self._last_frame = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def idle(self) -> float:
        return time.monotonic() - self._last_frame

    def frame_came(self) -> None:
        self._last_frame = time.monotonic()
        if self._timer is None:
            self._check_in(self._gap)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check_in(self, delay: float, suspected: bool = False) -> None:
        self._timer = asyncio.get_running_loop().call_later(delay, self._check, suspected)

    def _check(self, suspected: bool) -> None:
        if self.idle < self._gap:
            self._check_in(self._gap - self.idle)
        elif self._on_its_way() or not suspected:
            # If it was the event loop that stopped, the frames are about to be read.
            self._check_in(_SECOND_LOOK, suspected=True)
        else:
            self._timer = None
            self._on_gap()
