"""Sends events to a room, in order, as reliable data packets."""

import asyncio
import contextlib
import logging
from collections import deque

from livekit import rtc

from floorcast.errors import FloorcastError
from floorcast.floor.events import TOPIC, Event, ParticipantState, State

logger = logging.getLogger("floorcast")

ATTRIBUTE = "floorcast.v"
# LiveKit allows 15 KiB, less its own header.
MAX_PACKET_BYTES = 14_000
_MAX_WAITING = 1000
_FLUSH_SECONDS = 2.0


def packets(event: Event) -> list[bytes]:
    """One packet; or for a large room's state, several parts that share one `seq`."""
    whole = event.model_dump_json().encode()
    if len(whole) <= MAX_PACKET_BYTES or not isinstance(event, State):
        return [whole]
    most = len(event.participants)
    frame = event.model_copy(update={"participants": (), "part": most, "parts": most})
    capacity = MAX_PACKET_BYTES - len(frame.model_dump_json().encode())
    groups: list[list[ParticipantState]] = []
    free = 0
    for participant in event.participants:
        size = len(participant.model_dump_json().encode()) + len(",")
        if size > free:
            groups.append([])
            free = capacity
        groups[-1].append(participant)
        free -= size
    parts = (
        event.model_copy(update={"participants": tuple(group), "part": part, "parts": len(groups)})
        for part, group in enumerate(groups, 1)
    )
    return [part.model_dump_json().encode() for part in parts]


class Publisher:
    """While the connection is down, events wait, and the oldest give way to the newest."""

    def __init__(self, room: rtc.Room) -> None:
        self.dropped = 0
        self._room = room
        self._waiting: deque[Event] = deque(maxlen=_MAX_WAITING)
        self._sending: asyncio.Task[None] | None = None

    async def start(self) -> None:
        me = self._room.local_participant
        # The server would otherwise drop the events, or their sender, without a word.
        permissions = me.permissions
        if not permissions.can_publish_data:
            raise FloorcastError("the room token must allow publishing data (can_publish_data)")
        if permissions.hidden:
            raise FloorcastError("the room token must not be hidden: clients check the sender")
        # Clients learn of somebody with no tracks up to 3 s late, and until then see packets
        # with no sender. A change of attributes reaches them at once.
        if permissions.can_update_metadata:
            await me.set_attributes({ATTRIBUTE: "1"})

    def send(self, event: Event) -> None:
        self.dropped += len(self._waiting) == _MAX_WAITING
        self._waiting.append(event)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_waiting())

    async def aclose(self) -> None:
        if self._sending is not None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._sending, _FLUSH_SECONDS)

    async def _send_waiting(self) -> None:
        while self._waiting and self._room.isconnected():
            event = self._waiting.popleft()
            try:
                for packet in packets(event):
                    await self._room.local_participant.publish_data(packet, topic=TOPIC)
            except rtc.participant.PublishDataError as error:
                self.dropped += 1
                logger.debug("event %d was not published: %s", event.seq, error.message)
