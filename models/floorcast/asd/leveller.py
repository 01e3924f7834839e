"""A causal stand-in for the whole-clip loudness normalisation that CAST-ASD was trained with."""

import math

import numpy as np

from floorcast.units import FRAME_RATE, Samples

_TARGET_RMS = 10 ** (-25 / 20)
_MAX_GAIN = 10.0
_MAX_PEAK = 0.99
_MEMORY_FRAMES = 10 * FRAME_RATE


class Leveller:
    """The training rule, applied to the mean, power and peak of about the last ten seconds."""

    def __init__(self) -> None:
        self._frames = 0
        self._mean = self._power = self._peak = 0.0
        self._gain = 1.0

    def level(self, frame: Samples) -> Samples:
        self._frames = min(self._frames + 1, _MEMORY_FRAMES)
        self._mean += (float(frame.mean()) - self._mean) / self._frames
        centred = frame - np.float32(self._mean)
        self._power += (float(centred @ centred) / len(frame) - self._power) / self._frames
        self._peak = max(float(np.abs(centred).max()), self._peak * (1 - 1 / _MEMORY_FRAMES))
        gain = 1 / max(math.sqrt(self._power) / _TARGET_RMS, self._peak / _MAX_PEAK, 1 / _MAX_GAIN)
        # A gain that rises in one jump would click. One that falls must act at once, or it clips.
        ramp = np.linspace(min(self._gain, gain), gain, len(frame), dtype=np.float32)
        self._gain = gain
        return centred * ramp
