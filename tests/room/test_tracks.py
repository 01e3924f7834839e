import asyncio
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from livekit import rtc
from livekit.plugins.floorcast.frames import frame_from_picture, picture_from_frame
from livekit.plugins.floorcast.tracks import TrackReader

from floorcast.errors import FloorcastError
from floorcast.picture import Picture
from floorcast_agent.playback import Playback
from tests.support.rooms import until
from tests.support.stills import film

pytestmark = pytest.mark.room

TONE = (0.3 * np.sin(np.arange(16_000) * 0.2)).astype(np.float32)


class Recorder:
    def __init__(self):
        self.log = []
        self.peak = defaultdict(float)
        self.picture = {}

    def join(self, participant):
        if participant == "refused":
            raise FloorcastError("the room is full")
        self.log.append(("join", participant))

    def leave(self, participant):
        self.log.append(("leave", participant))

    def set_muted(self, participant, muted):
        self.log.append(("muted" if muted else "unmuted", participant))

    def push_audio(self, participant, samples):
        self.peak[participant] = max(self.peak[participant], samples.max())

    def push_picture(self, participant, picture):
        self.picture[participant] = picture


async def read(call, tuned=False, **options):
    recorder = Recorder()
    recorder.room = await call.connect("agent", agent=True, **options)
    reader = TrackReader(recorder.room, recorder, choose_layers=tuned, tune_client=tuned)
    reader.start()
    call.on_close(reader.aclose)
    return reader, recorder


