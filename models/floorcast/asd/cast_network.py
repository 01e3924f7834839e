"""CAST-ASD and Mimi, joined: crops and levelled audio in, logits out, for many scenes at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from floorcast.asd.peers import peer_table
from floorcast.runtime.steps import Backend, Row, Stepper
from floorcast.units import FRAME_SAMPLES, Floats, Pixels, Samples

CROP_SIDE = 112
CHUNK_SAMPLES = 2 * FRAME_SAMPLES
LATENT_WIDTH = 512


@dataclass(frozen=True, slots=True)
class CastFrame:
    audio: Samples
    crops: Mapping[int, Pixels]
    """By face. A face that is not listed has left."""
    masked: frozenset[int] = frozenset()
    """The faces whose crop the backbone must not attend to."""


@dataclass(slots=True)
class _Soundtrack:
    row: Row
    pending: list[Samples] = field(default_factory=list)
    latent: Floats = field(default_factory=lambda: np.zeros(LATENT_WIDTH, np.float32))


@dataclass(slots=True)
class CastScene:
    faces: dict[int, Row] = field(default_factory=dict)
    sound: _Soundtrack | None = None
    """Dropped while there is no face, so an empty picture costs nothing."""


class CastNetwork:
    def __init__(self, mimi: Backend, cast: Backend) -> None:
        self._mimi, self._cast = Stepper(mimi), Stepper(cast)

    def step(
        self, scenes: Sequence[CastScene], frames: Sequence[CastFrame]
    ) -> list[dict[int, float]]:
        """Advances each scene in place by one frame, and gives each face's logit."""
        heard = []
        for scene, frame in zip(scenes, frames, strict=True):
            scene.faces = {f: scene.faces.get(f) or self._cast.new_row() for f in frame.crops}
            if frame.crops:
                scene.sound = scene.sound or _Soundtrack(self._mimi.new_row())
                heard.append((scene, scene.sound, frame))
            else:
                scene.sound = None
        if not heard:
            return [{} for _ in scenes]
        # A frame hears the last chunk that ended before it began: the weights expect this lag.
        self._encode([sound for _, sound, _ in heard if len(sound.pending) == 2])
        for _, sound, frame in heard:
            sound.pending.append(frame.audio)
        counts = [len(frame.crops) for _, _, frame in heard]
        present = [face not in frame.masked for _, _, frame in heard for face in frame.crops]
        # Few distinct widths mean few CUDA graphs.
        peers = np.pad(peer_table(counts), [(0, 0), (0, -max(counts) % 8)], constant_values=-1)
        inputs = {
            "crops": np.stack([crop for _, _, frame in heard for crop in frame.crops.values()]),
            "latents": np.repeat([sound.latent for _, sound, _ in heard], counts, axis=0),
            "present": np.array(present, np.float32),
            "peers": peers,
        }
        rows = [row for scene, _, _ in heard for row in scene.faces.values()]
        logits = iter(self._cast.step(rows, inputs).tolist())
        return [{face: next(logits) for face in scene.faces} for scene in scenes]

    def _encode(self, sounds: Sequence[_Soundtrack]) -> None:
        if not sounds:
            return
        chunks = np.array([sound.pending for sound in sounds], np.float32)
        rows = [sound.row for sound in sounds]
        latents = self._mimi.step(rows, {"samples": chunks.reshape(-1, CHUNK_SAMPLES)})
        for sound, latent in zip(sounds, latents, strict=True):
            sound.latent, sound.pending = latent, []
