"""The live engine of a room, which remembers enrolled voices by identity."""

import asyncio
from collections.abc import Callable

import numpy as np

from floorcast.errors import FloorcastError
from floorcast.floor.events import Event
from floorcast.floor.floor import FloorOptions
from floorcast.limits import MAX_PARTICIPANTS
from floorcast.models import Models
from floorcast.units import Samples
from floorcast.voice.stage import Profile

from .live import LiveEngine


class RoomEngine(LiveEngine):
    """A voice may be enrolled before its owner joins, and outlasts a rejoin, until `aclose`."""

    def __init__(
        self, models: Models, options: FloorOptions | None, on_event: Callable[[Event], None]
    ) -> None:
        super().__init__(models, options, on_event=on_event)
        self._profiles: dict[str, Profile] = {}
        self._recordings: dict[str, list[Samples]] = {}

    def join(self, participant: str) -> None:
        super().join(participant)
        if profile := self._profiles.get(participant):
            self.set_profile(participant, profile)

    async def aclose(self) -> None:
        self._profiles.clear()
        await super().aclose()

    def push_audio(self, participant: str, samples: Samples) -> None:
        if participant in self._recordings:
            self._recordings[participant].append(samples)
        super().push_audio(participant, samples)

    async def enroll(self, participant: str, samples: Samples | None) -> None:
        enroll = self._models.voice.enroll
        profile = None if samples is None else await asyncio.to_thread(enroll, samples)
        self.remember(participant, profile)

    def remember(self, participant: str, profile: Profile | None) -> None:
        self._profiles.pop(participant, None)
        if profile is not None:
            self._profiles[participant] = profile
        if len(self._profiles) > MAX_PARTICIPANTS:
            del self._profiles[next(name for name in self._profiles if name not in self._inputs)]
        if participant in self._inputs:
            self.set_profile(participant, profile)

    async def record(self, participant: str, seconds: float) -> Samples:
        """What their microphone hears from now on."""
        self.floor.seat(participant)
        if participant in self._recordings:
            raise FloorcastError(f"{participant!r} is being enrolled already")
        pieces = self._recordings[participant] = []
        try:
            await asyncio.sleep(seconds)
        finally:
            del self._recordings[participant]
        if not pieces:
            raise FloorcastError(f"the microphone of {participant!r} is off")
        return np.concatenate(pieces)
