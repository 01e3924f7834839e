"""The figures of merit of an active speaker detector, in percent, pooled over videos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from floorcast_lab.faces.labels import Flags, LabelledVideo
from floorcast_lab.metrics import average_precision, false_alarms_at_recall

MISSED = -1.0
"""The score of a labelled face that was not tracked: it ranks below all others."""
_COLLAR = 6


@dataclass(frozen=True)
class Result:
    video: LabelledVideo
    p: NDArray[np.float64]
    """For each labelled face-frame. NaN where a slow model was not asked."""

    @cached_property
    def asked(self) -> Flags:
        return ~np.isnan(self.p)

    @cached_property
    def competing(self) -> Flags:
        """Whether another labelled face speaks in the same frame."""
        video = self.video
        speakers = np.zeros(video.frame.max() + 1, int)
        np.add.at(speakers, video.frame[self._first & video.speaking], 1)
        return np.asarray(speakers[video.frame] > video.speaking)

    @cached_property
    def diarisation(self) -> tuple[int, int]:
        """Wrong speaker-frames and reference speaker-frames, away from the edges of turns."""
        video = self.video
        turns = [video.frame[(video.face == n) & video.speaking] for n in np.unique(video.face)]
        scored = np.zeros(max(video.frame.max(), video.offscreen.max(initial=0)) + 2, bool)
        scored[video.frame[self.asked]] = True
        for frames in (*turns, video.offscreen):
            for edge in np.setxor1d(frames, frames + 1):
                scored[max(0, edge - _COLLAR) : edge + _COLLAR] = False
        rows = scored[video.frame] & self._first & self.asked
        unseen = int(scored[video.offscreen].sum())
        wrong = (self.p[rows] >= 0.5) != video.speaking[rows]
        return int(wrong.sum()) + unseen, int(video.speaking[rows].sum()) + unseen

    @cached_property
    def _first(self) -> Flags:
        """Labels at over 25 fps can name one face twice in a frame of the grid."""
        frame, face = self.video.frame, self.video.face
        return np.asarray((np.diff(frame, prepend=-1) != 0) | (np.diff(face, prepend=-1) != 0))


def _pool(
    results: Sequence[Result], where: Callable[[Result], Flags] = lambda result: result.asked
) -> tuple[Flags, NDArray[np.float64]]:
    rows = [(result, where(result) & result.asked) for result in results]
    labels = np.concatenate([result.video.speaking[kept] for result, kept in rows])
    return labels, np.concatenate([result.p[kept] for result, kept in rows])


def _competing_false_alarms(results: Sequence[Result]) -> float:
    positives = _pool(results, lambda result: result.video.speaking)[1]
    negatives = _pool(results, lambda result: result.competing & ~result.video.speaking)[1]
    return 100 * false_alarms_at_recall(positives, negatives)


def _diarisation_error(results: Sequence[Result]) -> float:
    wrong, reference = np.sum([result.diarisation for result in results], axis=0)
    return float(100 * wrong / reference) if reference else np.nan


MEASURES: dict[str, Callable[[Sequence[Result]], float]] = {
    "mAP": lambda results: 100 * average_precision(*_pool(results)),
    "mAP_easy": lambda results: 100 * average_precision(*_pool(results, lambda r: ~r.video.hard)),
    "mAP_c": lambda results: 100 * average_precision(*_pool(results, lambda r: r.competing)),
    "FA_c": _competing_false_alarms,
    "DER*": _diarisation_error,
    "tracked": lambda results: 100 * float(np.mean(_pool(results)[1] != MISSED)),
}
