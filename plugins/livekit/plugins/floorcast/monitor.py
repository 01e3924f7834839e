"""RoomMonitor: who is speaking in a LiveKit room, published to that room."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Final, Self

from livekit import rtc

from floorcast.errors import FloorcastError
from floorcast.floor.events import Event, SpeechStarted, State
from floorcast.floor.floor import FloorOptions
from floorcast.media.audio import AudioSource, load_samples
from floorcast.models import ModelOptions, Models, load_models
from floorcast.units import SAMPLE_RATE

from . import metrics
from .cameras import CameraControl
from .controls import Controls
from .meter import Meter
from .program import ProgramTrack
from .publishing import Publisher
from .room_engine import RoomEngine
from .tracks import TrackReader

_MAX_UNREAD = 1000
# Nobody may ever read. Past this many, a late reader starts from the latest state.
_MAX_EARLY = 50
# Everybody gets each state, or `seq` would have gaps; so those who arrive together share one.
_GREETING_SECONDS = 0.2


class RoomMonitor:
    """Follows every microphone and camera, until `aclose` or until the room disconnects.

    `async for event in monitor` gives the events that the room gets, to one reader.
    """

    engine: RoomEngine
    """There from `start` on, as is `tracks`."""
    tracks: TrackReader

    def __init__(
        self,
        room: rtc.Room,
        *,
        models: Models | ModelOptions | None = None,
        options: FloorOptions | None = None,
        operators: Collection[str] = (),
        video: bool = True,
        sole_viewer: bool = False,
        publish: bool = True,
        program: bool = False,
        on_report: Callable[[metrics.RoomReport], None] = metrics.record,
    ) -> None:
        """
        Args:
            models: Loaded once in each process. Call `load_models` in prewarm to start at once.
            operators: Who may pin, release, and enrol or reset others: identities, or prefixes
                followed by `*`. Nobody by default.
            video: False leaves cameras alone, and decides on voices only.
            sole_viewer: True if nothing else uses this connection's video. The monitor then
                receives the smallest layers that will do, pauses cameras under load, and
                tunes LiveKit's client.
            publish: False sends nothing to the room and answers no RPC.
            program: True publishes the directed picture as a video track, and picks layers for it.
            on_report: Gets the room's delay, drops and load each second.
        """
        if isinstance(operators, str):
            raise FloorcastError(f"operators must be a list, such as [{operators!r}]")
        if program and not video:
            raise FloorcastError("the programme needs the cameras: leave video on")
        self._room = room
        self._models = models or ModelOptions()
        self._options = options
        self._operators = tuple(operators)
        self._video = video
        self._sole_viewer = sole_viewer
        self._program = program
        self._publisher = Publisher(room) if publish else None
        self._on_report = on_report
        self._unread: deque[Event] = deque(maxlen=_MAX_UNREAD)
        self._unread_dropped = 0
        self._has_reader = False
        self._news = asyncio.Event()
        self._parts = AsyncExitStack()
        self._greeting: asyncio.TimerHandle | None = None
        self._started = False
        self._starting = asyncio.Lock()
        self._closing: asyncio.Task[None] | None = None
        self._closed = False

    async def start(self) -> None:
        if self._started or self._closing:
            raise FloorcastError("a RoomMonitor starts only once")
        self._require_connection()
        self._started = True
        try:
            async with self._starting:
                await self._start_parts()
        except BaseException:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        """Ends all speech, and tells the room so if it is still connected."""
        await asyncio.shield(self._begin_closing())

    async def enroll(
        self, participant: str, audio: AudioSource | None, *, sample_rate: int = SAMPLE_RATE
    ) -> None:
        """Counts only the voice in `audio`, a file or an array, for a participant who is here or
        will come. None counts every voice again."""
        if not self._started:
            raise FloorcastError("start the RoomMonitor before enrolling")
        if audio is not None:
            audio = await asyncio.to_thread(load_samples, audio, sample_rate)
        await self.engine.enroll(participant, audio)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        self._has_reader = True
        return self

    async def __anext__(self) -> Event:
        while not self._unread:
            if self._closed:
                raise StopAsyncIteration
            self._news.clear()
            await self._news.wait()
        return self._unread.popleft()

    def _require_connection(self) -> None:
        if not self._room.isconnected():
            raise FloorcastError("connect to the room before starting a RoomMonitor")

    async def _start_parts(self) -> None:
        """They close in the opposite order."""
        room, parts, models = self._room, self._parts, self._models
        if isinstance(models, ModelOptions):
            wanted = models if self._video else replace(models, faces="none")
            models = await asyncio.to_thread(load_models, wanted)
            self._require_connection()
        self.engine = RoomEngine(models, self._options, self._on_event)
        self.tracks = TrackReader(
            room,
            self.engine,
            video=self._video,
            choose_layers=self._sole_viewer or self._program,
            tune_client=self._sole_viewer,
        )
        self._cameras = CameraControl(self.tracks)
        self._meter = Meter(self.engine)
        parts.callback(lambda: self._on_report(self._report().model_copy(update={"closed": True})))
        if self._publisher:
            await self._publisher.start()
            parts.push_async_callback(self._publisher.aclose)
            controls = Controls(room, self.engine, self._operators)
            controls.start()
            parts.callback(controls.close)
        parts.push_async_callback(self.engine.aclose)
        parts.push_async_callback(self.tracks.aclose)
        self.tracks.start()
        self.engine.start()
        parts.callback(asyncio.create_task(self._watch()).cancel)
        for event in ("participant_active", "reconnected"):
            parts.callback(room.off, event, room.on(event, self._greet))
        # Not "disconnected", which the client may lose when it leaves of its own accord.
        change: Final = "connection_state_changed"
        parts.callback(room.off, change, room.on(change, self._close_if_disconnected))
        # It may have been lost during a wait above, before anybody listened for that.
        self._require_connection()
        self._greet()
        if self._program:
            program = ProgramTrack(room, self.engine, self.tracks)
            parts.push_async_callback(program.aclose)
            await program.start()

    def _close_if_disconnected(self) -> None:
        if not self._room.isconnected():
            self._begin_closing()

    def _begin_closing(self) -> asyncio.Task[None]:
        self._closing = self._closing or asyncio.create_task(self._close())
        return self._closing

    async def _close(self) -> None:
        try:
            async with self._starting:
                await self._parts.aclose()
        finally:
            self._closed = True
            self._news.set()

    def _on_event(self, event: Event) -> None:
        if self._publisher:
            self._publisher.send(event)
        self._meter.count(event)
        if not self._has_reader and isinstance(event, State) and len(self._unread) > _MAX_EARLY:
            self._unread.clear()
        self._unread_dropped += self._has_reader and len(self._unread) == _MAX_UNREAD
        self._unread.append(event)
        self._news.set()
        if self._sole_viewer and isinstance(event, SpeechStarted):
            # Not from inside the engine, which the reader calls.
            asyncio.get_running_loop().call_soon(self._cameras.on_speech, event.participant)

    def _greet(self) -> None:
        if self._greeting is None:
            self._greeting = asyncio.get_running_loop().call_later(_GREETING_SECONDS, self._state)

    def _state(self) -> None:
        self._greeting = None
        if not self._closing:
            self.engine.publish_state()

    async def _watch(self) -> None:
        while True:
            await self._meter.watch()
            report = self._report()
            if self._sole_viewer:
                self._cameras.update(self.engine.floor.participants(), report.delay)
            self._on_report(report)

    def _report(self) -> metrics.RoomReport:
        unsent = self._publisher.dropped if self._publisher else 0
        return self._meter.report(unsent + self._unread_dropped, len(self.tracks.paused))
