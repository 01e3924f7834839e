"""One open page, and what waits to be sent to it."""

import asyncio
import contextlib
import json
from collections import deque

from aiohttp import web

# Ten seconds of ticks. A page that is further behind loses the oldest.
_BACKLOG = 250
# Browsers buffer whatever they are sent, so pictures wait for the page to say that it showed some.
_UNSHOWN = 3


def packet(kind: str, name: str, payload: bytes) -> bytes:
    """A binary message: one line of JSON that says what follows, then the bytes."""
    return json.dumps({"kind": kind, "name": name}).encode() + b"\n" + payload


class Viewer:
    """Never makes its caller wait: a slow page gets fewer pictures, not later ones."""

    def __init__(self, socket: web.WebSocketResponse) -> None:
        self.socket = socket
        self.dropped = 0
        self._messages: deque[str | bytes] = deque(maxlen=_BACKLOG)
        self._images: list[bytes] = []
        self._unshown = 0
        self._waiting = asyncio.Event()

    @property
    def wants_pictures(self) -> bool:
        return self._unshown < _UNSHOWN

    def has_shown(self) -> None:
        self._unshown = max(0, self._unshown - 1)

    def tell(self, kind: str, **fields: object) -> None:
        self.send(json.dumps({"kind": kind, **fields}))

    def send(self, message: str | bytes) -> None:
        self.dropped += len(self._messages) == _BACKLOG
        self._messages.append(message)
        self._waiting.set()

    def show(self, images: list[bytes]) -> None:
        if self._images or not self.wants_pictures:
            self.dropped += len(images)
        if self.wants_pictures:
            self._images = images
            self._waiting.set()

    async def deliver(self) -> None:
        """Sends until the page closes."""
        with contextlib.suppress(ConnectionError):
            while await self._waiting.wait():
                self._waiting.clear()
                batch = [*self._messages, *self._images]
                self._messages.clear()
                self._unshown += bool(self._images)
                self._images = []
                for message in batch:
                    if isinstance(message, str):
                        await self.socket.send_str(message)
                    else:
                        await self.socket.send_bytes(message)