def white_top(width, height):
    bgr = np.zeros((height, width, 3), np.uint8)
    bgr[: height // 2] = 255
    return Picture.from_bgr(bgr)


@pytest.mark.parametrize("subscribe", [False, True])
async def test_reads_those_already_there_and_follows_mute_unpublish_and_leave(call, subscribe):
    ana = await call.speaker("ana")
    await call.connect("listener")
    _, recorder = await read(call, subscribe=subscribe)
    await until(lambda: "ana" in recorder.peak)
    await ana.play(TONE)
    await until(lambda: recorder.peak["ana"] > 0.2)

    ana.microphone.mute()
    await until(lambda: len(recorder.log) == 2)
    ana.microphone.unmute()
    await until(lambda: len(recorder.log) == 3)
    await ana.room.local_participant.unpublish_track(ana.microphone.sid)
    await until(lambda: len(recorder.log) == 4)
    recorder.peak.clear()
    await ana.publish_microphone()
    await until(lambda: "ana" in recorder.peak)
    await ana.aclose()
    await until(lambda: recorder.log[-1] == ("leave", "ana"))

    assert {participant for _, participant in recorder.log} == {"ana"}
    told = [what for what, _ in recorder.log]
    assert told[:5] == ["join", "muted", "unmuted", "muted", "unmuted"]


async def test_a_screen_share_is_not_read_even_when_subscribed(call):
    _, recorder = await read(call, subscribe=True)
    screen = Playback(await call.connect("screen"))
    await screen.publish_microphone(rtc.TrackSource.SOURCE_SCREENSHARE_AUDIO)
    await screen.publish_camera(160, 120, rtc.TrackSource.SOURCE_SCREENSHARE)
    await screen.wait_for_subscriber()
    await screen.play(TONE, ((number / 10, white_top(160, 120)) for number in range(10)))
    assert (recorder.log, recorder.peak, recorder.picture) == ([], {}, {})


async def test_a_track_that_names_no_source_is_a_microphone(call):
    _, recorder = await read(call)
    await Playback(await call.connect("ana")).publish_microphone(rtc.TrackSource.SOURCE_UNKNOWN)
    await until(lambda: "ana" in recorder.peak)


async def test_a_refused_participant_does_not_stop_the_others(call, caplog):
    _, recorder = await read(call)
    await call.speaker("refused")
    await call.speaker("ana")
    await until(lambda: "ana" in recorder.peak)
    assert recorder.log == [("join", "ana")]
    assert "the room is full" in caplog.text


async def test_a_turned_camera_arrives_upright(call):
    _, recorder = await read(call)
    source = rtc.VideoSource(160, 120)
    track = rtc.LocalVideoTrack.create_video_track("camera", source)
    options = rtc.TrackPublishOptions(source=rtc.TrackSource.SOURCE_CAMERA)
    await (await call.connect("ana")).local_participant.publish_track(track, options)
    frame = frame_from_picture(white_top(160, 120))

    def turned_picture():
        source.capture_frame(frame, rotation=rtc.VideoRotation.VIDEO_ROTATION_90)
        picture = recorder.picture.get("ana")
        return picture and picture.grey.max() > 200 and picture

    grey = (await until(turned_picture)).grey
    assert grey.shape == (160, 120)
    assert grey[:, :50].max() < 50 and grey[:, 70:].min() > 200


async def test_only_who_is_on_air_gets_the_top_layer(call):
    reader, recorder = await read(call, tuned=True)
    film(call, await call.speaker("ana", (960, 540), simulcast=True), white_top(960, 540))

    async def height_becomes(height):
        await until(lambda: "ana" in recorder.picture and recorder.picture["ana"].height == height)

    await height_becomes(360)
    reader.set_layer("ana", rtc.VideoQuality.VIDEO_QUALITY_LOW)
    await height_becomes(180)
    reader.set_high_quality(["ana"])
    await height_becomes(540)
    reader.set_high_quality([])
    await height_becomes(180)


async def test_a_paused_camera_is_not_received_unless_it_is_on_air(call):
    reader, recorder = await read(call)
    film(call, await call.speaker("ana", (160, 120)), white_top(160, 120))
    await until(lambda: "ana" in recorder.picture)
    (camera,) = [
        publication
        for publication in recorder.room.remote_participants["ana"].track_publications.values()
        if publication.kind == rtc.TrackKind.KIND_VIDEO
    ]
    reader.pause_cameras(["ana"])
    await until(lambda: not camera.subscribed)
    recorder.picture.clear()
    reader.set_high_quality(["ana"])
    await until(lambda: "ana" in recorder.picture)


@pytest.mark.skipif(sys.platform != "linux", reason="thread priorities are Linux's")
async def test_video_decoders_give_way_to_everything_else(call):
    _, recorder = await read(call, tuned=True)
    film(call, await call.speaker("ana", (160, 120)), white_top(160, 120))
    await until(lambda: "ana" in recorder.picture)
    names = Path("/proc/self/task").glob("*/comm")
    decoder = max(int(name.parent.name) for name in names if "VideoDecoder" in name.read_text())
    assert os.sched_getscheduler(decoder) == os.SCHED_OTHER
    assert os.getpriority(os.PRIO_PROCESS, decoder) > os.getpriority(os.PRIO_PROCESS, 0)


async def test_a_stream_is_woken_for_its_own_frames_only(call, monkeypatch):
    _, recorder = await read(call, tuned=True)
    for name in "abc":
        await call.speaker(name)
    await until(lambda: len(recorder.peak) == 3)
    loop, woken_for = asyncio.get_running_loop(), []
    wake = loop.call_soon_threadsafe

    def spy(callback, *arguments, **options):
        woken_for.extend(each for each in arguments if hasattr(each, "audio_stream_event"))
        return wake(callback, *arguments, **options)

    monkeypatch.setattr(loop, "call_soon_threadsafe", spy)
    await until(lambda: len(woken_for) > 60)
    frames = [id(each) for each in woken_for if each.HasField("audio_stream_event")]
    assert len(frames) == len(set(frames)) > 30


def test_a_frame_of_odd_size_keeps_its_planes():
    data = bytes([100] * 15 + [110] * 6 + [120] * 6)
    picture = picture_from_frame(rtc.VideoFrame(5, 3, rtc.VideoBufferType.I420, data))
    assert picture.grey.tolist() == [[100] * 5] * 3
