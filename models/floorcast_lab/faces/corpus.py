"""The packed training data: arrays that need only NumPy to read."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorcast.errors import FloorcastError


@dataclass(frozen=True)
class Corpus:
    """Positions are 25 Hz frames. Person i's own voice is voice i; other voices have no face."""

    sound: NDArray[np.int16]
    """(frames, 640): the voices end to end, then the noises."""
    speech: NDArray[np.bool_]
    """Whether each frame of `sound` is speech."""
    voices: NDArray[np.int64]
    """Rows of first frame and end frame in `sound`."""
    noises: NDArray[np.int64]
    motion: NDArray[np.float16]
    """Mouth motion: each look lasts as long as its person's voice."""
    looks: NDArray[np.int64]
    """Rows of person and first row in `motion`. A look is their footage through one camera."""
    dubs: NDArray[np.int64]
    """Rows of voice, person and first entry in `dub_frames`."""
    dub_frames: NDArray[np.int32]
    """For each frame of a dubbed voice, the person's frame that sounds most like it."""

    @classmethod
    def load(cls, path: Path) -> "Corpus":
        try:
            with np.load(path) as arrays:
                return cls(**{field.name: arrays[field.name] for field in fields(cls)})
        except (OSError, ValueError, KeyError) as error:
            raise FloorcastError(f"cannot read the packed data {path}: {error}") from error

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.npz")
        np.savez(partial, **{field.name: getattr(self, field.name) for field in fields(self)})
        partial.replace(path)
