"""Sends every open page the engine's scores and events, the programme and the cameras."""

import asyncio
from collections.abc import Mapping

import cv2
import numpy as np
from livekit.plugins.floorcast.live import LiveEngine
from pydantic_core import to_json

from floorcast.engine import Tick
from floorcast.floor.events import Focus
from floorcast.media.compose import compose
from floorcast.picture import Picture
from floorcast.units import Pixels, Samples
from floorcast_agent.web.viewer import Viewer, packet

_PROGRAMME_SIZE = (960, 540)
_CAMERA_SIDE = 480
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 82)


class Feed:
    """Draws nothing while no page is in view."""

    def __init__(self, engine: LiveEngine) -> None:
        self.viewers: set[Viewer] = set()
        self._engine = engine
        self._drawing: asyncio.Future[list[bytes]] | None = None

    def on_tick(self, tick: Tick) -> None:
        if not self.viewers:
            return
        floor = self._engine.floor
        heard = {
            name: round(float(runs[-1][1].speech.mean()), 2) for name, runs in tick.voices.items()
        }
        message = {
            "kind": "tick",
            "time": tick.time,
            "participants": floor.participants(),
            "heard": heard,
            "focus": floor.director.focus,
            "pinned": floor.director.pinned,
            "events": tick.events,
        }
        self._send(to_json(message).decode())
        idle = self._drawing is None or self._drawing.done()
        if idle and any(viewer.wants_pictures for viewer in self.viewers):
            work = asyncio.to_thread(_draw, floor.director.focus, dict(self._engine.pictures))
            self._drawing = asyncio.ensure_future(work)
            self._drawing.add_done_callback(self._show)

    def play(self, samples: Samples) -> None:
        """Sound for the pages' loudspeakers."""
        self._send(packet("sound", "", samples.astype(np.dtype("<f4")).tobytes()))

    def _send(self, message: str | bytes) -> None:
        for viewer in self.viewers:
            viewer.send(message)

    def _show(self, drawing: asyncio.Future[list[bytes]]) -> None:
        if not drawing.cancelled():
            for viewer in self.viewers:
                viewer.show(drawing.result())


def _draw(focus: Focus | None, pictures: Mapping[str, Picture]) -> list[bytes]:
    return [
        packet("programme", "", _jpeg(compose(focus, pictures, _PROGRAMME_SIZE))),
        *(packet("camera", name, _jpeg(p.bgr(_CAMERA_SIDE))) for name, p in pictures.items()),
    ]


def _jpeg(image: Pixels) -> bytes:
    return cv2.imencode(".jpg", image, _JPEG)[1].tobytes()
