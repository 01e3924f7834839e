"""Any PCM to mono floats at one rate."""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from floorcast.errors import FloorcastError
from floorcast.units import SAMPLE_RATE, Samples


class Resampler:
    """One stream's conversion. The rate, format and channel count may change between calls."""

    def __init__(self, rate: int = SAMPLE_RATE) -> None:
        self._rate = rate
        self._source: tuple[str, str, int] | None = None
        self._converter = av.AudioResampler()

    def convert(self, pcm: NDArray[Any], rate: int) -> Samples:
        """Takes int16, or floats in -1..1, shaped (samples,) or (samples, channels)."""
        if pcm.ndim not in (1, 2) or (pcm.dtype != np.int16 and pcm.dtype.kind != "f"):
            raise FloorcastError(
                "audio must be int16 or float, shaped (samples,) or (samples, channels), "
                f"not {pcm.dtype} {pcm.shape}"
            )
        if rate <= 0:
            raise FloorcastError(f"the sample rate must be positive, not {rate}")
        mono = pcm * np.float32(1 / 32768) if pcm.dtype == np.int16 else _finite(pcm)
        if mono.ndim == 2:
            mono = mono[:, 0] if mono.shape[1] == 1 else mono.mean(axis=1)
        if not len(mono) or (rate == self._rate and self._source is None):
            return mono
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(mono[None]), "fltp", "mono")
        frame.sample_rate = rate
        return _join(self._resample(frame))

    def convert_frame(self, frame: av.AudioFrame) -> Samples:
        return _finite(_join(self._resample(frame)))

    def flush(self) -> Samples:
        """The last millisecond or so, which the filter still holds."""
        return _join(self._drain())

    def _resample(self, frame: av.AudioFrame) -> list[av.AudioFrame]:
        source = (frame.format.name, frame.layout.name, frame.sample_rate)
        held = []
        if source != self._source:
            held = self._drain()
            self._source = source
            # Channels are averaged afterwards: FFmpeg's own downmix makes stereo 3 dB louder.
            self._converter = av.AudioResampler("fltp", rate=self._rate)
        return held + self._converter.resample(frame)

    def _drain(self) -> list[av.AudioFrame]:
        source, self._source = self._source, None
        return self._converter.resample(None) if source else []


def _finite(pcm: NDArray[Any]) -> Samples:
    # One NaN would stay in a recurrent network's state for the rest of the call.
    return np.where(np.isfinite(pcm), pcm, 0).astype(np.float32, copy=False)


def _join(frames: list[av.AudioFrame]) -> Samples:
    planes = [frame.to_ndarray() for frame in frames]
    mono = [plane[0] if len(plane) == 1 else plane.mean(axis=0) for plane in planes]
    return np.concatenate([np.empty(0, np.float32), *mono], dtype=np.float32)
