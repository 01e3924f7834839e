"""The rates and array types that every stage shares."""

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
HOP_SAMPLES = 160
HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
FRAME_RATE = 25
FRAME_SAMPLES = SAMPLE_RATE // FRAME_RATE
FRAME_SECONDS = 1 / FRAME_RATE
# Unix times carry rounding errors of a few 1e-7 s, so comparisons allow this much.
TIME_TOLERANCE = 1e-5

Floats = NDArray[np.float32]
Samples = NDArray[np.float32]
"""Mono audio at SAMPLE_RATE, in -1..1."""
Pixels = NDArray[np.uint8]
Box = tuple[float, float, float, float]
"""x, y, width and height, as fractions of the upright picture."""
