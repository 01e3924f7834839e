"""What goes wrong in turn taking, each case through a real AgentSession with recorded voices."""

import asyncio
import threading

import pytest
from livekit.agents import Agent
from livekit.agents.voice import io
from livekit.plugins import floorcast, silero
from livekit.plugins.floorcast.audio_frames import frame_of, pcm_of

from floorcast.media.audio import read_audio
from tests.support.assistant import Assistant, intact, seconds_of_sound, silence
from tests.support.dev_voices import through_a_room
from tests.support.rooms import until

VADS = {"floorcast": floorcast.VAD.load, "silero": silero.VAD.load}


async def assert_undisturbed(assistant, speech):
    await asyncio.sleep(0.3)
    assert not speech.interrupted
    assert assistant.loudspeaker.stops == []
    assert assistant.transcripts == []
    assert assistant.user_turns == []


async def hear_echo(assistant, echo):
    await until(lambda: assistant.session.agent_state == "speaking")
    await asyncio.sleep(1)  # Time for even a busy machine to learn the assistant's voice.
    await assistant.microphone.play(silence(0.3), speed=4)
    await assistant.hear(echo)


async def finish_replying(assistant):
    await until(lambda: assistant.user_turns and assistant.session.current_speech is None)
    await asyncio.sleep(0.7)  # The echo of the reply.


@pytest.mark.parametrize(
    ("kind", "vad"),
    [("streaming", "floorcast"), ("streaming", "silero"), ("realtime", "floorcast")],
)
async def test_a_bystander_does_not_disturb_the_assistant(start, user, bystander, kind, vad):
    assistant = await start({"enroll": user.enrolment}, VADS[vad](), kind, rate=24000)
    speech = await assistant.talk()
    await assistant.hear(bystander.say(3))
    await assert_undisturbed(assistant, speech)


@pytest.mark.parametrize("kind", ["streaming", "realtime"])
async def test_without_the_gate_the_bystander_cuts_in(start, user, bystander, kind):
    assistant = await start(None, floorcast.VAD.load(enroll=user.enrolment), kind)
    speech = await assistant.talk()
    await assistant.hear(bystander.say(3))
    await until(lambda: speech.interrupted and assistant.transcripts)


async def test_the_user_interrupts_as_soon_as_ungated_and_keeps_the_first_syllable(start, user):
    said = user.say(1.5)

    async def seconds_to_stop(gate, vad):
        assistant, stops = await start(gate, vad), []
        speech = await assistant.talk()
        await assistant.microphone.play(silence(0.5), speed=4)
        assistant.loudspeaker.on_stop = lambda: stops.append(assistant.microphone.samples_sent)
        # Slowly, and timed by the audio, so that a busy machine does not count.
        heard = await assistant.hear(said, speed=0.5, then=0.5)
        assert intact(heard, said)
        await until(lambda: speech.interrupted)
        return stops[0] / 16000

    ungated, gated = await asyncio.gather(
        seconds_to_stop(None, silero.VAD.load()),
        seconds_to_stop({"enroll": user.enrolment}, floorcast.VAD.load()),
    )
    assert gated <= ungated + 0.11


@pytest.mark.parametrize("enrolled", [True, False])
async def test_the_user_interrupts_a_realtime_model(start, user, enrolled):
    assistant = await start({"enroll": user.enrolment if enrolled else None}, kind="realtime")
    speech = await assistant.talk()
    await assistant.microphone.play(silence(0.5))
    assert intact(await assistant.hear(user.say(2)), user.say(2))
    await until(lambda: speech.interrupted)


@pytest.mark.parametrize("phrase", range(4))
async def test_one_short_word_reaches_the_stt_whole(start, user, phrase):
    assistant = await start({"enroll": user.enrolment})
    await assistant.hear(silence(0.1), then=0.4)
    word = user.say(0.25, phrase)
    assert intact(await assistant.hear(word), word)


@pytest.mark.parametrize("gated", [True, False])
async def test_trailing_silence_does_not_stretch_a_word_into_a_barge_in(start, user, gated):
    assistant = await start({} if gated else None, floorcast.VAD.load(enroll=user.enrolment))
    # A transcript interrupts whatever its length, so this STT makes nothing of the word.
    assistant.listener.ear.deaf = True
    states = []
    assistant.session.on("user_state_changed", lambda event: states.append(event.new_state))
    speech = await assistant.talk()
    await assistant.hear(user.say(0.3))
    await until(lambda: states == ["speaking", "listening"])
    await assert_undisturbed(assistant, speech)


@pytest.mark.parametrize("enrolled", [True, False])
async def test_echo_neither_interrupts_nor_is_enrolled(start, shared, user, narrator, enrolled):
    assistant = await start({"enroll": user.enrolment} if enrolled else {})
    speech = await assistant.talk()
    await hear_echo(assistant, through_a_room(shared, narrator.say(8)))
    await assert_undisturbed(assistant, speech)
    assert [event.source for event in assistant.enrolments] == ["given"] * enrolled
    assert intact(await assistant.hear(user.say(2)), user.say(2))
    await until(lambda: speech.interrupted)


async def test_a_greeting_that_began_before_the_gate_does_not_interrupt_itself(shared, narrator):
    assistant = await Assistant(floorcast.VAD.load(), narrator.say(30)).start()
    speech = assistant.session.say("Hello.")
    await asyncio.sleep(0)
    await floorcast.TurnGate(assistant.session).start()
    await hear_echo(assistant, through_a_room(shared, narrator.say(4)))
    await assert_undisturbed(assistant, speech)
    await assistant.close()


