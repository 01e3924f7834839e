"""The agent in one room, as `join` and `worker` both run it."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from livekit import rtc
from livekit.plugins.floorcast import metrics
from livekit.plugins.floorcast.monitor import RoomMonitor

from floorcast.errors import FloorcastError
from floorcast.floor.events import Event
from floorcast.floor.floor import FloorOptions
from floorcast.models import ModelOptions, Models, load_models
from floorcast.voice.stage import Profile
from floorcast_agent.connection import LiveKitServer

logger = logging.getLogger("floorcast")

_REJOIN_SECONDS = 2.0
_REASON_SECONDS = 2.0
_ROOM_ENDED = (rtc.DisconnectReason.ROOM_DELETED, rtc.DisconnectReason.ROOM_CLOSED)
_SENT_AWAY = {
    rtc.DisconnectReason.PARTICIPANT_REMOVED: "removed from the room",
    rtc.DisconnectReason.DUPLICATE_IDENTITY: "another participant joined with the same identity",
}


def quiet_livekit() -> None:
    """Its client warns of each frame that it skips and each handle that a leaver takes along."""
    logging.getLogger("livekit").setLevel(logging.ERROR)
    logging.getLogger("livekit.agents").setLevel(logging.WARNING)


@dataclass(frozen=True, kw_only=True)
class RoomAgent:
    identity: str
    models: ModelOptions
    options: FloorOptions
    operators: tuple[str, ...] = ()
    video: bool = True
    program: bool = False

    def load_models(self) -> Models:
        return load_models(self.models if self.video else replace(self.models, faces="none"))

    def monitor(
        self, room: rtc.Room, on_report: Callable[[metrics.RoomReport], None] = metrics.record
    ) -> RoomMonitor:
        return RoomMonitor(
            room,
            models=self.load_models(),
            options=self.options,
            operators=self.operators,
            video=self.video,
            sole_viewer=True,
            program=self.program,
            on_report=on_report,
        )

    async def attend(
        self,
        server: LiveKitServer,
        name: str,
        voices: Mapping[str, Profile],
        on_event: Callable[[Event], None],
    ) -> None:
        """Serves a room until it ends, rejoining if the connection is lost.

        `on_event` runs on a thread, so it may block.
        """
        room = await server.connect(name, self.identity, agent=True)
        while True:
            logger.info("joined %r as %r", name, self.identity)
            reason = await self._serve(room, voices, on_event)
            if reason in _ROOM_ENDED:
                logger.info("the room has ended")
                return
            if reason in _SENT_AWAY:
                raise FloorcastError(_SENT_AWAY[reason])
            logger.warning("the connection was lost; rejoining")
            room = await self._rejoin(server, name)

    async def _serve(
        self, room: rtc.Room, voices: Mapping[str, Profile], on_event: Callable[[Event], None]
    ) -> rtc.DisconnectReason.ValueType:
        reasons: asyncio.Queue[rtc.DisconnectReason.ValueType] = asyncio.Queue()
        room.on("disconnected", reasons.put_nowait)
        monitor = self.monitor(room)

        async def relay() -> None:
            async for event in monitor:
                await asyncio.to_thread(on_event, event)

        try:
            async with monitor:
                for participant, profile in voices.items():
                    monitor.engine.remember(participant, profile)
                await relay()
        except FloorcastError:
            # Disconnected while starting: the reason for that is what counts.
            if room.isconnected():
                raise
        except asyncio.CancelledError:
            await relay()  # The ends of the speech that was cut short.
            raise
        finally:
            await room.disconnect()
        try:
            # It comes just after the change of state that ended the monitor.
            return await asyncio.wait_for(reasons.get(), _REASON_SECONDS)
        except TimeoutError:
            return rtc.DisconnectReason.UNKNOWN_REASON

    async def _rejoin(self, server: LiveKitServer, name: str) -> rtc.Room:
        while True:
            await asyncio.sleep(_REJOIN_SECONDS)
            try:
                return await server.connect(name, self.identity, agent=True)
            except FloorcastError as error:
                logger.debug("%s", error)
