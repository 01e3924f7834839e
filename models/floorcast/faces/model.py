"""What a face detector offers the tracker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from floorcast.picture import Picture
from floorcast.units import Box

Point = tuple[float, float]
"""x and y, as fractions of the upright picture."""

SCAN_SIDE = 640
"""Pictures are shrunk to this many pixels on their longer side before they are searched."""


@dataclass(frozen=True, slots=True)
class Face:
    box: Box
    """From the forehead to the chin. It may reach past the picture's edge."""
    mouth: Point


class FaceDetector(Protocol):
    """Holds no scene's state, so threads and rooms can share it."""

    name: str

    def scan(self, picture: Picture, known: Sequence[Box] = ()) -> list[Face]:
        """Every face in the picture. `known` says where some were a moment ago."""

    def refind(self, picture: Picture, known: Sequence[Box]) -> list[Face]:
        """The faces near `known`, and any others that cost nothing more to find."""


def side_for(picture: Picture, boxes: Sequence[Box], pixels: int, sides: Sequence[int]) -> int:
    """The first of `sides` at which every box is `pixels` high, or else the last."""
    height = min(box[3] for box in boxes) * picture.height / max(picture.width, picture.height)
    return next((side for side in sides if side * height >= pixels), sides[-1])
