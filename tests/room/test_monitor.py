import asyncio
import time

import numpy as np
import pytest
from livekit import api, rtc
from livekit.plugins import floorcast

from floorcast_agent.playback import Playback
from tests.support.crowd import talking_head
from tests.support.rooms import until

pytestmark = pytest.mark.room


async def speaking(call, viewer, voice, count=1):
    """Ana, in the middle of a long turn."""
    ana = await call.speaker("ana")
    await ana.wait_for_subscriber()
    call.background(ana.play(voice.say(20)))
    await viewer.next("speech_started", "ana", count)
    return ana


def is_speaking(state, name):
    return any(each.participant == name and each.since for each in state.participants)


@pytest.mark.parametrize(
    ("how", "reasons"),
    [
        ("mute", {"muted"}),
        ("unpublish", {"muted"}),
        # On a busy machine, the server may tell of the lost track well before the leaving.
        ("leave", {"left", "muted"}),
        ("close", {"closed"}),
    ],
)
async def test_speech_that_is_cut_off_ends_once_with_its_reason(
    call, start_monitor, ana_voice, how, reasons
):
    viewer = await call.viewer()
    monitor = await start_monitor()
    ana = await speaking(call, viewer, ana_voice)
    cut = time.time()
    match how:
        case "mute":
            ana.microphone.mute()
        case "unpublish":
            await ana.room.local_participant.unpublish_track(ana.microphone.sid)
        case "leave":
            await ana.room.disconnect()
        case "close":
            await monitor.aclose()
    ended = await viewer.next("speech_ended", "ana")
    await asyncio.sleep(0.6)
    assert ended.reason in reasons
    assert ended.time - cut < 1.0
    assert len(viewer.of("speech_started")) == 1
    viewer.assert_in_order()


async def test_the_reader_gets_what_the_room_gets_and_ends_with_the_monitor(
    call, start_monitor, ana_voice
):
    viewer = await call.viewer()
    monitor = await start_monitor()
    await speaking(call, viewer, ana_voice)
    await monitor.aclose()
    events = [event async for event in monitor]
    await until(lambda: len(viewer.events) == len(events))
    assert viewer.events == events
    assert (events[0].type, events[0].seq) == ("state", 1)


async def test_a_newcomer_is_told_at_once_and_a_hidden_recorder_unasked(
    call, start_monitor, ana_voice, monkeypatch
):
    first = await call.viewer("first")
    await start_monitor()
    await speaking(call, first, ana_voice)

    recorder = await call.viewer("recorder", hidden=True)
    await until(lambda: any(is_speaking(state, "ana") for state in recorder.of("state")))

    monkeypatch.setattr("floorcast.floor.floor.STATE_INTERVAL", 3600)
    late = await call.viewer("late")
    state = await late.next("state")
    assert [each.participant for each in state.participants] == ["ana"]
    assert state.models["voice"] == "bundled"


async def test_a_screen_share_that_talks_is_not_a_speaker(call, start_monitor, ana_voice):
    viewer = await call.viewer()
    await start_monitor()
    ana = await call.speaker("ana")
    screen = Playback(ana.room)
    await screen.publish_microphone(rtc.TrackSource.SOURCE_SCREENSHARE_AUDIO)
    await screen.play(ana_voice.say(1.5))
    assert not viewer.of("speech_started")
    await ana.play(ana_voice.say(1.0))
    await viewer.next("speech_started", "ana")


async def test_speech_on_one_channel_of_a_48_khz_stereo_microphone_is_heard(
    call, start_monitor, ana_voice
):
    viewer = await call.viewer()
    await start_monitor()
    source = rtc.AudioSource(48_000, 2)
    track = rtc.LocalAudioTrack.create_audio_track("microphone", source)
    options = rtc.TrackPublishOptions(source=rtc.TrackSource.SOURCE_MICROPHONE)
    ana = await call.connect("ana")
    await (await ana.local_participant.publish_track(track, options)).wait_for_subscription()
    right = (ana_voice.say(0.9).repeat(3) * 32767).astype(np.int16)
    pcm = np.stack([np.zeros_like(right), right], axis=1)
    await source.capture_frame(rtc.AudioFrame(pcm.tobytes(), 48_000, 2, len(pcm)))
    ended = await viewer.next("speech_ended", "ana")
    assert 0.5 < ended.end - ended.start < 1.5


