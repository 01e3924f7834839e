"""floorcast.VAD as a LiveKit VAD, and on streams that misbehave."""

import asyncio
import gc
import time
import tracemalloc

import numpy as np
import pytest
from livekit.agents.vad import VADEventType
from livekit.plugins import floorcast
from livekit.plugins.floorcast.vad_segments import Segmenter, VADOptions

from floorcast.errors import FloorcastError
from floorcast.scores import VoiceScores
from tests.support.assistant import frames_of, intact, silence
from tests.support.fake_services import mono
from tests.support.rooms import until

START, DONE, END = (
    VADEventType.START_OF_SPEECH,
    VADEventType.INFERENCE_DONE,
    VADEventType.END_OF_SPEECH,
)


class Listener:
    def __init__(self, vad):
        self.stream, self.events = vad.stream(), []
        self._reading = asyncio.create_task(self._read())

    async def _read(self):
        async for event in self.stream:
            self.events.append(event)

    def push(self, frames):
        for frame in frames:
            self.stream.push_frame(frame)
        return self

    async def finish(self):
        self.stream.end_input()
        await self._reading
        await self.stream.aclose()
        return self

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def segments(self):
        ends = [(e.timestamp - e.silence_duration, e.speech_duration) for e in self.of(END)]
        return np.array([(end - length, end) for end, length in ends])


def listen(vad, frames):
    return Listener(vad).push(frames).finish()


@pytest.fixture
def utterance(user):
    return np.concatenate([silence(1), user.say(2), silence(1)])


async def test_events_carry_true_edges_and_the_padded_utterance(user, utterance):
    heard = await listen(floorcast.VAD.load(enroll=user.enrolment), frames_of(utterance))
    (started,), (ended,) = heard.of(START), heard.of(END)
    assert heard.segments[0] == pytest.approx((1, 3), abs=0.2)
    assert started.timestamp - started.speech_duration == pytest.approx(heard.segments[0, 0])
    assert (started.speaking, ended.speaking, ended.reason) == (True, False, "silence")
    first = round((heard.segments[0, 0] - 0.5) * 16000)
    for event in (started, ended):
        assert intact(mono(event.frames[0]), utterance[first : event.samples_index])
    progress = heard.of(DONE)
    assert intact(np.concatenate([mono(f) for e in progress for f in e.frames]), utterance)
    assert max(e.speech_duration for e in progress) == pytest.approx(ended.speech_duration)
    assert any(e.speaking and e.raw_accumulated_silence >= 0.2 for e in progress)
    assert not any(e.raw_accumulated_speech and e.raw_accumulated_silence for e in progress)


async def test_the_target_can_be_set_changed_and_cleared_while_running(user, bystander):
    vad = floorcast.VAD.load()
    heard, clock = Listener(vad), 0

    async def is_heard(voice):
        nonlocal clock
        before, clock = len(heard.events), clock + 4
        heard.push(frames_of(np.concatenate([voice.say(2), silence(2)])))
        await until(lambda: heard.events and heard.events[-1].timestamp > clock - 0.01)
        return any(e.type == START or e.raw_accumulated_speech for e in heard.events[before:])

    for target in (None, user, bystander, None):
        await vad.enroll(target and target.enrolment)
        for voice in (user, bystander):
            assert await is_heard(voice) == (target in (None, voice))
    await heard.finish()


@pytest.mark.parametrize("phrase", range(4))
async def test_one_short_word_of_the_enrolled_voice_is_heard_whole(user, phrase):
    word = np.concatenate([silence(0.5), user.say(0.25, phrase), silence(1)])
    (ended,) = (await listen(floorcast.VAD.load(enroll=user.enrolment), frames_of(word))).of(END)
    assert ended.speech_duration < 0.5
    assert np.square(mono(ended.frames[0])).sum() == pytest.approx(word @ word, rel=0.01)


async def test_update_options_reaches_open_streams(user):
    vad = floorcast.VAD.load()
    heard = Listener(vad)
    vad.update_options(min_silence_duration=1.5)
    speech = np.concatenate([user.say(1), silence(1), user.say(1), silence(2)])
    await heard.push(frames_of(speech)).finish()
    assert [e.silence_duration for e in heard.of(END)] == [pytest.approx(1.5)]
    with pytest.raises(FloorcastError, match="max_buffered_speech"):
        vad.update_options(min_silence_duration=1, max_buffered_speech=0)
    assert vad.min_silence_duration == 1.5


async def test_metrics_come_once_a_second(utterance):
    vad, metrics = floorcast.VAD.load(), []
    vad.on("metrics_collected", lambda m: metrics.append(m))
    await listen(vad, frames_of(utterance))
    assert len(metrics) == 4
    assert metrics[0].metadata.model_provider == "Floorcast"
    assert metrics[0].inference_duration_total > 0


