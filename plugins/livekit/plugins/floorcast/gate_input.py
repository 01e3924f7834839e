"""The audio input that a session reads in place of its own while a turn gate runs."""

import asyncio
import contextlib
from collections.abc import Callable

from livekit import rtc
from livekit.agents.utils import aio
from livekit.agents.voice.io import AudioInput

_READ_WAIT = 1.0


class GatedInput(AudioInput):
    """Once finished it passes its source through, in case something else has wrapped it."""

    def __init__(self, source: AudioInput) -> None:
        super().__init__(label="FloorcastTurnGate", source=source)
        self.on_pause: Callable[[], None] = lambda: None
        self._frames = aio.Chan[rtc.AudioFrame]()
        self._attached = False
        self._all_read = asyncio.Event()

    def send(self, frame: rtc.AudioFrame) -> None:
        self._frames.send_nowait(frame)

    def send_if_attached(self, frame: rtc.AudioFrame) -> None:
        """For audio that did not come through the source, which drops its own when detached."""
        if self._attached:
            self.send(frame)

    async def finish(self) -> None:
        """Waits for the session to read what has been sent."""
        self._frames.close()
        if not self._frames.empty():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._all_read.wait(), _READ_WAIT)

    async def __anext__(self) -> rtc.AudioFrame:
        try:
            return await self._frames.recv()
        except aio.ChanClosed:
            self._all_read.set()
        return await super().__anext__()

    def on_attached(self) -> None:
        self._attached = True
        super().on_attached()

    def on_detached(self) -> None:
        # Push-to-talk commits the turn next, so nothing may be left waiting.
        self.on_pause()
        self._attached = False
        super().on_detached()
