"""Detection measures, and their uncertainty over scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Scene = TypeVar("Scene")


def _counts(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Hits and false alarms at each distinct threshold, from the highest down."""
    values = np.asarray(scores)
    order = np.argsort(-values)
    ends = np.flatnonzero(np.diff(values[order], append=np.nan) != 0)
    hits = np.cumsum(np.asarray(labels, bool)[order])[ends]
    return hits, ends + 1 - hits


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """Without interpolation; tied scores share a threshold. NaN with no positives."""
    if not np.any(labels):
        return np.nan
    hits, alarms = _counts(labels, scores)
    return float(np.diff(hits, prepend=0) @ (hits / (hits + alarms)) / hits[-1])


def area_under_roc(labels: ArrayLike, scores: ArrayLike) -> float:
    """NaN unless both classes occur."""
    if not np.any(labels) or np.all(labels):
        return np.nan
    hits, alarms = _counts(labels, scores)
    return float(np.trapezoid(np.append(0, hits) / hits[-1], np.append(0, alarms) / alarms[-1]))


def false_alarms_at_recall(
    positives: ArrayLike, negatives: ArrayLike, recall: float = 0.9
) -> float:
    """The share of `negatives` (scores) at or above the threshold that keeps `recall`."""
    kept, others = np.sort(positives), np.asarray(negatives)
    if not kept.size or not others.size:
        return np.nan
    return float(np.mean(others >= kept[-int(np.ceil(recall * kept.size - 1e-9))]))


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return "-"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def bootstrap(
    scenes: Sequence[Scene],
    measure: Callable[[Sequence[Scene]], float],
    rounds: int = 200,
    seed: int = 0,
) -> Estimate:
    """Resamples whole scenes, because the frames of one scene are not independent."""
    draws = np.random.default_rng(seed).integers(len(scenes), size=(rounds, len(scenes)))
    values = np.array([measure([scenes[i] for i in draw]) for draw in draws])
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2.5, 97.5]) if values.size else (np.nan, np.nan)
    return Estimate(measure(scenes), float(low), float(high))
