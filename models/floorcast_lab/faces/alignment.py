"""Finds how far each person's footage is out of sync: web video is often off by 100 ms."""

from collections.abc import Sequence

import numpy as np

from floorcast.units import Floats

_LAGS = range(-6, 7)
# A shift must improve the correlation by this much for each frame that it moves.
_RELUCTANCE = 0.01


def sound_lags(motions: Sequence[Floats], sounds: Sequence[Floats]) -> list[int]:
    """Frames by which each person's sound lags their lips, relative to the longest footage.

    `sounds` come from `dubbing.describe`. A linear map from motion to the change of sound is
    fitted to everybody else, and the person is then slid against its prediction.
    """
    inputs = [np.arcsinh(3 * motion.astype(np.float32)) for motion in motions]
    targets = [np.gradient(sound[:, :3], axis=0) for sound in sounds]
    x, y = np.concatenate(inputs), np.concatenate(targets)
    gram, cross = x.T @ x, x.T @ y
    ridge = 3 * gram.diagonal().mean() * np.eye(len(gram))
    lags = []
    for motion, target in zip(inputs, targets, strict=True):
        weights = np.linalg.solve(gram - motion.T @ motion + ridge, cross - motion.T @ target)
        predicted = motion @ weights
        fits = [
            np.corrcoef(np.roll(predicted, lag, axis=0).ravel(), target.ravel())[0, 1]
            - _RELUCTANCE * abs(lag)
            for lag in _LAGS
        ]
        lags.append(_LAGS[int(np.argmax(fits))])
    lags[int(np.argmax([len(motion) for motion in motions]))] = 0
    return lags
