"""Serves the page for one engine."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiohttp import WSCloseCode, WSMsgType, web
from livekit.plugins.floorcast.room_engine import RoomEngine

from floorcast.errors import FloorcastError
from floorcast_agent.web.access import Access
from floorcast_agent.web.feed import Feed
from floorcast_agent.web.viewer import Viewer
from floorcast_agent.web.visit import Visit

MAX_VIEWERS = 32
MAX_REQUEST_BYTES = 64 * 1024
DEFAULT_PORT = 8790

_STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True, kw_only=True)
class PageOptions:
    host: str = "127.0.0.1"
    port: int | None = None
    """By default DEFAULT_PORT, or any free one if that is taken."""
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()


class Page:
    """Use it in an `async with`. It takes over the engine's `on_tick`."""

    def __init__(self, engine: RoomEngine, options: PageOptions, *, sample: bool = False) -> None:
        """`sample` tells the page that it shows the synthetic call, which it can play aloud."""
        self.feed = Feed(engine)
        self.guests: set[str] = set()
        self.url = ""
        self._engine = engine
        self._options = options
        self._sample = sample
        self._access = Access(options.host, options.token, options.allowed_hosts)
        app = web.Application(middlewares=[self._access.guard], client_max_size=MAX_REQUEST_BYTES)
        app.router.add_get("/", _index)
        app.router.add_get("/feed", self._connect)
        app.router.add_static("/static", _STATIC)
        app.on_response_prepare.append(_add_headers)
        app.on_shutdown.append(self._disconnect_all)
        # No access log: the first request carries the token.
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        host, port = self._options.host, self._options.port
        for choice in (DEFAULT_PORT, 0) if port is None else (port,):
            try:
                await web.TCPSite(self._runner, host, choice).start()
                break
            except OSError as error:
                cause = error.strerror
        else:
            await self._runner.cleanup()
            raise FloorcastError(f"cannot serve the page on {host}, port {choice}: {cause}")
        self.url = self._access.link(host, self._runner.addresses[0][1])
        self._engine.on_tick = self.feed.on_tick
        return self

    async def __aexit__(self, *_: object) -> None:
        self._engine.on_tick = None
        await self._runner.cleanup()

    async def _connect(self, request: web.Request) -> web.WebSocketResponse:
        if len(self.feed.viewers) >= MAX_VIEWERS:
            raise web.HTTPServiceUnavailable(text=f"The page is limited to {MAX_VIEWERS} viewers.")
        socket = web.WebSocketResponse(
            heartbeat=20, timeout=1, compress=False, max_msg_size=MAX_REQUEST_BYTES
        )
        viewer, may_pin = Viewer(socket), self._access.token is None
        visit = Visit(viewer, self._engine, self.guests, may_pin=may_pin)
        await socket.prepare(request)
        viewer.tell("hello", sample=self._sample, may_pin=may_pin)
        self.feed.viewers.add(viewer)
        self._engine.publish_state()
        delivery = asyncio.create_task(viewer.deliver())
        try:
            async for message in socket:
                if message.type == WSMsgType.TEXT:
                    await visit.handle(message.data)
        finally:
            self.feed.viewers.discard(viewer)
            delivery.cancel()
            await visit.leave()
        return socket

    async def _disconnect_all(self, _: web.Application) -> None:
        sockets = [viewer.socket for viewer in self.feed.viewers]
        await asyncio.gather(*(s.close(code=WSCloseCode.GOING_AWAY, drain=False) for s in sockets))


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
