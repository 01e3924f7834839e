"""Loudness."""

import numpy as np

from floorcast.units import HOP_SAMPLES, Floats


def hop_levels(hops: Floats) -> Floats:
    """The RMS in dBFS of each hop along the last axis. Digital silence is -100."""
    levels: Floats = 10 * np.log10(np.vecdot(hops, hops) / HOP_SAMPLES + 1e-10)
    return levels
