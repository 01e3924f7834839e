"""The RPC methods of a room agent, and who may call them."""

from collections.abc import Awaitable, Callable, Collection
from functools import partial

from livekit import rtc
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from floorcast.errors import FloorcastError

from .room_engine import RoomEngine

# LiveKit keeps the codes from 1001 to 1999 for itself.
BAD_REQUEST = 400
FORBIDDEN = 403


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    participant: str | None = Field(default=None, description="The caller, unless given.")
    seconds: float = Field(default=6.0, ge=2.0, le=30.0, description="How long enrol listens.")


_Method = Callable[[str, _Request], Awaitable[None]]


class Controls:
    """Anybody may enrol or reset their own voice. Everything else is for operators."""

    def __init__(self, room: rtc.Room, engine: RoomEngine, operators: Collection[str]) -> None:
        """An operator is an identity, or a prefix followed by `*`."""
        self._room = room
        self._engine = engine
        self._operators = operators
        self._methods: dict[str, tuple[_Method, bool]] = {
            "floorcast.pin": (self._pin, False),
            "floorcast.release": (self._release, False),
            "floorcast.enroll": (self._enroll, True),
            "floorcast.reset": (self._reset, True),
        }

    def start(self) -> None:
        for name, (method, for_oneself) in self._methods.items():
            handler = partial(self._answer, method, for_oneself)
            self._room.local_participant.register_rpc_method(name, handler)

    def close(self) -> None:
        if self._room.isconnected():
            for name in self._methods:
                self._room.local_participant.unregister_rpc_method(name)

    async def _answer(self, method: _Method, for_oneself: bool, call: rtc.RpcInvocationData) -> str:
        try:
            request = _Request.model_validate_json(call.payload or "{}")
        except ValidationError as error:
            first = error.errors()[0]
            where = first["loc"][0] if first["loc"] else "payload"
            raise rtc.RpcError(BAD_REQUEST, f"{where}: {first['msg']}") from None
        # The server sets the caller's identity, and blanks a hidden caller's.
        caller = call.caller_identity
        participant = caller if request.participant is None else request.participant
        if not caller or not (self._is_operator(caller) or (for_oneself and participant == caller)):
            raise rtc.RpcError(FORBIDDEN, "only an operator may do this")
        try:
            await method(participant, request)
        except FloorcastError as error:
            raise rtc.RpcError(BAD_REQUEST, str(error)) from None
        return "{}"

    def _is_operator(self, caller: str) -> bool:
        return any(
            caller.startswith(operator[:-1]) if operator.endswith("*") else caller == operator
            for operator in self._operators
        )

    async def _pin(self, participant: str, _: _Request) -> None:
        self._engine.floor.seat(participant)
        self._engine.floor.director.pin(participant)

    async def _release(self, participant: str, _: _Request) -> None:
        self._engine.floor.director.release()

    async def _enroll(self, participant: str, request: _Request) -> None:
        samples = await self._engine.record(participant, request.seconds)
        await self._engine.enroll(participant, samples)

    async def _reset(self, participant: str, _: _Request) -> None:
        await self._engine.enroll(participant, None)
