"""The programme track, on a real server."""

import asyncio

import numpy as np
import pytest
from livekit import rtc
from livekit.plugins.floorcast.frames import picture_from_frame
from livekit.plugins.floorcast.monitor import RoomMonitor
from livekit.plugins.floorcast.tracks import PROGRAM_TRACK

from floorcast.errors import FloorcastError
from floorcast.models import ModelOptions
from tests.support.dev_voices import Voice
from tests.support.rooms import until
from tests.support.stills import film_colour

pytestmark = pytest.mark.room

COLOURS = {"red": (0, 0, 255), "blue": (255, 0, 0)}
MODELS = ModelOptions(faces="mtcnn")


def programme_of(room):
    publications = room.remote_participants["floorcast"].track_publications.values()
    return next((p for p in publications if p.name == PROGRAM_TRACK), None)


async def test_the_programme_shows_the_speaker_from_the_top_layer(shared, call):
    speakers = {}
    for name, (width, height) in {"red": (960, 540), "blue": (320, 180)}.items():
        speakers[name] = await call.speaker(name, (width, height), simulcast=name == "red")
        film_colour(call, speakers[name], COLOURS[name], width, height)
    viewer = await call.connect("viewer")
    room = await call.connect("floorcast", agent=True)
    async with RoomMonitor(room, models=MODELS, program=True) as monitor:
        await until(lambda: "floorcast" in viewer.remote_participants)
        publication = await until(lambda: programme_of(viewer))
        publication.set_subscribed(True)
        stream = rtc.VideoStream(await until(lambda: publication.track))

        async def gets_the_programme(name):
            await speakers[name].wait_for_subscriber()
            await speakers[name].play(Voice(shared, "ls1688").say(2))
            async with asyncio.timeout(60):
                async for event in stream:
                    image = picture_from_frame(event.frame).bgr(64).astype(int)
                    if np.abs(image - COLOURS[name]).max() < 30:
                        return

        pictures = monitor.engine.pictures
        await gets_the_programme("red")
        await until(lambda: "red" in pictures and pictures["red"].height == 540, 90)
        await gets_the_programme("blue")
        await until(lambda: "red" in pictures and pictures["red"].height < 540)
        await stream.aclose()
    await until(lambda: programme_of(viewer) is None)


async def test_the_programme_needs_video(call):
    with pytest.raises(FloorcastError, match="needs the cameras"):
        RoomMonitor(await call.connect("floorcast", agent=True), program=True, video=False)


async def test_a_start_that_is_cancelled_leaves_no_programme_behind(call):
    viewer = await call.connect("viewer")
    room = await call.connect("floorcast", agent=True)
    asked, publish = asyncio.Event(), room.local_participant.publish_track

    def publish_and_tell(*arguments):
        asked.set()
        return publish(*arguments)

    room.local_participant.publish_track = publish_and_tell
    starting = asyncio.create_task(RoomMonitor(room, models=MODELS, program=True).start())
    await asked.wait()
    starting.cancel()
    await until(starting.done)
    await until(lambda: "floorcast" in viewer.remote_participants)
    await asyncio.sleep(1)
    await until(lambda: programme_of(viewer) is None, 10)


async def test_a_room_that_ends_before_the_track_is_published_ends_the_monitor(call):
    room = await call.connect("floorcast", agent=True)

    async def never_answer(*_):
        """As LiveKit's client does when the end overtakes the request, which is a race."""
        await call.end()
        await asyncio.Future()

    room.local_participant.publish_track = never_answer
    async with asyncio.timeout(15), RoomMonitor(room, models=MODELS, program=True) as monitor:
        assert "speech_started" not in [event.type async for event in monitor]
    assert not room.isconnected()
