"""A personal VAD for LiveKit Agents."""

import asyncio
import logging
import time
from dataclasses import replace
from typing import Any, Self

import numpy as np
from livekit import rtc
from livekit.agents import vad
from livekit.agents.types import NOT_GIVEN, NotGivenOr
from livekit.agents.utils import is_given, log_exceptions

from floorcast.floor.gate import GateOptions
from floorcast.models import ModelOptions, load_voice
from floorcast.scores import VoiceScores
from floorcast.voice.stage import Profile, VoiceStage

from .enrolment import Enrolment, load_profile
from .frame_scorer import FrameScorer, ScoredFrame
from .gap_watch import GapWatch
from .gate_lane import GateNote
from .held_frames import HeldFrames
from .vad_segments import UPDATE_INTERVAL, Segmenter, VADEndReason, VADOptions

logger = logging.getLogger("floorcast")

# Speech ends when no frame has come for this long.
_FRAME_GAP = 0.5


class VAD(vad.VAD):
    """Hears one enrolled voice or, with no enrolment, anybody.

    Emits `metrics_collected`, and `error` with the exception when the model fails. Until the model
    is back, anything loud counts as speech.
    """

    @classmethod
    def load(
        cls,
        *,
        enroll: Enrolment | None = None,
        min_speech_duration: float = VADOptions.min_speech_duration,
        min_silence_duration: float = VADOptions.min_silence_duration,
        prefix_padding_duration: float = VADOptions.prefix_padding_duration,
        max_buffered_speech: float = VADOptions.max_buffered_speech,
        activation_threshold: float = VADOptions.activation_threshold,
        deactivation_threshold: float | None = None,
        matching: GateOptions | None = None,
        models: ModelOptions | None = None,
    ) -> Self:
        """Loads and warms the model. It blocks, so call it in prewarm. Durations are seconds.

        The thresholds are on speech. Whose speech it is, `matching` decides, as in a TurnGate.
        """
        options = VADOptions(
            min_speech_duration=min_speech_duration,
            min_silence_duration=min_silence_duration,
            prefix_padding_duration=prefix_padding_duration,
            max_buffered_speech=max_buffered_speech,
            activation_threshold=activation_threshold,
            deactivation_threshold=deactivation_threshold,
            matching=matching or GateOptions(),
        )
        stage = load_voice(models or ModelOptions())
        return cls(stage, options, load_profile(stage, enroll))

    def __init__(
        self, stage: VoiceStage, options: VADOptions | None = None, profile: Profile | None = None
    ) -> None:
        super().__init__(capabilities=vad.VADCapabilities(update_interval=UPDATE_INTERVAL))
        self.stage = stage
        self.options = options or VADOptions()
        self.profile = profile
        """It belongs to the VAD, not to a stream, so it survives a handover to another agent."""

    @property
    def model(self) -> str:
        return self.stage.model.name

    @property
    def provider(self) -> str:
        return "Floorcast"

    @property
    def min_silence_duration(self) -> float:
        """LiveKit's audio turn detector checks this."""
        return self.options.min_silence_duration

    def stream(self) -> "VADStream":
        return VADStream(self)

    async def enroll(self, voice: Enrolment | None) -> None:
        """Sets the voice that every stream listens for, or with None hears anybody again."""
        self.profile = await asyncio.to_thread(load_profile, self.stage, voice)

    def update_options(
        self,
        *,
        min_speech_duration: NotGivenOr[float] = NOT_GIVEN,
        min_silence_duration: NotGivenOr[float] = NOT_GIVEN,
        prefix_padding_duration: NotGivenOr[float] = NOT_GIVEN,
        max_buffered_speech: NotGivenOr[float] = NOT_GIVEN,
        activation_threshold: NotGivenOr[float] = NOT_GIVEN,
        deactivation_threshold: NotGivenOr[float] = NOT_GIVEN,
    ) -> None:
        """Open streams follow from their next frame."""
        changes = {
            "min_speech_duration": min_speech_duration,
            "min_silence_duration": min_silence_duration,
            "prefix_padding_duration": prefix_padding_duration,
            "max_buffered_speech": max_buffered_speech,
            "activation_threshold": activation_threshold,
            "deactivation_threshold": deactivation_threshold,
        }
        given: dict[str, Any] = {name: value for name, value in changes.items() if is_given(value)}
        self.options = replace(self.options, **given)


class VADStream(vad.VADStream):
    def __init__(self, owner: VAD) -> None:
        self._owner = owner
        self._segmenter = Segmenter(owner.options)
        self._gate_note: GateNote | None = None
        self._gaps = GapWatch(_FRAME_GAP, self._more_coming, self._on_gap)
        self._scorer = FrameScorer(owner.stage, self._on_scored, self._on_error)
        self._held = HeldFrames(
            owner.options.matching, lambda: self._scorer.busy, self._on_verdicts
        )
        super().__init__(owner)

    @log_exceptions(logger=logger)
    async def _main_task(self) -> None:
        try:
            async for item in self._input_ch:
                if isinstance(item, rtc.AudioFrame):
                    await self._hear(item)
                else:
                    await self._catch_up()
                    ended = self._input_ch.closed and self._input_ch.empty()
                    self._end_speech("closed" if ended else "flushed")
        finally:
            self._scorer.close()
            self._held.release()
            self._held.close()
            self._gaps.close()
            self._end_speech("closed")

    async def _hear(self, frame: rtc.AudioFrame) -> None:
        note = self._gate_note = GateNote.of(frame)
        if note is None or (self._owner.profile and not note.by_given_voice):
            await self._scorer.push(frame, self._owner.profile)
        else:
            await self._catch_up()
            self._segment(frame, note.scores, note)

    def _on_scored(self, scored: ScoredFrame) -> None:
        self._held.push(scored, scored.scores, known_voice=scored.profile is not None)

    def _on_verdicts(self, scored: ScoredFrame, verdicts: list[bool]) -> None:
        scores = scored.scores
        if not all(verdicts):
            scores = replace(scores, speech=scores.speech * np.array(verdicts))
        self._segment(scored.frame, scores, scored)

    async def _catch_up(self) -> None:
        await self._scorer.drain()
        self._held.release()

    def _segment(
        self, frame: rtc.AudioFrame, scores: VoiceScores, about: ScoredFrame | GateNote
    ) -> None:
        self._gaps.frame_came()
        self._segmenter.set_options(self._owner.options)
        delay = time.monotonic() - about.arrived
        for event in self._segmenter.push(frame, scores, delay, about.latency):
            self._event_ch.send_nowait(event)

    def _more_coming(self) -> bool:
        return self._held.more_coming() or (
            self._gate_note is not None and self._gate_note.more_held()
        )

    def _on_gap(self) -> None:
        if self._segmenter.speaking:
            self._end_speech("stalled", self._gaps.idle)

    def _end_speech(self, reason: VADEndReason, idle: float = 0.0) -> None:
        for event in self._segmenter.close(reason, idle):
            self._event_ch.send_nowait(event)

    def _on_error(self, error: Exception) -> None:
        logger.error("the voice model failed; the VAD goes by loudness for now", exc_info=error)
        self._owner.emit("error", error)  # type: ignore[arg-type]
