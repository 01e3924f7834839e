"""LiveKit's audio frames as arrays, and back."""

from collections.abc import Iterator

import numpy as np
from livekit import rtc
from numpy.typing import NDArray

Pcm = NDArray[np.int16]
"""Shaped (samples, channels)."""

_LONG_FRAME = 0.2
_PIECES_PER_SECOND = 20


def pcm_of(frame: rtc.AudioFrame) -> Pcm:
    """A view, with no copy."""
    count = frame.samples_per_channel * frame.num_channels
    return np.frombuffer(frame.data, np.int16, count).reshape(-1, frame.num_channels)


def frame_of(pcm: Pcm, sample_rate: int) -> rtc.AudioFrame:
    return rtc.AudioFrame(bytearray(pcm.tobytes()), sample_rate, pcm.shape[1], len(pcm))


def split_long(frame: rtc.AudioFrame) -> Iterator[rtc.AudioFrame]:
    """The frame itself or, if it is long, its 50 ms pieces."""
    if frame.duration <= _LONG_FRAME:
        yield frame
        return
    pcm, step = pcm_of(frame), max(1, frame.sample_rate // _PIECES_PER_SECOND)
    for start in range(0, len(pcm), step):
        yield frame_of(pcm[start : start + step], frame.sample_rate)
