"""Any PCM to mono floats at one rate."""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from floorcast.errors import FloorcastError
from floorcast.units import SAMPLE_RATE, Samples

_MONO = av.AudioLayout("mono")
_INT16, _FLOAT = av.AudioFormat("s16"), av.AudioFormat("fltp")


class Resampler:
    """One stream's conversion. The rate, format and channel count may change between calls."""

    def __init__(self, rate: int = SAMPLE_RATE) -> None:
        self._rate = rate
        self._source: tuple[object, ...] | None = None
        self._converter = av.AudioResampler()

    def convert(self, pcm: NDArray[Any], rate: int) -> Samples:
        """Takes int16, or floats in -1..1, shaped (samples,) or (samples, channels)."""
        is_int16 = pcm.dtype == np.int16
        if pcm.ndim not in (1, 2) or not (is_int16 or pcm.dtype.kind == "f"):
            raise FloorcastError(
                "audio must be int16 or float, shaped (samples,) or (samples, channels), "
                f"not {pcm.dtype} {pcm.shape}"
            )
        if rate <= 0:
            raise FloorcastError(f"the sample rate must be positive, not {rate}")
        if not len(pcm) or (rate == self._rate and self._source is None):
            return _mono_floats(pcm)
        # Every live frame comes this way, and PyAV's array helpers would double its cost.
        as_it_is = is_int16 and pcm.size == len(pcm)
        frame = av.AudioFrame(_INT16 if as_it_is else _FLOAT, _MONO, len(pcm))
        frame.planes[0].update((pcm if as_it_is else _mono_floats(pcm)).tobytes())
        frame.sample_rate = rate
        return _join(self._resample(frame, (as_it_is, rate)))

    def convert_frame(self, frame: av.AudioFrame) -> Samples:
        source = (frame.format.name, frame.layout.name, frame.sample_rate)
        return _finite(_join(self._resample(frame, source)))

    def flush(self) -> Samples:
        """The last millisecond or so, which the filter still holds."""
        return _join(self._drain())

    def _resample(self, frame: av.AudioFrame, source: tuple[object, ...]) -> list[av.AudioFrame]:
        held = []
        if source != self._source:
            held = self._drain()
            self._source = source
            # Channels are averaged afterwards: FFmpeg's own downmix makes stereo 3 dB louder.
            self._converter = av.AudioResampler(_FLOAT, rate=self._rate)
        return held + self._converter.resample(frame)

    def _drain(self) -> list[av.AudioFrame]:
        source, self._source = self._source, None
        return self._converter.resample(None) if source else []


def _mono_floats(pcm: NDArray[Any]) -> Samples:
    floats = pcm * np.float32(1 / 32768) if pcm.dtype == np.int16 else _finite(pcm)
    if floats.ndim == 1:
        return floats
    mono: Samples = floats[:, 0] if floats.shape[1] == 1 else floats.mean(axis=1)
    return mono


def _finite(pcm: NDArray[Any]) -> Samples:
    # One NaN would stay in a recurrent network's state for the rest of the call.
    return np.where(np.isfinite(pcm), pcm, 0).astype(np.float32, copy=False)


def _join(frames: list[av.AudioFrame]) -> Samples:
    pieces = [_averaged(frame) for frame in frames]
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.float32), *pieces])


def _averaged(frame: av.AudioFrame) -> Samples:
    channels = [np.frombuffer(memoryview(p), np.float32, frame.samples) for p in frame.planes]
    mono: Samples = channels[0].copy() if len(channels) == 1 else np.mean(channels, axis=0)
    return mono
