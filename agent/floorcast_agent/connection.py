"""Tokens for a LiveKit server, and joining its rooms."""

import asyncio
import os
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Self
from urllib.parse import urlsplit

import aiohttp
from livekit import api, rtc

from floorcast.errors import FloorcastError

_VARIABLES = ("LIVEKIT_URL", "LIVEKIT_API_KEY", "LIVEKIT_API_SECRET")
_CHECK_SECONDS = 10.0


@dataclass
class LiveKitServer:
    url: str
    api_key: str = field(repr=False)
    api_secret: str = field(repr=False)

    def __post_init__(self) -> None:
        if not self.url.startswith(("ws://", "wss://", "http://", "https://")):
            raise FloorcastError("LIVEKIT_URL must start with ws:// or wss://")

    @classmethod
    def from_environment(cls) -> Self:
        if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
            raise FloorcastError(f"set {', '.join(missing)} to reach your LiveKit server")
        return cls(*(os.environ[name] for name in _VARIABLES))

    @property
    def environment(self) -> dict[str, str]:
        return dict(zip(_VARIABLES, (self.url, self.api_key, self.api_secret), strict=True))

    def check(self) -> None:
        """Says at once, and plainly, if the server is not there or refuses the key."""
        asyncio.run(self._check())

    async def _check(self) -> None:
        timeout = aiohttp.ClientTimeout(total=_CHECK_SECONDS)
        try:
            async with api.LiveKitAPI(
                self.url, self.api_key, self.api_secret, timeout=timeout
            ) as client:
                await client.room.list_rooms(api.ListRoomsRequest(names=["floorcast"]))
        except TimeoutError:
            raise self.refusal(f"no answer in {_CHECK_SECONDS:g} s") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise self.refusal(str(error)) from None
        except api.TwirpError as error:
            refused = error.status == HTTPStatus.UNAUTHORIZED
            cause = "it refused LIVEKIT_API_KEY or LIVEKIT_API_SECRET" if refused else str(error)
            raise self.refusal(cause) from None

    def token(self, room: str, identity: str, *, agent: bool = False, hidden: bool = False) -> str:
        """`hidden` gives what a recorder gets: it is unseen, and can publish nothing."""
        grants = api.VideoGrants(
            room_join=True,
            room=room,
            hidden=hidden,
            can_publish=not hidden,
            can_publish_data=not hidden,
            can_update_own_metadata=agent,
        )
        token = api.AccessToken(self.api_key, self.api_secret).with_identity(identity)
        return token.with_kind("agent" if agent else "standard").with_grants(grants).to_jwt()

    async def connect(
        self,
        room: str,
        identity: str,
        *,
        agent: bool = False,
        hidden: bool = False,
        subscribe: bool = False,
    ) -> rtc.Room:
        """Joins a room. `subscribe` receives every track; RoomMonitor picks its own."""
        client = rtc.Room()
        token = self.token(room, identity, agent=agent, hidden=hidden)
        try:
            await client.connect(self.url, token, rtc.RoomOptions(auto_subscribe=subscribe))
        except rtc.ConnectError as error:
            raise self.refusal(error.message.replace(token, "...")) from None
        return client

    def refusal(self, cause: str) -> FloorcastError:
        host = urlsplit(self.url).netloc.rpartition("@")[2]
        return FloorcastError(f"cannot connect to LiveKit at {host}: {' '.join(cause.split())}")
