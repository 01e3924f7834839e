"""Pairs each audio frame of one stream with its voice scores, whatever the model does."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from livekit import rtc

from floorcast.media.resampler import Resampler
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, HOP_SECONDS, SAMPLE_RATE, Samples
from floorcast.voice.level import hop_levels
from floorcast.voice.stage import Profile, VoiceStage

from .audio_frames import pcm_of, split_long
from .voice_thread import VoiceFeed, voice_thread

STALL_SECONDS = 1.0
"""Audio waits no longer than this for the model."""

_MAX_WAITING_HOPS = round(0.5 / HOP_SECONDS)
_RETRY_SECONDS = 1.0
_LOUD_DBFS = -50.0
# Making up for the samples that the resampler keeps lets a frame complete its own last hop.
_RESAMPLER_LAG = 40


@dataclass(slots=True)
class ScoredFrame:
    frame: rtc.AudioFrame
    samples: Samples
    """The whole hops that this frame completed. A frame never waits for the next one."""
    scores: VoiceScores
    profile: Profile | None
    """The voice that `scores.target` is about."""
    arrived: float
    """On the monotonic clock."""
    latency: float
    """Seconds from its arrival to its scores."""
    guessed: bool
    """The model is down, so anything loud counts as speech."""


class FrameScorer:
    """Calls `on_frame` once for each frame, in order, and `on_error` once for each outage."""

    def __init__(
        self,
        stage: VoiceStage,
        on_frame: Callable[[ScoredFrame], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._thread = voice_thread(stage)
        self._on_frame = on_frame
        self._on_error = on_error
        self._resampler = Resampler()
        self._remainder: Samples = np.empty(0, np.float32)
        self._waiting: deque[tuple[rtc.AudioFrame, Samples, Profile | None, float]] = deque()
        self._waiting_hops = 0
        self._scores = _loudness_scores(self._remainder)
        self._progress = asyncio.Event()
        self._watchdog: asyncio.TimerHandle | None = None
        self._feed: VoiceFeed = self._thread.open(self._on_scores, self._on_failure)
        self._fresh = True
        self._down = False
        self._retried = -math.inf

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    async def push(self, frame: rtc.AudioFrame, profile: Profile | None) -> None:
        """Waits while the model is behind, so a burst is slowed and never dropped."""
        for piece in split_long(frame):
            while self._waiting_hops > _MAX_WAITING_HOPS:
                await self._next_progress()
            self._submit(piece, profile)

    async def drain(self) -> None:
        """Waits until every frame pushed has been handed on."""
        while self._waiting:
            await self._next_progress()

    def close(self) -> None:
        """Frames that still wait are dropped."""
        self._feed.close()
        self._waiting.clear()
        self._waiting_hops = 0
        self._progress.set()
        if self._watchdog:
            self._watchdog.cancel()

    async def _next_progress(self) -> None:
        self._progress.clear()
        await self._progress.wait()

    def _submit(self, frame: rtc.AudioFrame, profile: Profile | None) -> None:
        if self._fresh and frame.sample_rate != SAMPLE_RATE:
            self._remainder = np.zeros(_RESAMPLER_LAG, np.float32)
        self._fresh = False
        converted = self._resampler.convert(pcm_of(frame), frame.sample_rate)
        samples = np.concatenate([self._remainder, converted])
        whole = len(samples) - len(samples) % HOP_SAMPLES
        samples, self._remainder = samples[:whole], samples[whole:]
        self._waiting.append((frame, samples, profile, time.monotonic()))
        self._waiting_hops += whole // HOP_SAMPLES
        if self._down:
            self._retry()
        else:
            self._feed.profile = profile
            self._feed.push(samples)
            if self._watchdog is None:
                self._watch()
        self._hand_on()

    def _on_scores(self, _: Samples, scores: VoiceScores) -> None:
        if self._down:
            self._down = False  # The probe came back.
            return
        self._scores = _join(self._scores, scores) if len(self._scores) else scores
        self._hand_on()

    def _hand_on(self) -> None:
        while self._waiting:
            frame, samples, profile, arrived = self._waiting[0]
            hops = len(samples) // HOP_SAMPLES
            if self._down:
                scores, profile = _loudness_scores(samples), None
            elif hops <= len(self._scores):
                scores, self._scores = _split(self._scores, hops)
            else:
                return
            self._waiting.popleft()
            self._waiting_hops -= hops
            self._progress.set()
            latency = time.monotonic() - arrived
            self._on_frame(
                ScoredFrame(frame, samples, scores, profile, arrived, latency, self._down)
            )

    def _watch(self) -> None:
        self._watchdog = None
        if not self._waiting:
            return
        left = self._waiting[0][3] + STALL_SECONDS - time.monotonic()
        if left > 0:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch)
        else:
            self._on_failure(None, TimeoutError("the voice model stalled"))

    def _on_failure(self, _: Samples | None, error: Exception) -> None:
        self._feed.close()
        if not self._down:
            self._down = True
            self._scores = _split(self._scores, 0)[0]
            self._hand_on()
            self._on_error(error)

    def _retry(self) -> None:
        """Probes a fresh stream with silence, so that no speech waits for a model that is down."""
        if time.monotonic() - self._retried >= _RETRY_SECONDS:
            self._retried = time.monotonic()
            self._feed.close()
            self._feed = self._thread.open(self._on_scores, self._on_failure)
            self._feed.push(np.zeros(HOP_SAMPLES, np.float32))


def _loudness_scores(samples: Samples) -> VoiceScores:
    level = hop_levels(samples.reshape(-1, HOP_SAMPLES))
    loud = (level > _LOUD_DBFS).astype(np.float32)
    return VoiceScores(loud, loud, level)


def _split(scores: VoiceScores, at: int) -> tuple[VoiceScores, VoiceScores]:
    speech, target, level = scores.speech, scores.target, scores.level
    return (
        VoiceScores(speech[:at], target[:at], level[:at]),
        VoiceScores(speech[at:], target[at:], level[at:]),
    )


def _join(first: VoiceScores, second: VoiceScores) -> VoiceScores:
    return VoiceScores(
        np.concatenate([first.speech, second.speech]),
        np.concatenate([first.target, second.target]),
        np.concatenate([first.level, second.level]),
    )
