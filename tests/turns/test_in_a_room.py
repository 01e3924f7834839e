"""The turn gate, its camera and the example assistant, in real rooms."""

import asyncio
import runpy
from pathlib import Path

import numpy as np
import pytest
from livekit import rtc
from livekit.agents import AgentServer, JobExecutorType, inference
from livekit.agents.voice.room_io import AudioInputOptions, RoomOptions
from livekit.plugins.floorcast.audio_frames import frame_of, pcm_of

from floorcast.media.file import MediaFile, VideoChunk
from tests.support.assistant import seconds_of_sound, silence
from tests.support.fake_services import FakeLLM, FakeSTT, FakeTTS
from tests.support.rooms import until

pytestmark = pytest.mark.room


class Halve(rtc.FrameProcessor[rtc.AudioFrame]):
    """A noise filter in the slot that Krisp's would take."""

    enabled = True
    frames = 0

    def _process(self, frame):
        self.frames += 1
        return frame_of(pcm_of(frame) // 2, frame.sample_rate)

    def _close(self):
        pass


async def join(call, start, gate, linked, noise_filter=None):
    room = await call.connect("assistant", agent=True, subscribe=True)
    options = RoomOptions(
        participant_identity=linked,
        audio_input=AudioInputOptions(noise_cancellation=noise_filter, auto_gain_control=False),
        audio_output=False,
        text_output=False,
    )
    assistant = await start({**gate, "room": room}, room=room, room_options=options)
    await until(lambda: len(assistant.listener.ear.frames) > 10)
    return assistant


def envelope(samples, rate):
    hop = rate // 50
    return np.sqrt(np.square(samples[: len(samples) // hop * hop]).reshape(-1, hop).mean(axis=1))


def first_word_share(said, heard):
    """The loudness of the first 0.4 s against the rest, as heard over as said."""
    said, heard = envelope(said, 16000), np.pad(envelope(heard, 24000), 50)
    heard = heard[np.correlate(heard, said).argmax() :][: len(said)]
    return (heard[:20].sum() / heard[20:].sum()) / (said[:20].sum() / said[20:].sum())


async def test_only_the_user_interrupts_behind_a_noise_filter(call, start, user, bystander):
    ana, noise_filter = await call.speaker("ana"), Halve()
    assistant = await join(call, start, {"enroll": user.enrolment}, "ana", noise_filter)
    speech = await assistant.talk()
    await ana.play(np.concatenate([bystander.say(3), silence(1.5)]))
    assert not speech.interrupted and not assistant.loudspeaker.stops and not assistant.transcripts
    await ana.play(user.say(2))
    await until(lambda: speech.interrupted and assistant.transcripts)
    assert first_word_share(user.say(2), assistant.heard) > 0.7
    assert noise_filter.frames and assistant.gate.speaker == "ana"


async def test_a_second_person_is_heard_from_the_first_word_and_credited(
    call, start, user, bystander, narrator
):
    ana, ben, guest = [await call.speaker(name) for name in ("ana", "ben", "guest")]
    filters = {}
    gate = {
        "follow": ["ana", "ben"],
        "noise_cancellation": lambda mic: filters.setdefault(mic.participant.identity, Halve()),
    }
    assistant = await join(call, start, gate, "ana")
    session, credits = assistant.session, []
    session.on(
        "user_input_transcribed",
        lambda _: credits.append(
            (assistant.gate.speaker, session.room_io.linked_participant.identity)
        ),
    )
    await asyncio.gather(ana.wait_for_subscriber(), ben.wait_for_subscriber())
    await guest.play(narrator.say(1))
    await asyncio.gather(
        ana.play(user.say(2)), ben.play(np.concatenate([silence(1.8), bystander.say(2)]))
    )
    await until(lambda: ("ben", "ben") in credits)
    assert credits[0] == ("ana", "ana") and set(credits) == {("ana", "ana"), ("ben", "ben")}
    assert first_word_share(bystander.say(2), assistant.heard) > 0.7
    assert filters.keys() == {"ana", "ben"} and all(f.frames for f in filters.values())

    await ben.room.disconnect()
    await until(lambda: "ben" not in session.room_io.room.remote_participants)
    await ana.play(user.say(1.5))
    await until(lambda: credits[-1] == ("ana", "ana"))


async def test_following_everybody_includes_a_latecomer_and_obeys_a_disabled_input(
    call, start, user
):
    await call.speaker("ana")
    assistant = await join(call, start, {"follow": "all"}, "ana")
    late = await call.speaker("late")
    await late.wait_for_subscriber()
    await late.play(np.concatenate([silence(0.5), user.say(1.5)]))
    await until(lambda: assistant.transcripts)
    assert assistant.gate.speaker == "late"
    assistant.session.input.set_audio_enabled(False)
    await asyncio.sleep(0.3)
    before = len(assistant.heard)
    await late.play(user.say(1))
    assert len(assistant.heard) == before


async def test_a_visible_speaker_passes_and_is_enrolled_by_their_face(call, start, shared):
    clip = MediaFile(sorted((shared / "data/av/open/hdtf").glob("*.mp4"))[0])
    ana = await call.speaker("ana", camera=(320, 240))
    assistant = await join(call, start, {}, "ana")
    for _ in range(4):
        await ana.play_file(clip)
        if any(event.source == "face" for event in assistant.enrolments):
            break
    else:
        pytest.fail(f"no face confirmed the voice: {assistant.enrolments}")
    assert assistant.enrolments[-1].participant == "ana"
    assert assistant.gate.stats.zeroed < 0.1 * seconds_of_sound(assistant.heard)


async def test_a_still_mouth_rejects_an_unknown_voice_but_not_for_ever(call, start, shared, user):
    clip = MediaFile(sorted((shared / "data/av/open/hdtf").glob("*.mp4"))[0])
    photograph = next(chunk.picture for chunk in clip if isinstance(chunk, VideoChunk))
    ana = await call.speaker("ana", camera=(320, 240))
    assistant = await join(call, start, {}, "ana")
    pictures = [(index / 15, photograph) for index in range(15 * 14)]
    await ana.play(np.concatenate([silence(3), user.say(11)]), pictures)
    await until(lambda: assistant.transcripts)
    assert 3 < assistant.gate.stats.zeroed < 8


async def test_linking_another_person_forgets_the_voice_learned(call, start, user, bystander):
    ana, ben = await call.speaker("ana"), await call.speaker("ben")
    assistant = await join(call, start, {}, "ana")
    await ana.play(user.say(4.5))
    await until(lambda: assistant.enrolments and assistant.user_turns)
    assistant.session.room_io.set_participant("ben")
    await until(lambda: assistant.gate.speaker == "ben" and not assistant.session.current_speech)
    speech = await assistant.talk()
    await ben.play(bystander.say(2))
    await until(lambda: speech.interrupted)


async def test_the_example_greets_listens_and_answers(call, monkeypatch, user, narrator):
    stt = FakeSTT()
    monkeypatch.setattr(inference, "STT", lambda _: stt)
    monkeypatch.setattr(inference, "LLM", lambda _: FakeLLM())
    monkeypatch.setattr(inference, "TTS", lambda _: FakeTTS(narrator.say(2)))
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "assistant.py"))
    # The example's own server, but for threads (which see the fakes) and loopback.
    server = AgentServer(
        setup_fnc=example["server"].setup_fnc,
        job_executor_type=JobExecutorType.THREAD,
        ws_url=call.server.url,
        api_key=call.server.api_key,
        api_secret=call.server.api_secret,
        host="127.0.0.1",
        port=0,
        http_proxy=None,
        num_idle_processes=0,
        load_fnc=lambda: 0.0,
    )
    server.rtc_session(example["entrypoint"])
    registered = asyncio.Event()
    server.on("worker_registered", lambda *_: registered.set())
    running = asyncio.create_task(server.run())
    try:
        await asyncio.wait_for(registered.wait(), 60)
        ana, states = await call.speaker("ana"), []
        ana.room.on(
            "participant_attributes_changed",
            lambda changed, _: states.append(changed.get("lk.agent.state")),
        )
        agent = await until(lambda: next(iter(ana.room.remote_participants.values()), None))
        voice = await until(lambda: next(iter(agent.track_publications.values()), None))
        voice.set_subscribed(True)
        await until(lambda: "speaking" in states and states[-1] == "listening")
        await ana.play(user.say(2))
        await until(lambda: states.count("speaking") == 2)
        assert any("floorcast.gate" in frame.userdata for frame in stt.ear.frames)
    finally:
        await server.aclose()
        await running
