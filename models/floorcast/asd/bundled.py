"""The active speaker detector that comes in the wheel: mouth motion against sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorcast.asd.model import SceneFrame
from floorcast.asd.motion import MOTION_SIZE, MouthReader
from floorcast.asd.peers import peer_table
from floorcast.errors import FloorcastError
from floorcast.runtime.session import BUNDLED_WEIGHTS, open_session
from floorcast.units import FRAME_SECONDS, Floats, Samples
from floorcast.voice.level import in_range
from floorcast.voice.mel import LogMel

MEL = LogMel(bands=64, window=512)
# Where the mouth lies in a face's box when the face detector does not say.
_MOUTH_X, _MOUTH_Y = 0.5, 0.75


@dataclass(slots=True)
class _Face:
    memory: Floats
    reader: MouthReader = field(default_factory=MouthReader)
    offset: float = 0.0


@dataclass(slots=True)
class SceneState:
    memory: Floats
    sound: Samples
    faces: dict[int, _Face] = field(default_factory=dict)

    @property
    def offsets(self) -> dict[int, float]:
        """The running estimate, for each face, of how many seconds its sound lags its lips."""
        return {number: face.offset for number, face in self.faces.items()}


class BundledDetector:
    """`weights` is a file that `floorcast train faces` wrote; by default, the shipped one."""

    def __init__(self, weights: Path | None = None) -> None:
        self.name = weights.name if weights else "bundled"
        path = weights or BUNDLED_WEIGHTS / "asd.onnx"
        try:
            self._session = open_session(path)
            shapes = {node.name: node.shape for node in self._session.get_inputs()}
            self._scene_size, self._face_size = shapes["scene_state"][1], shapes["face_state"][1]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise FloorcastError(f"{path} is not a model from `floorcast train faces`") from error
        self._hears_samples = "samples" in shapes

    def new_state(self) -> SceneState:
        return SceneState(np.zeros(self._scene_size, np.float32), np.zeros(MEL.history, np.float32))

    def step(
        self, states: Sequence[SceneState], frames: Sequence[SceneFrame]
    ) -> list[dict[int, float]]:
        scenes, motions = [], []
        for state, frame in zip(states, frames, strict=True):
            state.sound = np.concatenate([state.sound[-MEL.history :], frame.audio])
            state.faces = {n: state.faces.get(n) or self._new_face() for n in frame.boxes}
            motions += [_motion(face, number, frame) for number, face in state.faces.items()]
            if state.faces:
                scenes.append(state)
        p = iter(self._run(scenes, motions) if scenes else ())
        return [{number: next(p) for number in state.faces} for state in states]

    def _new_face(self) -> _Face:
        return _Face(np.zeros(self._face_size, np.float32))

    def _run(self, scenes: list[SceneState], motions: list[Floats]) -> list[float]:
        faces = [face for scene in scenes for face in scene.faces.values()]
        counts = tuple(len(scene.faces) for scene in scenes)
        sound = in_range(np.array([scene.sound for scene in scenes]))
        p, offsets, scene_memory, face_memory = self._session.run(
            None,
            {
                **({"samples": sound} if self._hears_samples else {"mel": MEL(sound)}),
                "motion": np.array(motions),
                **_grouping(counts),
                "scene_state": np.array([scene.memory for scene in scenes]),
                "face_state": np.array([face.memory for face in faces]),
            },
        )
        for scene, memory in zip(scenes, scene_memory, strict=True):
            scene.memory = memory
        for face, memory, offset in zip(faces, face_memory, offsets.tolist(), strict=True):
            face.memory, face.offset = memory, offset * FRAME_SECONDS
        return [float(value) for value in p]


@lru_cache(maxsize=16)
def _grouping(counts: tuple[int, ...]) -> dict[str, NDArray[np.int64]]:
    """Which faces share a scene. It seldom changes from one frame to the next."""
    return {"scene": np.repeat(np.arange(len(counts)), counts), "peers": peer_table(counts)}


def _motion(face: _Face, number: int, frame: SceneFrame) -> Floats:
    box = frame.boxes[number]
    if box is None:
        face.reader = MouthReader()
        return np.zeros(MOTION_SIZE, np.float32)
    x, y, width, height = box
    mouth = frame.mouths.get(number, (x + _MOUTH_X * width, y + _MOUTH_Y * height))
    return face.reader.read(frame.grey, *mouth, height)
