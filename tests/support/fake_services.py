"""Stand-ins for the cloud services of a voice assistant. They hear any sound as words."""

import asyncio
import time

import numpy as np
from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, llm, stt, tts, utils

from floorcast.units import SAMPLE_RATE

REPLY = "This is the reply."

_AUDIBLE = 10 ** (-45 / 20)


def mono(frame):
    return np.frombuffer(frame.data, np.int16)[:: frame.num_channels] / np.float32(32768)


def to_pcm(samples):
    return np.round(np.clip(samples, -1, 1) * 32767).astype(np.int16)


class Ear:
    """Takes 0.15 s of sound for words, and 0.3 s of quiet for their end."""

    def __init__(self, on_start, on_end):
        self.frames = []
        self.heard_at = []
        self.deaf = False
        self._on_start, self._on_end = on_start, on_end
        self._sound = self._quiet = 0.0
        self._started = False

    def hear(self, frame):
        self.frames.append(frame)
        self.heard_at.append(time.monotonic())
        samples, hop = mono(frame), frame.sample_rate // 100
        hops = samples[: len(samples) // hop * hop].reshape(-1, hop)
        for loud in np.sqrt(np.square(hops).mean(axis=1)) > _AUDIBLE:
            self._sound += 0.01 * (loud and not self.deaf)
            self._quiet = 0.0 if loud else self._quiet + 0.01
            if self._sound >= 0.15 and not self._started:
                self._started = True
                self._on_start()
            if self._quiet >= 0.3 and self._sound:
                if self._started:
                    self._on_end(self._sound)
                self._sound, self._started = 0.0, False

    @property
    def samples(self):
        return np.concatenate([np.empty(0, np.float32), *map(mono, self.frames)])


def _transcript(seconds):
    words = stt.SpeechData(language="en", text=f"words for {seconds:.2f} seconds", confidence=1)
    return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[words])


class FakeSTT(stt.STT):
    def __init__(self, streaming=True):
        super().__init__(capabilities=stt.STTCapabilities(streaming, interim_results=False))
        self.utterances = []
        """The buffers given to the non-streaming form."""
        self.ear = Ear(lambda: None, lambda seconds: self._send(_transcript(seconds)))
        self._send = None

    async def _recognize_impl(self, buffer, **_):
        self.utterances.append(utils.merge_frames(buffer))
        return _transcript(self.utterances[-1].duration)

    def stream(self, **_):
        return _STTStream(stt=self, conn_options=DEFAULT_API_CONNECT_OPTIONS)


class _STTStream(stt.RecognizeStream):
    async def _run(self):
        async for frame in self._input_ch:
            if isinstance(frame, rtc.AudioFrame):
                self._stt._send = self._event_ch.send_nowait
                self._stt.ear.hear(frame)


class FakeLLM(llm.LLM):
    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        return _LLMStream(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)


class _LLMStream(llm.LLMStream):
    async def _run(self):
        delta = llm.ChoiceDelta(role="assistant", content=REPLY)
        self._event_ch.send_nowait(llm.ChatChunk(id=utils.shortuuid(), delta=delta))


class FakeTTS(tts.TTS):
    """Says `voice`, whatever the text; for the LLM's reply, only its first second."""

    def __init__(self, voice):
        super().__init__(
            capabilities=tts.TTSCapabilities(streaming=False),
            sample_rate=SAMPLE_RATE,
            num_channels=1,
        )
        self.voice = voice

    def synthesize(self, text, *, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        return _Synthesis(tts=self, input_text=text, conn_options=conn_options)


class _Synthesis(tts.ChunkedStream):
    async def _run(self, emitter):
        emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=SAMPLE_RATE,
            num_channels=1,
            mime_type="audio/pcm",
        )
        voice = self._tts.voice
        await asyncio.sleep(0.1)
        emitter.push(to_pcm(voice[:SAMPLE_RATE] if REPLY in self.input_text else voice).tobytes())
        emitter.flush()


class FakeRealtime(llm.RealtimeModel):
    """A speech-to-speech model that takes turns by its own ear."""

    def __init__(self, voice):
        super().__init__(
            capabilities=llm.RealtimeCapabilities(
                message_truncation=False,
                turn_detection=True,
                user_transcription=True,
                auto_tool_reply_generation=False,
                audio_output=True,
                manual_function_calls=False,
            )
        )
        self.voice = voice
        self.ear = None

    def session(self, **_):
        return _RealtimeSession(self)

    async def aclose(self):
        pass


class _RealtimeSession(llm.RealtimeSession):
    chat_ctx = llm.ChatContext.empty()
    tools = llm.ToolContext.empty()

    def __init__(self, model):
        super().__init__(model)
        self._voice = model.voice
        self._ear = model.ear = Ear(self._on_start, self._on_end)

    def push_audio(self, frame):
        self._ear.hear(frame)

    def generate_reply(self, **_):
        return _done(_generation(self._voice, user_initiated=True))

    def _on_start(self):
        self.emit("input_speech_started", llm.InputSpeechStartedEvent())

    def _on_end(self, seconds):
        self.emit("input_speech_stopped", llm.InputSpeechStoppedEvent(True))
        words = llm.InputTranscriptionCompleted(utils.shortuuid(), f"{seconds:.2f} s", True)
        self.emit("input_audio_transcription_completed", words)
        self.emit("generation_created", _generation(self._voice[:SAMPLE_RATE], False))

    def _ignore(self, *_, **__):
        pass

    async def _ignore_async(self, *_, **__):
        pass

    push_video = commit_audio = clear_audio = interrupt = truncate = update_options = _ignore
    update_instructions = update_chat_ctx = update_tools = aclose = _ignore_async


def _generation(voice, user_initiated):
    frames = [
        rtc.AudioFrame(piece.tobytes(), SAMPLE_RATE, 1, len(piece))
        for piece in np.array_split(to_pcm(voice), 10 * len(voice) // SAMPLE_RATE)
    ]
    message = llm.MessageGeneration(
        utils.shortuuid(), _each([REPLY]), _each(frames), _done(["audio", "text"])
    )
    return llm.GenerationCreatedEvent(_each([message]), _each([]), user_initiated)


def _done(result):
    future = asyncio.get_running_loop().create_future()
    future.set_result(result)
    return future


async def _each(items):
    for item in items:
        yield item
