"""Plays the sample call over and over: through a LiveKit room, or straight into an engine."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from livekit.plugins.floorcast.monitor import RoomMonitor
from livekit.plugins.floorcast.room_engine import RoomEngine

from floorcast.errors import FloorcastError
from floorcast.floor.events import Event
from floorcast.floor.floor import FloorOptions
from floorcast.media.audio import read_audio
from floorcast.media.file import AudioChunk, MediaFile, VideoChunk
from floorcast.models import Models
from floorcast_agent.connection import LiveKitServer
from floorcast_agent.playback import Playback
from floorcast_agent.sample import CAMERAS, ENROLMENTS
from floorcast_agent.web.server import Page

_ROOM = "floorcast-demo"
_MEDIA_SECONDS = 20.0
_Chunk = TypeVar("_Chunk", bound=AudioChunk | VideoChunk)


@dataclass(frozen=True)
class SampleCall:
    engine: RoomEngine
    players: list[Callable[[], Awaitable[None]]]
    """Each plays one participant's file once."""

    async def enrol(self) -> None:
        for name, path in ENROLMENTS.items():
            await self.engine.enroll(name, read_audio(path))

    async def play(self, page: Page) -> None:
        """Never returns."""
        while True:
            await asyncio.gather(self._present(page), *(play() for play in self.players))

    async def _present(self, page: Page) -> None:
        """Plays the call aloud on the page, and mutes it while somebody tries their own camera."""
        async for chunk in _paced(_soundtrack()):
            for state in self.engine.floor.participants():
                if state.participant in CAMERAS and state.muted != bool(page.guests):
                    self.engine.set_muted(state.participant, bool(page.guests))
            if not page.guests and len(chunk.samples):
                page.feed.play(chunk.samples)


@asynccontextmanager
async def through_room(
    server: LiveKitServer, models: Models, options: FloorOptions, on_event: Callable[[Event], None]
) -> AsyncIterator[SampleCall]:
    async def relay(monitor: RoomMonitor) -> None:
        async for event in monitor:
            on_event(event)

    async with AsyncExitStack() as stack:
        playbacks = []
        for name, path in CAMERAS.items():
            playback, media = Playback(await server.connect(_ROOM, name)), MediaFile(path)
            stack.push_async_callback(playback.aclose)
            await playback.publish_for(media)
            playbacks.append((playback, media))
        room = await server.connect(_ROOM, "floorcast", agent=True)
        stack.push_async_callback(room.disconnect)
        monitor = RoomMonitor(room, models=models, options=options)
        relaying = asyncio.create_task(relay(monitor))
        stack.push_async_callback(asyncio.wait, [relaying])
        await stack.enter_async_context(monitor)
        try:
            async with asyncio.timeout(_MEDIA_SECONDS):
                for playback, _ in playbacks:
                    await playback.wait_for_subscriber()
        except TimeoutError:
            raise FloorcastError("no media came through the local livekit-server") from None
        yield SampleCall(monitor.engine, [partial(p.play_file, media) for p, media in playbacks])


@asynccontextmanager
async def direct(
    models: Models, options: FloorOptions, on_event: Callable[[Event], None]
) -> AsyncIterator[SampleCall]:
    engine = RoomEngine(models, options, on_event)

    async def push(name: str) -> None:
        async for chunk in _paced(MediaFile(CAMERAS[name])):
            if isinstance(chunk, AudioChunk):
                engine.push_audio(name, chunk.samples)
            else:
                engine.push_picture(name, chunk.picture)

    for name in CAMERAS:
        engine.join(name)
    engine.start()
    try:
        yield SampleCall(engine, [partial(push, name) for name in CAMERAS])
    finally:
        await engine.aclose()


def _soundtrack() -> Iterator[AudioChunk]:
    # The files were encoded alike, so their chunks line up.
    for chunks in zip(*(MediaFile(path).audio() for path in CAMERAS.values()), strict=True):
        yield AudioChunk(chunks[0].time, np.sum([chunk.samples for chunk in chunks], axis=0))


async def _paced(chunks: Iterable[_Chunk]) -> AsyncIterator[_Chunk]:
    start = time.monotonic()
    for chunk in chunks:
        await asyncio.sleep(start + chunk.time - time.monotonic())
        yield chunk
