"""The packed training data: arrays that need only NumPy to read."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorcast.units import HOP_SAMPLES, Floats, Samples

PACKED_LEVEL = 10 ** (-26 / 20)
"""The RMS of every packed utterance's speech, and of every noise clip."""
ROOM_SAMPLES = 8000


@dataclass(frozen=True)
class Corpus:
    speech: NDArray[np.int16]
    """Utterances end to end, a speaker's together."""
    labels: NDArray[np.bool_]
    """Whether each hop of `speech` is speech."""
    utterances: NDArray[np.int64]
    """Rows of speaker, first hop and end hop."""
    sources: NDArray[np.int64]
    """Which of the given folders each speaker came from."""
    teacher: Floats
    """Resemblyzer's embedding of each speaker; it has no columns when packed without one."""
    noise: NDArray[np.int16]
    noise_clips: NDArray[np.int64]
    """Rows of first sample and end sample."""
    rooms: Floats
    """Impulse responses, direct path first."""

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        arrays = (np.load(folder / f"{field.name}.npy", mmap_mode="r") for field in fields(cls))
        return cls(*map(np.asarray, arrays))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            np.save(folder / f"{field.name}.npy", getattr(self, field.name))

    @cached_property
    def spans(self) -> NDArray[np.int64]:
        """Each speaker's first hop and end hop."""
        firsts = np.unique(self.utterances[:, 0], return_index=True)[1]
        starts = self.utterances[firsts, 1]
        return np.stack([starts, np.append(starts[1:], len(self.labels))], 1)

    @cached_property
    def speech_hops(self) -> NDArray[np.int64]:
        """How much each speaker says."""
        return np.add.reduceat(self.labels, self.spans[:, 0], dtype=np.int64)

    def hops(self, rows: NDArray[np.int64]) -> Floats:
        """The samples of the given hops, along a new last axis."""
        return unpack(self.speech.reshape(-1, HOP_SAMPLES)[rows])


def pack(samples: Samples) -> NDArray[np.int16]:
    return np.asarray(np.clip(samples * 32768, -32768, 32767).round(), np.int16)


def unpack(samples: NDArray[np.int16]) -> Samples:
    return np.multiply(samples, np.float32(1 / 32768), dtype=np.float32)


def split_speakers(corpus: Corpus) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Speakers for the encoder, and others for the matcher, which must learn from strangers."""
    everyone = np.arange(len(corpus.sources))
    talkative = np.argsort(-corpus.speech_hops, kind="stable")[: max(12, len(everyone) // 4)]
    held_out = np.sort(talkative[1 :: min(6, len(everyone) // 2)])
    return np.setdiff1d(everyone, held_out), held_out
