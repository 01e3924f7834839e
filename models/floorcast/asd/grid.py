"""One participant's camera and microphone, put onto the 25 Hz grid by time."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, FRAME_SAMPLES, SAMPLE_RATE, TIME_TOLERANCE, Samples

_STALE_FRAMES = FRAME_RATE
_MOST_PIXELS = 40_000_000
_MOST_PICTURES = 10 * FRAME_RATE
_MOST_SAMPLES = 64 * SAMPLE_RATE
# Audio stamped this close to the end of the last piece continues it: the rest is clock jitter.
_JITTER_SAMPLES = SAMPLE_RATE // 100


class GridFrame(NamedTuple):
    number: int
    """The frame starts at number / 25 seconds."""
    picture: Picture
    sound: Samples
    resumed: bool
    """It is the first after a second or more without pictures."""


class Grid:
    """Repeats a slow camera's pictures and skips a fast one's. Missing audio is silence."""

    def __init__(self) -> None:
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
        while self._audio and self._audio[-1][0] >= start:
            self._samples -= len(self._audio.pop()[1])
        self._audio_end = start + len(samples)
        self._audio.append((start, samples))
        self._samples += len(samples)
        while self._samples > _MOST_SAMPLES and len(self._audio) > 1:
            self._samples -= len(self._audio.popleft()[1])
            self.dropped += 1

    def push_picture(self, picture: Picture, time: float) -> None:
        frame = math.ceil((time - TIME_TOLERANCE) * FRAME_RATE - 0.5)
        while self._pictures and self._pictures[-1][0] >= frame:
            self._pictures.pop()
        self._pictures.append((frame, picture))
        room = min(_MOST_PICTURES, max(2, _MOST_PIXELS // (picture.width * picture.height)))
        while len(self._pictures) > room:
            self._pictures.popleft()
            self.dropped += 1

    def take(self, until: float) -> GridFrame | None:
        """The next frame that ends by `until` and has a picture, if there is one."""
        end = math.floor((until + TIME_TOLERANCE) * FRAME_RATE)
        upcoming = self._pictures[0][0] if self._pictures else math.inf
        if self._shown and self._shown[0] + _STALE_FRAMES <= self._next < min(upcoming, end):
            self._shown = None
        if resumed := self._shown is None:
            self._next = max(self._next, min(upcoming, end))
            self._discard_audio(int(self._next) * FRAME_SAMPLES)
        frame = int(self._next)
        if frame >= end:
            return None
        while self._pictures and self._pictures[0][0] <= frame:
            self._shown = frame, self._pictures.popleft()[1]
        assert self._shown
        self._next = frame + 1
        return GridFrame(frame, self._shown[1], self._sound(frame * FRAME_SAMPLES), resumed)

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
