"""TurnGate's handling of the stream, and of its own arguments."""

import asyncio
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from livekit import rtc
from livekit.agents import AgentSession
from livekit.plugins import floorcast
from livekit.plugins.floorcast.audio_frames import frame_of, pcm_of
from livekit.plugins.floorcast.metrics import GATE_DECISIONS

from floorcast.errors import FloorcastError
from tests.support.assistant import Microphone, frames_of, intact, seconds_of_sound, silence
from tests.support.rooms import until


async def through_gate(vad, frames):
    session = AgentSession(vad=vad, turn_handling={"turn_detection": "vad"})
    microphone = session.input.audio = Microphone()
    gate = floorcast.TurnGate(session)
    await gate.start()
    gated = session.input.audio
    for frame in frames:
        microphone.send(frame)
    microphone.end()
    out = [frame async for frame in gated]
    await gate.aclose()
    assert session.input.audio is microphone
    return out


@pytest.fixture(scope="module")
def dialogue(user, bystander):
    speech = [silence(0.3), bystander.say(1.2), silence(1.1)]
    return floorcast.VAD.load(enroll=user.enrolment), np.concatenate([*speech, user.say(1)])


@settings(max_examples=8)
@given(
    rate=st.sampled_from([16000, 24000, 44100]),
    channels=st.integers(1, 2),
    sizes=st.lists(st.sampled_from([0, 1, 77, 160, 1200, 5000, 10**6]), min_size=1, max_size=5),
)
def test_samples_are_conserved_and_chunking_does_not_matter(dialogue, rate, channels, sizes):
    vad, speech = dialogue
    (whole,) = frames_of(speech, rate, seconds=60, channels=channels)
    pcm = pcm_of(whole)
    cuts = itertools.accumulate(itertools.cycle([*sizes, 480]))
    pieces = np.split(pcm, list(itertools.takewhile(lambda cut: cut < len(pcm), cuts)))
    outputs = []
    for frames in ([frame_of(piece, rate) for piece in pieces], [whole]):
        out = asyncio.run(through_gate(vad, frames))
        assert {(f.sample_rate, f.num_channels) for f in out} == {(rate, channels)}
        outputs.append(np.concatenate([pcm_of(frame) for frame in out]))
    assert outputs[0].shape == pcm.shape
    assert ((outputs[0] == pcm) | (outputs[0] == 0)).all()
    bystander, user = slice(rate // 2, 3 * rate // 2), slice(-rate, None)
    assert not outputs[0][bystander].any() and (outputs[0][user] == pcm[user]).all()
    # Each edge of the zeroed part may move within a hop or two.
    assert (outputs[0] != outputs[1]).any(axis=1).sum() <= 0.04 * rate


async def test_the_rate_may_change_mid_word(dialogue):
    vad, speech = dialogue
    frames = frames_of(speech[:48000], 48000) + frames_of(speech[48000:], 24000)
    out = await through_gate(vad, frames)
    assert [(f.sample_rate, f.duration) for f in out] == [
        (f.sample_rate, f.duration) for f in frames
    ]
    assert [bytes(f.data) for f in out[52:]] == [bytes(f.data) for f in frames[52:]]
    assert not any(pcm_of(frame).any() for frame in out[10:30])


async def test_there_is_no_steady_delay(start, user):
    assistant = await start({"enroll": user.enrolment}, rate=24000)
    await assistant.microphone.play(user.say(1), speed=4)
    await until(lambda: len(assistant.heard) == assistant.microphone.samples_sent)
    for frame in frames_of(user.say(1.5)[16000:], 24000):
        assistant.microphone.send(frame)
        await until(lambda: len(assistant.heard) == assistant.microphone.samples_sent)
        assert not frame.userdata, "the source's frames are left as they were"
    assert assistant.gate.stats.zeroed == 0


@pytest.mark.parametrize("how", ["frames stop", "input disabled", "input ends", "gate closes"])
async def test_held_speech_is_passed_on_and_ends_once(start, monkeypatch, user, how):
    assistant = await start({"enroll": user.enrolment})
    # In doubt whatever the model, so the word is certainly held.
    monkeypatch.setattr("floorcast.floor.gate._RATE", 0)
    states, word = [], user.say(0.3)
    assistant.session.on("user_state_changed", lambda event: states.append(event.new_state))
    await assistant.microphone.play(word, speed=4)
    await asyncio.sleep(0.05)
    if how == "input disabled":
        assistant.session.input.set_audio_enabled(False)
    elif how == "input ends":
        assistant.microphone.end()
    elif how == "gate closes":
        await assistant.gate.aclose()
    await until(lambda: states == ["speaking", "listening"])
    assert intact(assistant.heard, word)


async def test_the_voice_can_be_changed_while_running(start, user, bystander):
    vad = floorcast.VAD.load(enroll=user.enrolment)
    assistant = await start({"auto_enroll": False}, vad)
    rejected = GATE_DECISIONS.labels("rejected")
    before = rejected.collect()[0].samples[0].value

    async def passes(voice):
        return seconds_of_sound(await assistant.hear(voice.say(1.5), speed=8)) > 0.2

    assert not await passes(bystander)
    assert rejected.collect()[0].samples[0].value == before + 1
    await assistant.gate.enroll(bystander.enrolment)
    assert await passes(bystander) and not await passes(user)
    await assistant.gate.enroll(None)
    await vad.enroll(None)
    assert await passes(bystander) and await passes(user)


async def test_a_vad_keeps_its_own_enrolment_behind_a_gate_that_has_none(user, bystander):
    frames = await through_gate(floorcast.VAD.load(), frames_of(bystander.say(2)))
    for enrolment, starts in ((None, 1), (user.enrolment, 0)):
        stream = floorcast.VAD.load(enroll=enrolment).stream()
        for frame in frames:
            stream.push_frame(frame)
        stream.end_input()
        assert [event.type.value async for event in stream].count("start_of_speech") == starts


async def test_the_gate_closes_with_its_session(start):
    before = asyncio.all_tasks()
    assistant = await start({})
    await assistant.hear(silence(0.1), then=0.1)
    await assistant.close()
    await until(lambda: asyncio.all_tasks() <= before)


async def test_misuse_is_named(start):
    assistant = await start(None)
    session, room = assistant.session, rtc.Room()
    for arguments, message in [
        ({"follow": "all"}, "needs the room"),
        ({"follow": "ana", "room": room}, "list of identities"),
        ({"follow": "all", "room": room, "enroll": silence(1)}, "whose voice"),
        ({"enroll": "no-such-file.wav"}, "no-such-file"),
        ({"enroll": silence(3)}, "speech"),
        ({"noise_cancellation": lambda _: None}, "without follow"),
    ]:
        with pytest.raises(FloorcastError, match=message):
            await floorcast.TurnGate(session, **arguments).start()
        assert session.input.audio is assistant.microphone
    with pytest.raises(FloorcastError, match=r"session\.start"):
        await floorcast.TurnGate(AgentSession(vad=session.vad)).start()
    gate = floorcast.TurnGate(session)
    await gate.start()
    for again, message in ((gate, "only once"), (floorcast.TurnGate(session), "already has")):
        with pytest.raises(FloorcastError, match=message):
            await again.start()
