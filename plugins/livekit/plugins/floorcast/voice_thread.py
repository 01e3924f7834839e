"""Runs the voice stage off the event loop, batching every stream in the process."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from weakref import WeakSet

import numpy as np

from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Samples
from floorcast.voice.stage import Profile, VoiceStage

from .loops import deliver
from .model_thread import InModel, ModelThread

OnScores = Callable[[Samples, VoiceScores], None]
OnError = Callable[[Samples, Exception], None]

# Streams arrive out of phase, and a call costs much the same for one as for ten. So the more
# streams are open, the further apart batches start.
_INTERVAL_PER_STREAM = 0.0016
_MAX_INTERVAL = 0.05
# A long frame is scored a piece at a time, so that other streams do not wait for it.
_MAX_BATCH_SAMPLES = SAMPLE_RATE // 2
_STALL_SECONDS = 2.0
_IDLE_SECONDS = 5.0


class VoiceFeed:
    """One stream. Each whole hop pushed comes back once, in order, scored or with an error."""

    def __init__(
        self,
        thread: "VoiceThread",
        on_scores: OnScores,
        on_error: OnError,
        profile: Profile | None,
    ) -> None:
        self.profile = profile
        self.loop = asyncio.get_running_loop()
        self.stream = thread.stage.new_stream(profile)
        self.waiting: deque[Samples] = deque()
        self._thread = thread
        self._on_scores = on_scores
        self._on_error = on_error
        self._remainder = np.empty(0, np.float32)
        self._backlog = 0
        self._closed = False

    @property
    def backlog(self) -> float:
        """Seconds pushed that have not come back yet. The caller bounds it."""
        return (self._backlog + len(self._remainder)) / SAMPLE_RATE

    def push(self, samples: Samples) -> None:
        samples = np.concatenate([self._remainder, samples])
        whole = len(samples) - len(samples) % HOP_SAMPLES
        hops, self._remainder = samples[:whole], samples[whole:].copy()
        if whole and not self._closed:
            self._backlog += whole
            self._thread.submit(self, hops)

    def close(self) -> None:
        """No callback comes after this."""
        self._closed = True
        self._thread.forget(self)

    def finish(self, samples: Samples, result: VoiceScores | Exception) -> None:
        self._backlog -= len(samples)
        if self._closed:
            return
        if isinstance(result, Exception):
            self._on_error(samples, result)
        else:
            self._on_scores(samples, result)


class VoiceThread:
    """The thread starts with the first audio and ends when idle, so forking stays safe."""

    def __init__(self, stage: VoiceStage) -> None:
        self.stage = stage
        self._wake = threading.Condition()
        self._ready: dict[VoiceFeed, None] = {}
        self._active: WeakSet[VoiceFeed] = WeakSet()
        self._thread: ModelThread | None = None
        self._batch: dict[VoiceFeed, Samples] = {}
        self._batch_started = 0.0

    def open(
        self, on_scores: OnScores, on_error: OnError, profile: Profile | None = None
    ) -> VoiceFeed:
        """The callbacks run on the calling loop."""
        return VoiceFeed(self, on_scores, on_error, profile)

    def submit(self, feed: VoiceFeed, hops: Samples) -> None:
        with self._wake:
            feed.waiting.extend(
                hops[start : start + _MAX_BATCH_SAMPLES]
                for start in range(0, len(hops), _MAX_BATCH_SAMPLES)
            )
            self._ready[feed] = None
            self._active.add(feed)
            if self._batch and time.monotonic() - self._batch_started > _STALL_SECONDS:
                # A thread cannot be stopped, so the stuck one is disowned.
                self._fail(TimeoutError("the voice model stalled"))
                self._thread = None
            if self._thread is None:
                self._thread = ModelThread("floorcast-voice", self._run)
                self._thread.start()
            self._wake.notify()

    def forget(self, feed: VoiceFeed) -> None:
        with self._wake:
            self._ready.pop(feed, None)
            self._active.discard(feed)
            feed.waiting.clear()

    def _run(self, in_model: InModel) -> None:
        while batch := self._next_batch():
            streams = [feed.stream for feed in batch]
            failure = None
            try:
                with in_model:
                    scores = self.stage.process(dict(zip(streams, batch.values(), strict=True)))
            except Exception as error:
                failure = error
            with self._wake:
                if self._thread is not threading.current_thread():
                    return
                if failure:
                    self._fail(failure)
                else:
                    self._batch = {}
                    deliver(
                        (feed.loop, partial(feed.finish, samples, scores[feed.stream]))
                        for feed, samples in batch.items()
                    )
                behind = any(len(samples) >= _MAX_BATCH_SAMPLES for samples in batch.values())
                interval = min(_MAX_INTERVAL, _INTERVAL_PER_STREAM * (len(self._active) - 1))
            pause = self._batch_started + interval - time.monotonic()
            if pause > 0 and not behind:
                time.sleep(pause)

    def _next_batch(self) -> dict[VoiceFeed, Samples]:
        with self._wake:
            if not self._wake.wait_for(lambda: self._ready, _IDLE_SECONDS):
                self._thread = None
                return {}
            self._batch = {feed: _take(feed.waiting) for feed in self._ready}
            self._batch_started = time.monotonic()
            self._ready = {feed: None for feed in self._ready if feed.waiting}
            for feed in self._batch:
                if feed.stream.profile is not feed.profile:
                    feed.stream.profile = feed.profile
            return self._batch

    def _fail(self, error: Exception) -> None:
        """Reports the batch in flight as lost, and restarts its streams."""
        batch, self._batch = self._batch, {}
        for feed in batch:
            feed.stream = self.stage.new_stream(feed.profile)
        deliver((feed.loop, partial(feed.finish, hops, error)) for feed, hops in batch.items())


def _take(waiting: deque[Samples]) -> Samples:
    pieces, count = [], 0
    while waiting and count < _MAX_BATCH_SAMPLES:
        pieces.append(waiting.popleft())
        count += len(pieces[-1])
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


@cache
def voice_thread(stage: VoiceStage) -> VoiceThread:
    return VoiceThread(stage)
