"""One microphone's way through the turn gate."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from livekit import rtc

from floorcast.floor.gate import GateOptions
from floorcast.floor.hysteresis import Hysteresis, Onset, SpeechOptions
from floorcast.models import ModelOptions
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.auto_enrol import AutoEnrolment, LearnedFrom, Lesson, learn_voice
from floorcast.voice.stage import Profile, VoiceStage

from .audio_frames import frame_of, pcm_of
from .frame_scorer import FrameScorer, ScoredFrame
from .gate_assistant import Assistant, EchoPath
from .gate_camera import Camera
from .held_frames import HeldFrames
from .metrics import GATE_DECISIONS

_NOTE_KEY = "floorcast.gate"


@dataclass(frozen=True, slots=True)
class GateNote:
    """Travels with each gated frame, so that the VAD need not run the model again."""

    samples: Samples
    scores: VoiceScores
    """Rejected hops count as silence."""
    arrived: float
    """When the gate got the frame, on the monotonic clock."""
    latency: float
    """The model's part of the time since then."""
    by_given_voice: bool
    more_held: Callable[[], bool]

    @staticmethod
    def of(frame: rtc.AudioFrame) -> "GateNote | None":
        return frame.userdata.get(_NOTE_KEY)


@dataclass(slots=True)
class GateStats:
    """Durations are seconds, summed over every microphone."""

    passed: float = 0.0
    zeroed: float = 0.0
    overlap_dropped: float = 0.0
    """With several people: speech that began and ended while another had the floor."""
    longest_hold: float = 0.0
    model_errors: int = 0


@dataclass(frozen=True, kw_only=True)
class LaneSetup:
    """What the lanes of one gate share."""

    stage: VoiceStage
    models: ModelOptions
    options: GateOptions
    assistant: Assistant
    auto_enroll: bool
    camera: bool
    stats: GateStats
    given: Callable[[str | None], Profile | None]
    on_enrolled: Callable[[str | None, LearnedFrom], None]
    on_error: Callable[[Exception], None]


class Lane:
    """Every frame pushed comes out once, in order, with rejected samples zeroed."""

    def __init__(
        self,
        setup: LaneSetup,
        participant: str | None,
        on_frame: Callable[[rtc.AudioFrame], None],
    ) -> None:
        self.participant = participant
        self.camera = Camera(setup.models, setup.on_error)
        self._setup = setup
        self._on_frame = on_frame
        self._scorer = FrameScorer(setup.stage, self._on_scored, setup.on_error)
        self._held = HeldFrames(setup.options, lambda: self._scorer.busy, self._apply)
        self._echo = EchoPath()
        self._auto = AutoEnrolment()
        self._learning: asyncio.Task[None] | None = None
        self._last_verdict = True
        self._turns = {name: Hysteresis(SpeechOptions()) for name in ("passed", "rejected")}
        self._time = 0.0

    async def push(self, frame: rtc.AudioFrame) -> None:
        setup = self._setup
        profile = setup.given(self.participant) or self._auto.profile or setup.assistant.profile
        await self._scorer.push(frame, profile)

    def release(self) -> None:
        """Decides the held audio now."""
        self._held.release()

    async def aclose(self) -> None:
        """Hands on every frame first."""
        try:
            await self._scorer.drain()
            self.release()
        finally:
            self.close()

    def close(self) -> None:
        self._scorer.close()
        self.camera.close()
        self._held.close()
        if self._learning:
            self._learning.cancel()

    def _on_scored(self, scored: ScoredFrame) -> None:
        scores, profile, assistant = scored.scores, scored.profile, self._setup.assistant
        given = self._setup.given(self.participant)
        audible = assistant.audible()
        speech = max(scores.speech.tolist(), default=0) > 0.5
        face = self.camera.hear(scored.samples, speech)
        echoing, wary = self._echo.hear(scored.frame.duration, audible, speech), False
        if scored.guessed:
            known, face = False, None
        elif profile is None or profile is given:
            known = profile is not None
        elif profile is self._auto.profile:
            known = audible or self._auto.trusted
        else:
            # The scores are of the assistant's voice, so the user is whoever else speaks.
            known = audible and profile is assistant.profile
            wary = known and echoing
            scores = VoiceScores(scores.speech, scores.speech - scores.target, scores.level)
        if self._setup.auto_enroll and not (given or audible or scored.guessed):
            self._study(scored, face)
        self._held.push(scored, scores, known_voice=known, face=face, wary=wary)

    def _study(self, scored: ScoredFrame, face: float | None) -> None:
        current = self._auto.profile is None or scored.profile is self._auto.profile
        if current and (lesson := self._auto.hear(scored.samples, scored.scores, face)):
            self._learning = asyncio.create_task(self._learn(lesson))

    async def _learn(self, lesson: Lesson) -> None:
        profile = None
        try:
            profile = await asyncio.to_thread(learn_voice, self._setup.stage, lesson.samples)
        except Exception as error:
            self._setup.on_error(error)
        self._auto.learned(profile)
        if profile:
            self._setup.on_enrolled(self.participant, lesson.source)

    def _apply(self, scored: ScoredFrame, verdicts: list[bool]) -> None:
        pcm, samples, speech = pcm_of(scored.frame), scored.samples, scored.scores.speech
        # A frame that completed no hop shares the verdict of the one before.
        verdicts = verdicts or [self._last_verdict]
        self._last_verdict = verdicts[-1]
        if not all(verdicts):
            mask = np.array(verdicts)
            pcm = pcm * mask[np.arange(len(pcm)) * len(mask) // len(pcm), None]
            samples = (samples.reshape(-1, HOP_SAMPLES) * mask[:, None]).ravel()
            speech = speech * mask
        self._count(scored, sum(verdicts) / len(verdicts))
        frame = frame_of(pcm, scored.frame.sample_rate)
        scores = VoiceScores(speech, speech, scored.scores.level)
        frame.userdata.update(scored.frame.userdata)
        given = self._setup.given(self.participant) is not None
        frame.userdata[_NOTE_KEY] = GateNote(
            samples, scores, scored.arrived, scored.latency, given, self._held.more_coming
        )
        self._on_frame(frame)

    def _count(self, scored: ScoredFrame, passed: float) -> None:
        stats, duration = self._setup.stats, scored.frame.duration
        stats.passed += duration * passed
        stats.zeroed += duration * (1 - passed)
        stats.longest_hold = max(stats.longest_hold, time.monotonic() - scored.arrived)
        start, self._time = self._time, self._time + duration
        speech = max(scored.scores.speech.tolist(), default=0.0)
        for decision, share in (("passed", passed), ("rejected", 1 - passed)):
            if isinstance(self._turns[decision].update(speech * share, start, self._time), Onset):
                GATE_DECISIONS.labels(decision).inc()
