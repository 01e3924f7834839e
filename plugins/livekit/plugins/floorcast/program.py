"""Publishes the directed picture as a video track, for clients and recordings that run no code."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Mapping

from livekit import rtc

from floorcast.errors import FloorcastError
from floorcast.floor.events import Focus
from floorcast.media.compose import compose
from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, FRAME_SECONDS

from .clock import now
from .frames import frame_from_picture
from .live import LiveEngine
from .tracks import PROGRAM_TRACK, TrackReader

SIZE = (1280, 720)
_BITRATE = 2_000_000
# With more subjects than this, each tile is too small to show the top simulcast layer.
_MAX_HIGH_QUALITY = 2
_CONNECTION_CHECK_SECONDS = 0.1
_ANSWER_SECONDS = 20.0

logger = logging.getLogger("floorcast")


class ProgramTrack:
    def __init__(self, room: rtc.Room, engine: LiveEngine, tracks: TrackReader) -> None:
        self._room = room
        self._engine = engine
        self._tracks = tracks
        self._source = rtc.VideoSource(*SIZE)
        self._publishing: asyncio.Task[None] | None = None
        self._sending: asyncio.Task[None] | None = None
        self._closing = False

    async def start(self) -> None:
        me = self._room.local_participant
        if not me.permissions.can_publish:
            raise FloorcastError("the programme needs a room token that may publish (can_publish)")
        options = rtc.TrackPublishOptions(
            # As a camera, it gets a tile in stock layouts.
            source=rtc.TrackSource.SOURCE_CAMERA,
            simulcast=False,
            video_encoding=rtc.VideoEncoding(max_bitrate=_BITRATE, max_framerate=FRAME_RATE),
        )
        track = rtc.LocalVideoTrack.create_video_track(PROGRAM_TRACK, self._source)
        request = me.publish_track(track, options)
        self._publishing = asyncio.create_task(self._while_connected(request))
        try:
            await asyncio.shield(self._publishing)
        except rtc.participant.PublishTrackError as error:
            raise FloorcastError(f"cannot publish the programme: {error.message}") from None
        self._sending = asyncio.create_task(self._send())

    async def aclose(self) -> None:
        # Not cancelled: the track would be published all the same, and the source must outlive a
        # frame that is still being drawn.
        self._closing = True
        if self._publishing:
            await asyncio.gather(self._publishing, return_exceptions=True)  # `start` reports them.
        if self._sending:
            await self._sending
        me = self._room.local_participant
        for publication in list(me.track_publications.values()):
            if publication.name == PROGRAM_TRACK and self._room.isconnected():
                with contextlib.suppress(rtc.participant.UnpublishTrackError, FloorcastError):
                    await self._while_connected(me.unpublish_track(publication.sid))
        await self._source.aclose()

    async def _while_connected(self, request: Awaitable[object]) -> None:
        """The client never answers a request about a track if the room ends first."""
        answer, deadline = asyncio.ensure_future(request), now() + _ANSWER_SECONDS
        while not answer.done() and self._room.isconnected() and now() < deadline:
            await asyncio.wait([answer], timeout=_CONNECTION_CHECK_SECONDS)
        if not answer.cancel():
            answer.result()
        elif self._room.isconnected():
            raise FloorcastError(
                f"LiveKit did not answer for the programme in {_ANSWER_SECONDS:g} s"
            )

    async def _send(self) -> None:
        """One frame at a time, so a busy machine lowers the frame rate and queues nothing."""
        failed = False
        while not self._closing:
            focus = self._engine.floor.director.focus
            on_air = {subject.participant for subject in focus.subjects} if focus else set()
            self._tracks.set_high_quality(on_air if len(on_air) <= _MAX_HIGH_QUALITY else ())
            try:
                await asyncio.to_thread(self._draw, focus, dict(self._engine.pictures))
            except Exception:
                if not failed:
                    logger.exception("a frame of the programme could not be drawn")
                failed = True
            await asyncio.sleep(FRAME_SECONDS - now() % FRAME_SECONDS)

    def _draw(self, focus: Focus | None, pictures: Mapping[str, Picture]) -> None:
        picture = Picture.from_bgr(compose(focus, pictures, SIZE))
        self._source.capture_frame(frame_from_picture(picture))
