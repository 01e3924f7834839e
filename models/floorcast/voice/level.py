"""Loudness."""

import numpy as np

from floorcast.units import HOP_SAMPLES, Floats, Samples


def hop_levels(hops: Floats) -> Floats:
    """The RMS in dBFS of each hop along the last axis. Digital silence is -100."""
    levels: Floats = 10 * np.log10(np.vecdot(hops, hops) / HOP_SAMPLES + 1e-10)
    return levels


def in_range(samples: Samples) -> Samples:
    """One NaN would otherwise stay in a recurrent state for the rest of the call."""
    if np.abs(samples).max(initial=0) <= 1:
        return samples
    return np.clip(np.nan_to_num(samples), -1, 1)
