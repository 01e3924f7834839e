"""A real AgentSession between a scripted microphone and a loudspeaker that keeps a record."""

import asyncio
import time

import numpy as np
from livekit import rtc
from livekit.agents import Agent, AgentSession, utils
from livekit.agents.voice import io

from floorcast.units import SAMPLE_RATE
from tests.support.fake_services import FakeLLM, FakeRealtime, FakeSTT, FakeTTS, to_pcm
from tests.support.rooms import until

FRAME_SECONDS = 0.05


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


def frames_of(samples, rate=SAMPLE_RATE, seconds=FRAME_SECONDS, channels=1):
    """16 kHz samples as frames at `rate`."""
    pcm = to_pcm(samples)
    if rate != SAMPLE_RATE:
        resampler = rtc.AudioResampler(SAMPLE_RATE, rate)
        whole = resampler.push(rtc.AudioFrame(pcm.tobytes(), SAMPLE_RATE, 1, len(pcm)))
        pcm = np.concatenate([np.frombuffer(f.data, np.int16) for f in whole + resampler.flush()])
    step = round(rate * seconds)
    pieces = (pcm[start : start + step] for start in range(0, len(pcm), step))
    return [rtc.AudioFrame(p.repeat(channels).tobytes(), rate, channels, len(p)) for p in pieces]


class Microphone(io.AudioInput):
    """Gives only what is played, so a sample's position in the stream is known."""

    def __init__(self, rate=SAMPLE_RATE):
        super().__init__(label="microphone")
        self.rate = rate
        self.samples_sent = 0
        self.sent_at = []
        self._frames = utils.aio.Chan()

    async def __anext__(self):
        return await self._frames.__anext__()

    def send(self, frame):
        self.samples_sent += frame.samples_per_channel
        self.sent_at.append(time.monotonic())
        self._frames.send_nowait(frame)

    async def play(self, samples, speed=1.0):
        """Each frame comes when its last sample is due. Returns the slice of the stream played."""
        first, frames = self.samples_sent, frames_of(samples, self.rate)
        due = time.monotonic()
        for frame in frames:
            due += frame.duration / speed
            await asyncio.sleep(due - time.monotonic())
            self.send(frame)
        return slice(first, self.samples_sent)

    def end(self):
        self._frames.close()


class Loudspeaker(io.AudioOutput):
    def __init__(self):
        super().__init__(label="loudspeaker", capabilities=io.AudioOutputCapabilities(pause=True))
        self.stops = []
        """When playing was paused or cut, on the monotonic clock."""
        self.on_stop = lambda: None
        self._captured = self._played = 0.0
        self._paused = self._flushed = False
        self._playing = None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self._captured += frame.duration
        if self._playing is None:
            self._playing = asyncio.create_task(self._play())
            self.on_playback_started(created_at=time.time())

    def flush(self):
        super().flush()
        self._flushed = self._playing is not None

    def clear_buffer(self):
        if self._playing:
            self._stop()
            self._playing.cancel()
            self._finish(interrupted=True)

    def pause(self):
        if self._playing and not self._paused:
            self._stop()
        self._paused = True

    def resume(self):
        self._paused = False

    def _stop(self):
        self.stops.append(time.monotonic())
        self.on_stop()

    async def _play(self):
        while not self._flushed or self._played < self._captured:
            await asyncio.sleep(0.1)
            self._played += 0 if self._paused else 0.1
        self._finish(interrupted=False)

    def _finish(self, interrupted):
        position = min(self._played, self._captured)
        self._captured = self._played = 0.0
        self._flushed, self._playing = False, None
        self.on_playback_finished(playback_position=position, interrupted=interrupted)


class Assistant:
    """`kind` is "streaming" or "batch" for the STT, or "realtime"."""

    def __init__(self, vad, voice, kind="streaming", rate=SAMPLE_RATE):
        self.microphone, self.loudspeaker = Microphone(rate), Loudspeaker()
        self.transcripts = []
        self.kind = kind
        turns = {"interruption": {"mode": "vad"}}
        if kind == "realtime":
            self.listener = FakeRealtime(voice)
            services = {"llm": self.listener}
        else:
            self.listener = FakeSTT(streaming=kind == "streaming")
            services = {"stt": self.listener, "llm": FakeLLM(), "tts": FakeTTS(voice)}
            turns["turn_detection"] = "vad"
        self.session = AgentSession(
            vad=vad,
            turn_handling=turns,
            aec_warmup_duration=0,
            user_away_timeout=None,
            session_close_transcript_timeout=0.01,
            **services,
        )
        self.session.on("user_input_transcribed", lambda e: self.transcripts.append(e.transcript))

    async def start(self, agent=None, **room):
        if not room:
            self.session.input.audio = self.microphone
        self.session.output.audio = self.loudspeaker
        await self.session.start(agent or Agent(instructions=""), record=False, **room)
        return self

    async def talk(self):
        """Begins a long speech, and returns its handle once it is playing."""
        speaking = asyncio.Event()
        self.session.on(
            "agent_state_changed", lambda e: e.new_state == "speaking" and speaking.set()
        )
        realtime = self.kind == "realtime"
        speech = self.session.generate_reply() if realtime else self.session.say("A long story.")
        await asyncio.wait_for(speaking.wait(), 30)
        return speech

    async def hear(self, samples, speed=4.0, then=1.2):
        """Plays speech and `then` seconds of silence, and returns what became of the speech."""
        part = await self.microphone.play(samples, speed)
        await self.microphone.play(silence(then), speed)
        if self.kind == "batch":
            return None
        await until(lambda: len(self.heard) >= self.microphone.samples_sent)
        return self.heard[part]

    async def close(self):
        await self.session.aclose()

    @property
    def heard(self):
        """Every sample that reached the STT or the realtime model."""
        return self.listener.ear.samples

    @property
    def user_turns(self):
        return [item for item in self.session.history.items if getattr(item, "role", 0) == "user"]


def seconds_of_sound(samples):
    hops = samples[: len(samples) // 160 * 160].reshape(-1, 160)
    return hops.any(axis=1).sum() / 100


def intact(heard, said):
    return np.array_equal(to_pcm(said), np.round(heard * 32768))