async def test_a_voice_learned_from_first_speech_keeps_a_bystander_out(start, user, bystander):
    assistant = await start({})
    assert intact(await assistant.hear(user.say(5)), user.say(5))
    await until(lambda: assistant.enrolments)
    assert assistant.enrolments[0].source == "voice"
    await finish_replying(assistant)
    speech, transcripts = await assistant.talk(), len(assistant.transcripts)
    assert seconds_of_sound(await assistant.hear(bystander.say(3))) < 0.2
    assert not speech.interrupted
    assert len(assistant.transcripts) == transcripts
    await assistant.hear(user.say(2, phrase=4))
    await until(lambda: speech.interrupted)


@pytest.mark.parametrize("first", ["silence", "music", "someone else"])
async def test_the_first_seconds_do_not_lock_the_user_out(start, shared, user, bystander, first):
    opening = {
        "silence": lambda: silence(6),
        "music": lambda: read_audio(shared / "data/noise/dev/music.ogg")[: 6 * 16000] * 0.5,
        "someone else": lambda: bystander.say(6),
    }[first]()
    assistant = await start({})
    await assistant.hear(opening, speed=6)
    if first != "silence":
        await finish_replying(assistant)
    before = len(assistant.enrolments)
    assert before == (first == "someone else")
    assert intact(await assistant.hear(user.say(8)), user.say(8))
    await until(lambda: len(assistant.enrolments) > before)
    await finish_replying(assistant)
    speech = await assistant.talk()
    assert seconds_of_sound(await assistant.hear(bystander.say(2, phrase=5))) < 0.2
    await assistant.hear(user.say(2, phrase=6))
    await until(lambda: speech.interrupted)


async def test_a_handover_keeps_the_enrolment_and_two_streams_cost_one_model_run(
    start, stage, monkeypatch, user, bystander
):
    process, scored = stage.process, []

    def counting(batch):
        if threading.current_thread().name == "floorcast-voice":
            scored.extend(map(len, batch.values()))
        return process(batch)

    monkeypatch.setattr(stage, "process", counting)
    # A non-streaming STT opens a second VAD stream on the same audio.
    assistant = await start({}, floorcast.VAD(stage), kind="batch")
    await assistant.hear(user.say(2))
    await finish_replying(assistant)
    assert assistant.enrolments == [], "2 s of speech is too little, unless it counts twice"
    await assistant.hear(user.say(3, phrase=2))
    await until(lambda: assistant.enrolments and len(assistant.user_turns) == 2)
    await finish_replying(assistant)

    entered = asyncio.Event()

    class Second(Agent):
        async def on_enter(self):
            entered.set()

    assistant.session.update_agent(Second(instructions=""))
    await entered.wait()
    speech = await assistant.talk()
    await assistant.hear(bystander.say(3))
    await until(lambda: sum(scored) >= assistant.microphone.samples_sent)
    assert not speech.interrupted
    await assistant.hear(user.say(2, phrase=5))
    await until(lambda: speech.interrupted and len(assistant.transcripts) == 3)
    await until(lambda: sum(scored) >= assistant.microphone.samples_sent)
    assert sum(scored) == assistant.microphone.samples_sent
    assert len(assistant.enrolments) == 1


async def test_an_enrolled_vad_alone_survives_a_handover(start, user, bystander):
    assistant = await start(None, floorcast.VAD.load(enroll=user.enrolment), kind="batch")
    second = Agent(instructions="")
    assistant.session.update_agent(second)
    await until(lambda: assistant.session.current_agent is second)
    speech = await assistant.talk()
    await assistant.hear(bystander.say(3))
    await assert_undisturbed(assistant, speech)
    await assistant.hear(user.say(2))
    await until(lambda: speech.interrupted and assistant.transcripts)
    assert len(assistant.listener.utterances) == 1


class Inverter(io.AudioInput):
    """A filter whose work can be seen in every sample."""

    async def __anext__(self):
        frame = await super().__anext__()
        return frame_of(-pcm_of(frame), frame.sample_rate)


@pytest.mark.parametrize("gate_first", [True, False])
async def test_another_input_filter_works_with_the_gate(start, user, bystander, gate_first):
    assistant = await start({"enroll": user.enrolment} if gate_first else None)
    inputs = assistant.session.input
    inputs.audio = Inverter(label="inverter", source=inputs.audio)
    if not gate_first:
        assistant.gate = floorcast.TurnGate(assistant.session, enroll=user.enrolment)
        await assistant.gate.start()
    assert seconds_of_sound(await assistant.hear(bystander.say(2))) < 0.2
    assert intact(-await assistant.hear(user.say(2)), user.say(2))
    await assistant.gate.aclose()
    assert intact(-await assistant.hear(bystander.say(1)), bystander.say(1))


@pytest.mark.parametrize("fault", ["raises", "stalls"])
async def test_when_the_model_fails_audio_passes_and_it_restarts(
    start, stage, monkeypatch, caplog, user, bystander, fault
):
    assistant = await start({"enroll": user.enrolment}, floorcast.VAD(stage))
    stuck = threading.Event()

    def broken(_):
        if fault == "stalls":
            stuck.wait(60)
        raise RuntimeError("out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(stage, "process", broken)
        assert intact(await assistant.hear(user.say(2)), user.say(2))
        await until(lambda: assistant.user_turns)
    assert [type(e) for e in assistant.errors] == [
        TimeoutError if fault == "stalls" else RuntimeError
    ]
    assert "a model failed" in caplog.text
    for _ in range(10):
        if seconds_of_sound(await assistant.hear(bystander.say(2))) < 0.2:
            break
    else:
        pytest.fail("the gate never worked again")
    stuck.set()
    assert assistant.gate.stats.model_errors == 1
