"""One video frame, converted only as far as a reader asks."""

from functools import cached_property
from typing import Self, cast

import cv2
import numpy as np

from floorcast.errors import FloorcastError
from floorcast.limits import MAX_PICTURE_PIXELS
from floorcast.units import Pixels

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


def check_picture_size(width: int, height: int) -> None:
    if width * height > MAX_PICTURE_PIXELS:
        raise FloorcastError(
            f"a {width}x{height} picture is over the limit of {MAX_PICTURE_PIXELS:,} pixels"
        )


class Picture:
    """Limited-range I420 planes, and the clockwise turn in degrees that makes them upright."""

    def __init__(self, y: Pixels, u: Pixels, v: Pixels, rotation: int = 0) -> None:
        if rotation and rotation not in _TURNS:
            raise FloorcastError(f"rotation must be 0, 90, 180 or 270, not {rotation}")
        check_picture_size(y.shape[1], y.shape[0])
        self._planes = (y, u, v)
        self._rotation = rotation
        self.height: int = y.shape[1] if rotation % 180 else y.shape[0]
        self.width: int = y.shape[0] if rotation % 180 else y.shape[1]

    @classmethod
    def from_bgr(cls, bgr: Pixels) -> Self:
        height, width = bgr.shape[0] & ~1, bgr.shape[1] & ~1
        packed = cast(Pixels, cv2.cvtColor(bgr[:height, :width], cv2.COLOR_BGR2YUV_I420))
        u, v = packed[height:].reshape(2, height // 2, width // 2)
        return cls(packed[:height], u, v)

    @cached_property
    def grey(self) -> Pixels:
        """The upright Y plane (16 to 235)."""
        return self._upright(self._planes[0])

    @property
    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        """The upright Y, U and V planes."""
        return self.grey, self._upright(self._planes[1]), self._upright(self._planes[2])

    def bgr(self, longest_side: int | None = None) -> Pixels:
        """The upright picture in colour, shrunk if it is larger than `longest_side`."""
        height, width = self._planes[0].shape
        scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
        half = (max(1, round(width * scale) // 2), max(1, round(height * scale) // 2))
        sizes = [(2 * half[0], 2 * half[1]), half, half]
        planes = [
            cv2.resize(plane, size, interpolation=cv2.INTER_AREA).ravel()
            for plane, size in zip(self._planes, sizes, strict=True)
        ]
        packed = np.concatenate(planes).reshape(-1, 2 * half[0])
        return self._upright(cast(Pixels, cv2.cvtColor(packed, cv2.COLOR_YUV2BGR_I420)))

    def _upright(self, image: Pixels) -> Pixels:
        return cast(Pixels, cv2.rotate(image, _TURNS[self._rotation])) if self._rotation else image
