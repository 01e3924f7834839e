"""Whole recordings as samples."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from floorcast.errors import FloorcastError
from floorcast.limits import MAX_ENROLMENT_SECONDS
from floorcast.media.file import MediaFile
from floorcast.media.resampler import Resampler
from floorcast.units import SAMPLE_RATE, Samples

__all__ = ["AudioSource", "Resampler", "load_samples", "read_audio"]

AudioSource = str | os.PathLike[str] | NDArray[Any]
_MAX_CHANNELS = 64


def read_audio(path: str | os.PathLike[str], max_seconds: float = math.inf) -> Samples:
    """The sound of any audio or video file."""
    file = MediaFile(path)
    file.require_audio()
    chunks, count = [], 0
    for chunk in file.audio():
        chunks.append(chunk.samples)
        count += len(chunk.samples)
        _check_length(str(path), count / SAMPLE_RATE, max_seconds)
    return np.concatenate(chunks)


def load_samples(source: AudioSource, sample_rate: int = SAMPLE_RATE) -> Samples:
    """An enrolment recording, from a file or from an array at `sample_rate`."""
    if not isinstance(source, np.ndarray):
        return read_audio(source, MAX_ENROLMENT_SECONDS)
    # torchaudio and librosa put channels first; soundfile and LiveKit put them last.
    pcm = source.T if source.ndim == 2 and len(source) <= _MAX_CHANNELS else source
    _check_length("the array", len(pcm) / max(sample_rate, 1), MAX_ENROLMENT_SECONDS)
    resampler = Resampler()
    return np.concatenate([resampler.convert(pcm, sample_rate), resampler.flush()])


def _check_length(name: str, seconds: float, limit: float) -> None:
    if seconds > limit:
        raise FloorcastError(f"{name} is too long: the limit is {limit:g} s")
