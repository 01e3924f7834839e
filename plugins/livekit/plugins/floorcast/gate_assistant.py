"""When the assistant can be heard, and what its voice is like."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from livekit import rtc
from livekit.agents import AgentSession
from livekit.agents.voice.io import AudioOutput

from floorcast.errors import FloorcastError
from floorcast.media.resampler import Resampler
from floorcast.units import SAMPLE_RATE, Samples
from floorcast.voice.stage import Profile, VoiceStage

from .audio_frames import pcm_of

# The way to the loudspeaker, round the room and back.
_ECHO_SECONDS = 0.6
# Longer, because synthesised speech begins with some silence.
_FIRST_ECHO_SECONDS = 1.0
# The first gives a profile soon, the last a good one.
_LESSON_SECONDS = (1.5, 2.5, 5.0)


class EchoPath:
    """A microphone that hears the loudspeaker has speech as soon as the assistant does."""

    def __init__(self) -> None:
        self._audible_for = 0.0
        self._suspected = False

    def hear(self, seconds: float, assistant_audible: bool, speech: bool) -> bool:
        """Takes a frame, and says whether this speech of the assistant's may be coming back."""
        self._audible_for = self._audible_for + seconds if assistant_audible else 0.0
        prompt = speech and self._audible_for <= _FIRST_ECHO_SECONDS
        self._suspected = assistant_audible and (self._suspected or prompt)
        return self._suspected


class Assistant:
    """Until the user's voice is known, knowing the assistant's is what keeps its echo out."""

    def __init__(
        self,
        session: AgentSession[Any],
        stage: VoiceStage,
        on_error: Callable[[Exception], None],
    ) -> None:
        self.profile: Profile | None = None
        self._session = session
        self._stage = stage
        self._on_error = on_error
        self._last_spoke = -math.inf
        self._output: AudioOutput | None = None
        self._untap: Callable[[], None] = lambda: None
        self._agent: object = None
        self._resampler = Resampler()
        self._heard: list[Samples] = []
        self._lessons: list[float] = []
        self._learning: asyncio.Task[None] | None = None
        self._follow_output()

    def audible(self) -> bool:
        """Whether a microphone may be hearing the assistant now. Ask with every frame."""
        self._follow_output()
        if self._session.agent_state == "speaking":
            self._last_spoke = time.monotonic()
        return time.monotonic() - self._last_spoke < _ECHO_SECONDS

    def close(self) -> None:
        self._untap()
        if self._learning:
            self._learning.cancel()

    def _follow_output(self) -> None:
        output = self._session.output.audio
        if output is self._output or output is None:
            return
        self._untap()
        self._output, capture = output, output.capture_frame

        async def listen_and_capture(frame: rtc.AudioFrame) -> None:
            self._listen(frame)
            await capture(frame)

        # A greeting that began before the gate keeps the output it began with, so a new link in
        # the chain of outputs would miss the very speech that matters.
        vars(output)["capture_frame"] = listen_and_capture
        self._untap = lambda: vars(output).update(capture_frame=capture)

    def _listen(self, frame: rtc.AudioFrame) -> None:
        if (agent := self._session.current_agent) is not self._agent:
            self._agent, self._heard, self._lessons = agent, [], list(_LESSON_SECONDS)
        if not self._lessons:
            return
        self._heard.append(self._resampler.convert(pcm_of(frame), frame.sample_rate))
        if sum(map(len, self._heard)) >= self._lessons[0] * SAMPLE_RATE:
            del self._lessons[0]
            samples = np.concatenate(self._heard)
            self._learning = asyncio.create_task(self._learn(samples, self._learning))

    async def _learn(self, samples: Samples, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await earlier
        try:
            # A jingle is no voice to learn.
            with contextlib.suppress(FloorcastError):
                self.profile = await asyncio.to_thread(self._stage.enroll, samples)
        except Exception as error:
            self._on_error(error)
