"""Real rooms on a real livekit-server that listens on loopback only."""

import asyncio
import time
import uuid

from floorcast.floor.events import EVENTS, TOPIC
from floorcast_agent.playback import Playback


async def until(condition, timeout=30.0):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        await asyncio.sleep(0.02)
    return value


class Viewer:
    """A client that keeps what arrives on Floorcast's topic."""

    def __init__(self, room):
        self.room = room
        self.events = []
        self.arrivals = []
        self.packets = []
        room.on("data_received", self._on_data)

    def _on_data(self, packet):
        if packet.topic == TOPIC:
            self.arrivals.append(time.time())
            self.packets.append(packet)
            self.events.append(EVENTS.validate_json(packet.data))

    def of(self, kind, participant=None):
        return [
            event
            for event in self.events
            if event.type == kind and (participant is None or event.participant == participant)
        ]

    async def next(self, kind, participant=None, count=1, timeout=30.0):
        """Waits for the `count`th event of this kind."""
        await until(lambda: len(self.of(kind, participant)) >= count, timeout)
        return self.of(kind, participant)[count - 1]


class Call:
    """One room. Everybody who joined through it leaves when it closes."""

    def __init__(self, server):
        self.server = server
        self.name = f"room-{uuid.uuid4().hex[:8]}"
        self._closers = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for close in reversed(self._closers):
            await close()

    def on_close(self, close):
        self._closers.append(close)

    async def connect(self, identity, **options):
        room = await self.server.connect(self.name, identity, **options)
        self.on_close(room.disconnect)
        return room

    async def viewer(self, identity="viewer", **options):
        return Viewer(await self.connect(identity, **options))

    async def speaker(self, identity, camera=None, simulcast=False):
        """A Playback with a microphone and, given (width, height), a camera."""
        playback = Playback(await self.server.connect(self.name, identity))
        self.on_close(playback.aclose)
        await playback.publish_microphone()
        if camera:
            await playback.publish_camera(*camera, simulcast=simulcast)
        return playback
