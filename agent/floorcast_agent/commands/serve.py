"""`floorcast serve`: the web page and direct WebRTC, with no LiveKit server."""

import asyncio
import logging
import math
from typing import TYPE_CHECKING

from floorcast_agent.commands import page_flags
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions
    from floorcast_agent.web.server import PageOptions

logger = logging.getLogger("floorcast")


@with_shared_flags
def serve(
    *,
    seconds: page_flags.Seconds = None,
    page: "PageOptions",
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> None:
    """Serve the web page, to try your own camera and microphone. Needs no LiveKit server."""
    from livekit.plugins.floorcast.room_engine import RoomEngine

    from floorcast.models import load_models
    from floorcast_agent.signals import run_until_signal
    from floorcast_agent.web.server import Page

    models = load_models(model_options)

    async def run() -> None:
        engine = RoomEngine(models, floor_options, on_event=lambda _: None)
        engine.start()
        try:
            async with Page(engine, page) as served:
                logger.info("open %s", served.url)
                await asyncio.sleep(math.inf if seconds is None else seconds)
        finally:
            await engine.aclose()

    run_until_signal(run())
