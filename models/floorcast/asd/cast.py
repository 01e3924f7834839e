"""The released CAST-ASD as a streaming speaker detector."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import cv2
import numpy as np

from floorcast.asd.cast_network import CROP_SIDE, CastFrame, CastNetwork, CastScene
from floorcast.asd.leveller import Leveller
from floorcast.asd.model import SceneFrame
from floorcast.runtime.devices import Device
from floorcast.runtime.onnx_backend import OnnxBackend
from floorcast.runtime.published import import_lab, require
from floorcast.units import Box, Pixels
from floorcast.voice.level import in_range

_GREY = 128
_FULL_RANGE = np.clip(np.round((np.arange(256) - 16) * 255 / 219), 0, 255).astype(np.uint8)


@dataclass(frozen=True, slots=True)
class Variant:
    """How one checkpoint's training set showed it faces."""

    window: int
    """Frames that attention over time sees."""
    square: bool
    """A square is cut round the box. Otherwise the box itself is stretched."""
    masks_absent: bool
    """An absent face is black and is no key. Otherwise it is grey and counts like any other."""

    def crop(self, grey: Pixels, box: Box | None) -> Pixels | None:
        """None when there is nothing of the face to see."""
        if box is None:
            return None
        rows, columns = grey.shape
        x, y, width, height = box
        # Rounding first keeps a corner that lies on a pixel from falling to the one before.
        left, right = (int(round(edge * columns, 3)) for edge in (x, x + width))
        top, bottom = (int(round(edge * rows, 3)) for edge in (y, y + height))
        if min(right, columns) <= max(left, 0) or min(bottom, rows) <= max(top, 0):
            return None
        if self.square:
            side = max(right - left, bottom - top)
            left, top = (left + right) // 2 - side // 2, (top + bottom) // 2 - side // 2
            right, bottom = left + side, top + side
        face = cv2.LUT(grey[max(top, 0) : bottom, max(left, 0) : right], _FULL_RANGE)
        if self.square:
            outside = (max(0, n) for n in (-top, bottom - rows, -left, right - columns))
            above, below, before, after = outside
            face = cv2.copyMakeBorder(
                face, above, below, before, after, cv2.BORDER_CONSTANT, value=_GREY
            )
        return cast(Pixels, cv2.resize(face, (CROP_SIDE, CROP_SIDE)))


VARIANTS = {
    "cast": Variant(window=250, square=False, masks_absent=True),
    "cast-msdwild": Variant(window=750, square=True, masks_absent=False),
}


@dataclass(slots=True)
class _State:
    scene: CastScene = field(default_factory=CastScene)
    leveller: Leveller = field(default_factory=Leveller)


class CastDetector:
    def __init__(self, name: str, network: CastNetwork) -> None:
        self.name = name
        self._variant = VARIANTS[name]
        self._network = network
        blank = 0 if self._variant.masks_absent else _GREY
        self._blank = np.full((CROP_SIDE, CROP_SIDE), blank, np.uint8)

    def new_state(self) -> _State:
        return _State()

    def step(
        self, states: Sequence[_State], frames: Sequence[SceneFrame]
    ) -> list[dict[int, float]]:
        prepared = [self._prepare(*pair) for pair in zip(states, frames, strict=True)]
        logits = self._network.step([state.scene for state in states], prepared)
        return [{f: (1 + math.tanh(x / 2)) / 2 for f, x in scene.items()} for scene in logits]

    def _prepare(self, state: _State, frame: SceneFrame) -> CastFrame:
        crops = {face: self._variant.crop(frame.grey, box) for face, box in frame.boxes.items()}
        absent = frozenset(face for face, crop in crops.items() if crop is None)
        return CastFrame(
            state.leveller.level(in_range(frame.audio)),
            {face: self._blank if crop is None else crop for face, crop in crops.items()},
            absent if self._variant.masks_absent else frozenset(),
        )


def load_cast(name: str, device: Device) -> CastDetector:
    faces, mimi = require(name), require("mimi")
    if device is Device.TORCH_CUDA:
        lab = import_lab("torch_backend", "running under torch")
        network = CastNetwork(*lab.load_backends(mimi, faces, VARIANTS[name].window, "cuda"))
    else:
        cuda = device is Device.ONNX_CUDA
        network = CastNetwork(OnnxBackend(mimi, cuda), OnnxBackend(faces, cuda))
    return CastDetector(name, network)