def test_enrolment_takes_a_file_or_a_frame_and_refuses_silence(shared, user):
    assert floorcast.VAD.load(enroll=shared / "data/pvad-scenes/scene00.enrol.ogg").profile
    (frame,) = frames_of(user.enrolment, 48000, seconds=60, channels=2)
    voices = [floorcast.VAD.load(enroll=v).profile.embedding for v in (frame, user.enrolment)]
    assert voices[0] @ voices[1] > 0.95
    for bad in (silence(5), "no-such-file.wav"):
        with pytest.raises(FloorcastError):
            floorcast.VAD.load(enroll=bad)


@pytest.mark.parametrize(
    ("how", "reason"),
    [("flush", "flushed"), ("end_input", "closed"), ("aclose", "closed"), (None, "stalled")],
)
async def test_a_word_cut_short_gets_exactly_one_end(user, how, reason):
    heard = Listener(floorcast.VAD.load()).push(frames_of(user.say(1)))
    await until(lambda: heard.events and heard.events[-1].timestamp > 0.99)
    if how and (closing := getattr(heard.stream, how)()):
        await closing
    await until(lambda: heard.of(END))
    if how in ("flush", None):
        await heard.push(frames_of(silence(1))).finish()
    await heard.stream.aclose()
    assert [e.reason for e in heard.of(END)] == [reason]
    assert heard.of(END)[0].frames[0].duration == pytest.approx(1, abs=0.02)


async def test_a_flush_is_a_hard_boundary(user):
    frames = frames_of(user.say(2))
    heard = Listener(floorcast.VAD.load()).push(frames[:20])
    heard.stream.flush()
    await heard.push(frames[20:]).finish()
    assert [e.frames[0].duration for e in heard.of(END)] == pytest.approx([1, 1], abs=0.02)


async def test_format_and_chunking_do_not_change_the_events(user, utterance):
    vad = floorcast.VAD.load(enroll=user.enrolment)
    half = len(utterance) // 2
    clean, *others = await asyncio.gather(
        listen(vad, frames_of(utterance)),
        listen(vad, frames_of(utterance, seconds=0.007)),
        listen(vad, frames_of(utterance, 44100, channels=2)),
        listen(vad, frames_of(utterance[:half], 48000) + frames_of(utterance[half:], 24000)),
    )
    for other in others:
        assert other.segments == pytest.approx(clean.segments, abs=0.05)
        (frame,) = other.of(END)[0].frames
        assert frame.num_channels == 1
        assert frame.duration == pytest.approx(clean.of(END)[0].frames[0].duration, abs=0.1)


async def test_one_frame_of_a_minute_costs_no_more_than_its_pieces(utterance):
    vad, minute, results = floorcast.VAD.load(), np.tile(utterance, 15), []
    for seconds in (0.05, 60):
        frames, cpu = frames_of(minute, seconds=seconds), time.process_time()
        results.append(((await listen(vad, frames)).segments, time.process_time() - cpu))
    (pieces, pieces_cpu), (whole, whole_cpu) = results
    assert len(whole) == 15 and whole == pytest.approx(pieces, abs=0.011)
    assert whole_cpu < 3 * pieces_cpu


async def test_speech_past_the_buffer_keeps_its_start_and_warns_once(utterance, caplog):
    heard = await listen(floorcast.VAD.load(max_buffered_speech=1), frames_of(utterance))
    (ended,) = heard.of(END)
    first = round((heard.segments[0, 0] - 0.5) * 16000)
    assert intact(mono(ended.frames[0]), utterance[first : first + 24000])
    assert ended.speech_duration > 1.7
    assert caplog.text.count("max_buffered_speech") == 1


async def test_streams_that_share_the_model_give_what_they_give_alone(user, bystander):
    vads = [floorcast.VAD.load(enroll=e) for e in (user.enrolment, bystander.enrolment, None)]
    frames = [frames_of(voice.say(3)) for voice in (user, user, bystander)]
    together = await asyncio.gather(*map(listen, vads, frames))
    for shared_run, vad, own in zip(together, vads, frames, strict=True):
        alone = [e.probability for e in (await listen(vad, own)).of(DONE)]
        assert [e.probability for e in shared_run.of(DONE)] == pytest.approx(alone, abs=1e-3)


async def test_when_the_model_raises_the_vad_goes_by_loudness(stage, monkeypatch, utterance):
    vad, errors = floorcast.VAD(stage), []
    vad.on("error", lambda error: errors.append(error))
    monkeypatch.setattr(stage, "process", lambda _: 1 / 0)
    heard = await listen(vad, frames_of(utterance))
    assert heard.segments[0] == pytest.approx((1, 3), abs=0.2)
    assert [type(error) for error in errors] == [ZeroDivisionError]


@pytest.mark.parametrize("period", [[0.0] * 60, [1.0] * 60, [1.0] * 40 + [0.0] * 20])
def test_memory_is_flat_over_a_long_stream(period):
    segmenter, sizes = Segmenter(VADOptions(max_buffered_speech=5)), []
    scores = [VoiceScores(*np.full((3, 5), p, np.float32)) for p in period]
    tracemalloc.start()
    for _ in range(2):
        for _ in range(30):
            for frame, frame_scores in zip(frames_of(silence(3)), scores, strict=True):
                segmenter.push(frame, frame_scores, 0.0, 0.0)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 20_000