async def test_a_face_is_followed_as_the_camera_changes_size_and_rate(call, shared, start_monitor):
    monitor = await start_monitor()
    ana = await call.speaker("ana", camera=(640, 360))
    await ana.wait_for_subscriber()
    for size, rate in (((640, 360), 5), ((240, 180), 60)):
        film = talking_head(shared, size)
        pictures = ((number / rate, film[number % len(film)]) for number in range(30 * rate))
        playing = call.background(ana.play(np.zeros(0, np.float32), pictures))

        def face_at_this_size(size=size):
            (state,) = monitor.engine.floor.participants()
            return state.aspect == round(size[0] / size[1], 3) and state.faces

        (face,) = await until(face_at_this_size)
        assert face.box[0] + face.box[2] / 2 == pytest.approx(0.5, abs=0.1)
        playing.cancel()


@pytest.mark.parametrize("leaves_first", [True, False])
async def test_a_rejoin_is_one_participant_who_stays_enrolled(
    call, start_monitor, ana_voice, leaves_first
):
    viewer = await call.viewer()
    monitor = await start_monitor()
    await monitor.enroll("ana", ana_voice.enrolment)
    ana = await speaking(call, viewer, ana_voice)
    if leaves_first:
        await ana.room.disconnect()
    await speaking(call, viewer, ana_voice, count=2)
    (state,) = monitor.engine.floor.participants()
    assert (state.participant, state.enrolled) == ("ana", "given")
    await monitor.aclose()
    await viewer.next("speech_ended", "ana", count=2)
    viewer.assert_in_order()


@pytest.mark.parametrize("scenario", ["SIMULATE_SIGNAL_RECONNECT", "SIMULATE_FULL_RECONNECT"])
async def test_the_agent_hears_again_after_it_reconnects(call, ana_voice, scenario):
    viewer = await call.viewer()
    ana = await call.speaker("ana")
    room = await call.connect("floorcast", agent=True)
    reconnected = asyncio.Event()
    room.on("reconnected", reconnected.set)
    async with floorcast.RoomMonitor(room):
        await ana.wait_for_subscriber()
        await ana.play(ana_voice.say(0.6))
        await room.simulate_scenario(rtc.SimulateScenarioKind.Value(scenario))
        await asyncio.wait_for(reconnected.wait(), 30)
        back = time.time()
        await asyncio.sleep(0.6)
        call.background(ana.play(ana_voice.say(20)))
        await until(lambda: any(event.start > back for event in viewer.of("speech_started")))
    await until(lambda: viewer.events[-1].type == "speech_ended")
    numbers = [event.seq for event in viewer.events]
    assert numbers == sorted(set(numbers))


@pytest.mark.parametrize("lost", [None, "disconnected"])
async def test_a_monitor_ends_when_its_room_disconnects(call, ana_voice, lost):
    """On a busy machine, LiveKit's client loses that event about one time in four."""
    viewer = await call.viewer()
    room = await call.connect("floorcast", agent=True)
    emit = room.emit
    room.emit = lambda event, *arguments: event == lost or emit(event, *arguments)
    async with floorcast.RoomMonitor(room) as monitor:
        await speaking(call, viewer, ana_voice)
        async with asyncio.timeout(30):
            await room.disconnect()
            events = [event async for event in monitor]
    assert [event.reason for event in events if event.type == "speech_ended"] == ["closed"]


async def test_without_publishing_the_room_hears_nothing(call, ana_voice):
    viewer = await call.viewer()
    ana = await call.speaker("ana")
    room = await call.connect("floorcast", hidden=True)
    async with floorcast.RoomMonitor(room, publish=False) as monitor:
        call.background(ana.play(ana_voice.say(20)))
        async for event in monitor:
            if event.type == "speech_started":
                break
    assert not viewer.events


@pytest.mark.parametrize(
    ("grants", "cause"), [({"can_publish_data": False}, "data"), ({"hidden": True}, "hidden")]
)
async def test_a_token_that_would_lose_the_events_is_refused(call, grants, cause):
    token = api.AccessToken(call.server.api_key, call.server.api_secret).with_identity("floorcast")
    token = token.with_grants(api.VideoGrants(room_join=True, room=call.name, **grants))
    room = rtc.Room()
    await room.connect(call.server.url, token.to_jwt())
    call.on_close(room.disconnect)
    with pytest.raises(floorcast.FloorcastError, match=cause):
        await floorcast.RoomMonitor(room).start()


async def test_misuse_is_named(start_monitor):
    with pytest.raises(floorcast.FloorcastError, match="connect to the room"):
        await floorcast.RoomMonitor(rtc.Room()).start()
    with pytest.raises(floorcast.FloorcastError, match="must be a list"):
        floorcast.RoomMonitor(rtc.Room(), operators="host")
    with pytest.raises(floorcast.FloorcastError, match="only once"):
        await (await start_monitor()).start()
