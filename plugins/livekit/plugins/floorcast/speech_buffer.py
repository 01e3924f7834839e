"""The audio that a VAD stream hands over with its start and end events."""

import logging
from collections import deque
from itertools import groupby

import numpy as np
from livekit import rtc

from .audio_frames import Pcm, frame_of, pcm_of

logger = logging.getLogger("floorcast")


class SpeechBuffer:
    """Times are seconds of the stream's audio."""

    def __init__(self) -> None:
        self.end = 0.0
        self._frames: deque[tuple[float, rtc.AudioFrame]] = deque()
        self._overflowed = False

    def append(self, frame: rtc.AudioFrame, keep_until: float) -> None:
        if self.end < keep_until:
            self._frames.append((self.end, frame))
        elif not self._overflowed:
            self._overflowed = True
            logger.warning("speech outlasted max_buffered_speech; only its beginning is kept")
        self.end += frame.duration

    def forget_before(self, time: float) -> None:
        self._overflowed = False
        while self._frames and self._frames[0][0] + self._frames[0][1].duration <= time:
            self._frames.popleft()

    def read(self, start: float, end: float) -> list[rtc.AudioFrame]:
        """One mono frame at the latest sample rate."""
        if not self._frames:
            return []
        rate = self._frames[-1][1].sample_rate
        runs = [
            _resample(np.concatenate([_cut(*item, start, end) for item in run]), run_rate, rate)
            for run_rate, run in groupby(self._frames, lambda item: item[1].sample_rate)
        ]
        return [frame_of(np.concatenate(runs), rate)]


def _cut(time: float, frame: rtc.AudioFrame, start: float, end: float) -> Pcm:
    first, last = (max(0, round((edge - time) * frame.sample_rate)) for edge in (start, end))
    pcm = pcm_of(frame)[first:last]
    return pcm if frame.num_channels == 1 else pcm.mean(axis=1, keepdims=True).astype(np.int16)


def _resample(pcm: Pcm, rate: int, new_rate: int) -> Pcm:
    if rate == new_rate or not len(pcm):
        return pcm
    resampler = rtc.AudioResampler(rate, new_rate)
    frames = resampler.push(frame_of(pcm, rate)) + resampler.flush()
    return np.concatenate([pcm[:0], *map(pcm_of, frames)])
