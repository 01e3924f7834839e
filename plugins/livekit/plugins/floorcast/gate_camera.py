"""What one participant's camera says about who is speaking."""

import asyncio
import math
from collections.abc import Callable

from floorcast.floor.gate import FACE_SPEAKING, FACE_STILL
from floorcast.models import ModelOptions, load_models
from floorcast.picture import Picture
from floorcast.scores import FrameScores
from floorcast.units import SAMPLE_RATE, Samples

from .clock import AudioClock, now
from .video_thread import VideoFeed, video_thread

_STALE_SECONDS = 0.5
_SMOOTHING = 0.25
# A face this much smaller than the largest is somebody in the background.
_BACKGROUND = 0.5
# A photograph or a mask never speaks, and must not shut its owner out.
_MAX_STILL_SPEECH = 6.0


class Camera:
    """The video models load with the first picture, so a call without video never pays for them."""

    def __init__(self, models: ModelOptions, on_error: Callable[[Exception], None]) -> None:
        self._models = models
        self._on_error = on_error
        self._opening: asyncio.Task[None] | None = None
        self._feed: VideoFeed | None = None
        self._clock = AudioClock()
        self._p = 0.0
        self._seen_at = -math.inf
        self._still_speech = 0.0
        self._has_spoken = False
        self._failed = False

    def push_picture(self, picture: Picture) -> None:
        if self._feed:
            self._feed.push_picture(picture, now())
        elif self._opening is None:
            self._opening = asyncio.create_task(self._open())

    def hear(self, samples: Samples, speech: bool) -> float | None:
        """Takes the microphone's next audio, and gives the probability that the face is speaking.

        None if there is no face, or none that can be relied on.
        """
        if self._feed is None:
            return None
        self._feed.push_audio(samples, self._clock.stamp(len(samples), now()))
        self._feed.speaking = speech
        if now() - self._seen_at > _STALE_SECONDS:
            return None
        if speech and self._p >= FACE_SPEAKING:
            self._has_spoken = True
        elif speech and self._p <= FACE_STILL:
            self._still_speech += len(samples) / SAMPLE_RATE
        return self._p if self._has_spoken or self._still_speech < _MAX_STILL_SPEECH else None

    def close(self) -> None:
        if self._opening:
            self._opening.cancel()
        if self._feed:
            self._feed.close()

    async def _open(self) -> None:
        try:
            models = await asyncio.to_thread(load_models, self._models)
        except Exception as error:
            self._on_error(error)
        else:
            self._feed = video_thread(models.video).open(self._on_frames, self._on_failure)

    def _on_frames(self, frames: list[FrameScores]) -> None:
        self._failed = False
        for frame in frames:
            if frame.faces:
                least = _BACKGROUND * max(face.box[3] for face in frame.faces)
                p = max(face.p for face in frame.faces if face.box[3] >= least)
                self._p += _SMOOTHING * (p - self._p)
                self._seen_at = frame.time

    def _on_failure(self, error: Exception) -> None:
        self._seen_at = -math.inf
        if not self._failed:
            self._failed = True
            self._on_error(error)
