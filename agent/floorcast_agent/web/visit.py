"""What one open page may ask for. It can enrol only the microphone that it sends itself."""

import asyncio
from itertools import count
from typing import Annotated, Literal

from livekit.plugins.floorcast.room_engine import RoomEngine
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from floorcast.errors import FloorcastError
from floorcast_agent.web.guest import ENROLMENT_SECONDS, Guest
from floorcast_agent.web.viewer import Viewer

MAX_GUESTS = 8


class _Offer(BaseModel):
    kind: Literal["offer"]
    sdp: str


class _Pin(BaseModel):
    kind: Literal["pin"]
    participant: str | None


class _Plain(BaseModel):
    kind: Literal["enrol", "forget", "leave", "shown"]


_REQUESTS: TypeAdapter[_Offer | _Pin | _Plain] = TypeAdapter(
    Annotated[_Offer | _Pin | _Plain, Field(discriminator="kind")]
)


class Visit:
    def __init__(
        self, viewer: Viewer, engine: RoomEngine, guests: set[str], *, may_pin: bool
    ) -> None:
        """`guests` is shared by all visits: the names of those who send a camera."""
        self._viewer = viewer
        self._engine = engine
        self._guests = guests
        self._may_pin = may_pin
        self._guest: Guest | None = None
        self._attending: asyncio.Task[None] | None = None
        self._enrolling: asyncio.Task[None] | None = None

    async def handle(self, text: str) -> None:
        try:
            match _REQUESTS.validate_json(text):
                case _Plain(kind="shown"):
                    self._viewer.has_shown()
                case _Offer(sdp=sdp):
                    await self.leave()
                    self._attending = asyncio.create_task(self._attend(sdp))
                case _Pin(participant=participant):
                    self._pin(participant)
                case _Plain(kind="enrol"):
                    guest = self._own_guest()
                    self._stop_enrolling()
                    self._enrolling = asyncio.create_task(self._enrol(guest))
                case _Plain(kind="forget"):
                    self._stop_enrolling()
                    await self._engine.enroll(self._own_guest().name, None)
                case _Plain(kind="leave"):
                    await self.leave()
        except ValidationError:
            self._viewer.tell("error", message="that is not a request that Floorcast knows")
        except FloorcastError as error:
            self._viewer.tell("error", message=str(error))

    async def leave(self) -> None:
        if self._attending:
            self._attending.cancel()
            await asyncio.wait([self._attending])

    async def _attend(self, offer: str) -> None:
        if len(self._guests) >= MAX_GUESTS:
            self._viewer.tell("left", message=f"the page is limited to {MAX_GUESTS} cameras")
            return
        name = next(name for n in count(1) if (name := f"guest-{n}") not in self._guests)
        self._guests.add(name)
        self._guest = Guest(self._engine, name)
        try:
            await self._guest.attend(
                offer, lambda sdp: self._viewer.tell("answer", sdp=sdp, participant=name)
            )
            self._viewer.tell("left", message="the connection was lost")
        except FloorcastError as error:
            self._viewer.tell("left", message=str(error))
        finally:
            self._stop_enrolling()
            self._guest = None
            self._guests.discard(name)

    async def _enrol(self, guest: Guest) -> None:
        self._viewer.tell("recording", seconds=ENROLMENT_SECONDS)
        try:
            await guest.enrol()
        except FloorcastError as error:
            self._viewer.tell("error", message=str(error))
        else:
            self._viewer.tell("enrolled")

    def _stop_enrolling(self) -> None:
        if self._enrolling:
            self._enrolling.cancel()

    def _own_guest(self) -> Guest:
        if self._guest is None:
            raise FloorcastError("turn on your microphone first")
        return self._guest

    def _pin(self, participant: str | None) -> None:
        if not self._may_pin:
            raise FloorcastError("a page that is shared by token cannot pin")
        if participant is None:
            self._engine.floor.director.release()
        else:
            self._engine.floor.seat(participant)
            self._engine.floor.director.pin(participant)
