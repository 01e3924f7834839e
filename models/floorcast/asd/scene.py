"""One participant's camera and microphone, put onto the 25 Hz grid by time."""

import math
from collections import deque
from typing import Any

import numpy as np

from floorcast.faces.tracker import Tracker
from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, FRAME_SAMPLES, SAMPLE_RATE, Samples

_STALE_FRAMES = FRAME_RATE
_MOST_PIXELS = 40_000_000
_MOST_PICTURES = 10 * FRAME_RATE
_MOST_SAMPLES = 64 * SAMPLE_RATE
# Audio stamped this close to the end of the last piece continues it: the rest is clock jitter.
_JITTER_SAMPLES = SAMPLE_RATE // 100
# In frames. Unix times carry rounding errors of a few 1e-7 s.
_TOLERANCE = 1e-3


class Scene:
    """Made by `VideoStage.new_scene`. Push and process on one thread."""

    def __init__(self, tracker: Tracker, state: Any) -> None:
        self.tracker = tracker
        self.state = state
        self.effort = 1
        """Faces are detected this many times less often than usual."""
        self.dropped = 0
        """Pictures and pieces of audio that were thrown away because they waited too long."""
        self._audio: deque[tuple[int, Samples]] = deque()
        self._samples = 0
        self._audio_end: int | None = None
        self._pictures: deque[tuple[int, Picture]] = deque()
        self._shown: tuple[int, Picture] | None = None
        self._next = -math.inf

    def push_audio(self, samples: Samples, time: float) -> None:
        """`time` is that of the first sample."""
        if not len(samples):
            return
        start = round(time * SAMPLE_RATE)
        if self._audio_end is not None and abs(start - self._audio_end) <= _JITTER_SAMPLES:
            start = self._audio_end
        self._audio_end = start + len(samples)
        self._audio.append((start, samples))
        self._samples += len(samples)
        while self._samples > _MOST_SAMPLES and len(self._audio) > 1:
            self._samples -= len(self._audio.popleft()[1])
            self.dropped += 1

    def push_picture(self, picture: Picture, time: float) -> None:
        frame = math.ceil(time * FRAME_RATE - 0.5 - _TOLERANCE)
        while self._pictures and self._pictures[-1][0] >= frame:
            self._pictures.pop()
        self._pictures.append((frame, picture))
        room = min(_MOST_PICTURES, max(2, _MOST_PIXELS // (picture.width * picture.height)))
        while len(self._pictures) > room:
            self._pictures.popleft()
            self.dropped += 1

    def take(self, until: float) -> tuple[int, Picture, Samples, bool] | None:
        """The next frame that ends by `until` and has a picture, if there is one.

        Gives its number on the grid, its picture, its sound, and whether it follows a break.
        """
        end = math.floor(until * FRAME_RATE + _TOLERANCE)
        resumed = self._shown is None or self._next - self._shown[0] >= _STALE_FRAMES
        if resumed and self._pictures and self._pictures[0][0] == self._next:
            resumed = self._shown is None
        elif resumed:
            self._shown = None
            self._next = max(self._next, min(self._pictures[0][0], end) if self._pictures else end)
            self._discard_audio(int(self._next) * FRAME_SAMPLES)
        frame = int(self._next)
        if frame >= end:
            return None
        while self._pictures and self._pictures[0][0] <= frame:
            self._shown = frame, self._pictures.popleft()[1]
        if self._shown is None:
            return None
        self._next = frame + 1
        return frame, self._shown[1], self._sound(frame * FRAME_SAMPLES), resumed

    def _sound(self, start: int) -> Samples:
        sound = np.zeros(FRAME_SAMPLES, np.float32)
        for first, samples in self._audio:
            offset = first - start
            if offset >= FRAME_SAMPLES:
                break
            piece = samples[max(0, -offset) : FRAME_SAMPLES - offset]
            sound[max(0, offset) : max(0, offset) + len(piece)] = piece
        self._discard_audio(start + FRAME_SAMPLES)
        return sound

    def _discard_audio(self, before: int) -> None:
        while self._audio and self._audio[0][0] + len(self._audio[0][1]) <= before:
            self._samples -= len(self._audio.popleft()[1])
