"""Runs the video stage off the event loop for every room in the process, shedding under load."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial

from floorcast.asd.stage import VideoStage
from floorcast.picture import Picture
from floorcast.scores import FrameScores
from floorcast.units import FRAME_RATE, FRAME_SECONDS, SAMPLE_RATE, Samples

from .clock import now
from .loops import deliver
from .model_thread import InModel, ModelThread

# A frame is scored this long after it ends, so that its sound has arrived; later if it has not.
_AUDIO_WAIT = 0.06
_MAX_AUDIO_WAIT = 0.4
_MAX_PICTURES = 12
_MAX_AUDIO_CHUNKS = 200
# Shares of the time that the thread is busy, above and below which shedding changes.
_OVERLOADED = 0.75
_RELAXED = 0.4
_SHEDDING_INTERVAL = 1.0
_MAX_EFFORT = 4
_FEW_CAMERAS = 3


class VideoFeed:
    """One participant's camera with their microphone."""

    def __init__(
        self,
        thread: "VideoThread",
        on_frames: Callable[[list[FrameScores]], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.speaking = False
        """Under load, silent participants' pictures are dropped first."""
        self.loop = asyncio.get_running_loop()
        self.scene = thread.stage.new_scene()
        self._thread = thread
        self._on_frames = on_frames
        self._on_error = on_error
        self._pictures: deque[tuple[Picture, float]] = deque(maxlen=_MAX_PICTURES)
        self._audio: deque[tuple[Samples, float]] = deque(maxlen=_MAX_AUDIO_CHUNKS)
        self._audio_end = -math.inf
        self._closed = False

    def push_audio(self, samples: Samples, time: float) -> None:
        self._audio.append((samples, time))

    def push_picture(self, picture: Picture, time: float) -> bool:
        """False if a picture had to be dropped."""
        if self._thread.drops_silent_scenes and not self.speaking:
            return False
        had_room = len(self._pictures) < _MAX_PICTURES
        self._pictures.append((picture, time))
        return had_room

    def close(self) -> None:
        self._closed = True
        self._thread.forget(self)

    def load_scene(self, now: float) -> float:
        """Moves the waiting media into the scene, and gives the time up to which it is whole."""
        while self._audio:
            samples, time = self._audio.popleft()
            self.scene.push_audio(samples, time)
            self._audio_end = time + len(samples) / SAMPLE_RATE
        while self._pictures:
            self.scene.push_picture(*self._pictures.popleft())
        late = self._audio_end > now - _MAX_AUDIO_WAIT
        return min(now - _AUDIO_WAIT, self._audio_end if late else math.inf)

    def finish(self, result: list[FrameScores] | Exception) -> None:
        if self._closed:
            return
        if isinstance(result, Exception):
            self._on_error(result)
        else:
            self._on_frames(result)


class VideoThread:
    """The thread lives while any feed is open."""

    def __init__(self, stage: VideoStage) -> None:
        self.stage = stage
        self.load = 0.0
        """The share of the last second that the thread was busy."""
        self.shedding = 1
        """Detect this many times less often; above the most effort, also drop silent scenes."""
        self._lock = threading.Lock()
        self._feeds: list[VideoFeed] = []
        self._running = False

    @property
    def drops_silent_scenes(self) -> bool:
        # A dropped scene must find its faces anew at each turn, which a few cameras do not repay.
        return self.shedding > _MAX_EFFORT and len(self._feeds) > _FEW_CAMERAS

    def open(
        self,
        on_frames: Callable[[list[FrameScores]], None],
        on_error: Callable[[Exception], None],
    ) -> VideoFeed:
        """The callbacks run on the calling loop."""
        feed = VideoFeed(self, on_frames, on_error)
        with self._lock:
            self._feeds.append(feed)
            if not self._running:
                self._running = True
                ModelThread("floorcast-video", self._run).start()
        return feed

    def forget(self, feed: VideoFeed) -> None:
        with self._lock:
            self._feeds = [other for other in self._feeds if other is not feed]

    def _run(self, in_model: InModel) -> None:
        period_start, busy = now(), 0.0
        while feeds := self._open_feeds():
            started = now()
            with in_model:
                self._step(feeds, started)
            finished = now()
            busy += finished - started
            if finished - period_start >= _SHEDDING_INTERVAL:
                self._shed(busy / (finished - period_start))
                period_start, busy = finished, 0.0
            next_frame = (math.floor((started - _AUDIO_WAIT) * FRAME_RATE) + 1) * FRAME_SECONDS
            time.sleep(max(0.001, next_frame + _AUDIO_WAIT + 0.001 - finished))

    def _open_feeds(self) -> list[VideoFeed]:
        with self._lock:
            self._running = bool(self._feeds)
            if not self._running:
                self.load, self.shedding = 0.0, 1
            return list(self._feeds)

    def _step(self, feeds: list[VideoFeed], started: float) -> None:
        try:
            for feed in feeds:
                feed.scene.effort = min(self.shedding, _MAX_EFFORT)
            scored = self.stage.process({feed.scene: feed.load_scene(started) for feed in feeds})
        except Exception as error:
            for feed in feeds:
                feed.scene = self.stage.new_scene()
            deliver((feed.loop, partial(feed.finish, error)) for feed in feeds)
        else:
            deliver(
                (feed.loop, partial(feed.finish, frames))
                for feed in feeds
                if (frames := scored.get(feed.scene))
            )

    def _shed(self, load: float) -> None:
        self.load = load
        if load > _OVERLOADED:
            self.shedding = min(self.shedding * 2, _MAX_EFFORT * 2)
        elif load < _RELAXED:
            self.shedding = max(self.shedding - 1, 1)


@cache
def video_thread(stage: VideoStage) -> VideoThread:
    return VideoThread(stage)
