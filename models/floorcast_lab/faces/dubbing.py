"""Lends a filmed person's mouth to any voice, since there are far more voices than faces.

Each frame of the voice gets a frame of footage in which the person made a similar sound, in runs
as long as possible. The lips then fit the voice about as loosely as they do in hard real video.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from floorcast.asd.bundled import MEL
from floorcast.units import Floats, Samples

# Costs, on the scale of a squared distance between two descriptions.
_JUMP, _CHANGE_OF_PACE, _WRONG_STATE = 7.0, 1.5, 6.0
_WEIGHTS = np.array([1.6, 1.0, 0.9, 0.8, 0.5, 0.4], np.float32)


def describe(samples: Samples, speech: NDArray[np.bool_]) -> Floats:
    """Each frame's spectral outline and its change, with the speaker's own average taken out."""
    mel = MEL.whole(samples)
    mel = np.logaddexp(mel, np.quantile(mel, 0.98, axis=0) - 7)
    outline = dct(mel, norm="ortho")[:, : len(_WEIGHTS)].reshape(len(speech), -1, len(_WEIGHTS))
    outline = outline.mean(axis=1)
    outline = (outline - outline[speech].mean(axis=0)) / (outline[speech].std(axis=0) + 1e-3)
    outline *= _WEIGHTS
    state = np.sqrt(_WRONG_STATE) * speech[:, None]
    return np.hstack([outline, 1.5 * np.gradient(outline, axis=0), state], dtype=np.float32)


def dub(voice: Floats, footage: Floats) -> NDArray[np.int32]:
    """The cheapest path through `footage`, one frame for each of `voice`, by Viterbi's method."""
    total = np.full((len(voice), len(footage) + 2), np.inf, np.float32)
    total[:, 2:] = (footage**2).sum(axis=1) - 2 * voice @ footage.T
    for old, new in pairwise(total):
        paced = np.minimum(old[2:], old[:-2]) + _CHANGE_OF_PACE
        new[2:] += np.minimum(np.minimum(old[1:-1], paced), old.min() + _JUMP)
    path = [int(total[-1].argmin())]
    for old in total[-2::-1]:
        at, best = path[-1], int(old.argmin())
        ways = ((at - 1, 0.0), (at, _CHANGE_OF_PACE), (at - 2, _CHANGE_OF_PACE), (best, _JUMP))
        path.append(min(ways, key=lambda way: old[way[0]] + way[1])[0])
    return np.array(path[::-1], np.int32) - 2
