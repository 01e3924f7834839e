"""One microphone's way through the turn gate."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from livekit import rtc

from floorcast.floor.gate import Gate, GateOptions
from floorcast.floor.hysteresis import Hysteresis, Onset, SpeechOptions
from floorcast.models import ModelOptions
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.auto_enrol import AutoEnrolment, LearnedFrom, Lesson, learn_voice
from floorcast.voice.stage import Profile, VoiceStage

from .audio_frames import frame_of, pcm_of
from .frame_scorer import FrameScorer, ScoredFrame
from .gap_watch import GapWatch
from .gate_assistant import Assistant
from .gate_camera import Camera
from .metrics import GATE_DECISIONS

_NOTE_KEY = "floorcast.gate"
# Held audio is decided when no frame has come for this long.
_FRAME_GAP = 0.3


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
        self._gate = Gate(setup.options)
        self._auto = AutoEnrolment()
        self._learning: asyncio.Task[None] | None = None
        self._held: deque[ScoredFrame] = deque()
        self._verdicts: list[bool] = []
        self._last_verdict = True
        self._turns = {name: Hysteresis(SpeechOptions()) for name in ("passed", "rejected")}
        self._time = 0.0
        self._gaps = GapWatch(_FRAME_GAP, lambda: self._scorer.busy, self.release)

    async def push(self, frame: rtc.AudioFrame) -> None:
        setup = self._setup
        profile = setup.given(self.participant) or self._auto.profile or setup.assistant.profile
        await self._scorer.push(frame, profile)

    def release(self) -> None:
        """Decides the held audio now."""
        self._emit(self._gate.close())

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
        self._gaps.close()
        if self._learning:
            self._learning.cancel()

    def _on_scored(self, scored: ScoredFrame) -> None:
        scores, profile, assistant = scored.scores, scored.profile, self._setup.assistant
        given = self._setup.given(self.participant)
        audible = assistant.audible()
        face = self.camera.hear(scored.samples, max(scores.speech.tolist(), default=0) > 0.5)
        if scored.guessed:
            known, face = False, None
        elif profile is None or profile is given:
            known = profile is not None
        elif profile is self._auto.profile:
            known = audible or self._auto.trusted
        else:
            # The scores are of the assistant's voice, so the user is whoever else speaks.
            known = audible and profile is assistant.profile
            scores = VoiceScores(scores.speech, scores.speech - scores.target, scores.level)
        if self._setup.auto_enroll and not (given or audible or scored.guessed):
            self._study(scored, face)
        self._held.append(scored)
        self._gaps.frame_came()
        self._emit(self._gate.update(scores, known_voice=known, face=face))
        if scored.guessed:
            self.release()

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

    def _emit(self, verdicts: list[bool]) -> None:
        self._verdicts += verdicts
        while self._held and (hops := len(self._held[0].scores)) <= len(self._verdicts):
            mine, self._verdicts = self._verdicts[:hops], self._verdicts[hops:]
            self._on_frame(self._apply(self._held.popleft(), mine))

    def _apply(self, scored: ScoredFrame, verdicts: list[bool]) -> rtc.AudioFrame:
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
            samples, scores, scored.arrived, scored.latency, given, self._holding
        )
        return frame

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

    def _holding(self) -> bool:
        return bool(self._held) or self._scorer.busy
