"""Causal log-mel features, one frame for each 10 ms hop."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples

POWER_FLOOR = 1e-11
"""Keeps digital silence finite. It is about the rounding noise of 16-bit audio."""
SILENCE = float(np.log(POWER_FLOOR))


def mel_filters(bands: int, window: int, low: float, high: float) -> Floats:
    """Triangles of unit area on the HTK mel scale, shaped (window // 2 + 1, bands)."""
    mels = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2)
    edges = 700 * np.expm1(mels)
    hertz = np.fft.rfftfreq(window, 1 / SAMPLE_RATE)
    filters = np.stack([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(bands)], 1)
    return np.asarray(filters / filters.sum(0), np.float32)


class LogMel:
    """Holds no stream's state: the caller keeps the last `history` samples."""

    def __init__(self, bands: int = 64, window: int = 512) -> None:
        self.bands = bands
        self.history = window - HOP_SAMPLES
        taper = np.hanning(window + 1)[:-1]
        self.taper: Floats = (taper / np.sqrt(np.sum(taper**2))).astype(np.float32)
        self.filters = mel_filters(bands, window, 50, 7600)
        # With a row for each real and imaginary part, one product sums their squares too.
        self._paired_filters = np.repeat(self.filters, 2, axis=0)

    def __call__(self, samples: Samples) -> Floats:
        """Maps (..., history + hops * 160) samples to (..., hops, bands) natural-log powers."""
        *lead, length = samples.shape
        *lead_strides, stride = samples.strides
        hops = (length - self.history) // HOP_SAMPLES
        frames = as_strided(
            samples, (*lead, hops, len(self.taper)), (*lead_strides, HOP_SAMPLES * stride, stride)
        )
        parts = np.fft.rfft(frames * self.taper).view(np.float32)
        parts *= parts
        power: Floats = parts.reshape(-1, parts.shape[-1]) @ self._paired_filters
        power += POWER_FLOOR
        return np.log(power, out=power).reshape(*lead, hops, self.bands)

    def whole(self, samples: Samples) -> Floats:
        """A recording that follows silence. Frame i ends at sample 160 * (i + 1)."""
        silence = np.zeros((*samples.shape[:-1], self.history), np.float32)
        return self(np.concatenate([silence, samples], axis=-1))
