"""Soft-edged shapes on an image, placed in a coordinate system of the caller's choosing."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline

from floorcast.units import Floats

Colour = tuple[int, int, int]
"""Red, green, blue."""
Point = tuple[float, float]
Outline = NDArray[np.float64]

# Shapes are filled at this many times the resolution, so that lips move by parts of a pixel.
_FINE = 4


def blob(points: Sequence[Point]) -> Outline:
    """A smooth closed curve through the points."""
    spline = CubicSpline(np.arange(len(points) + 1), [*points, points[0]], bc_type="periodic")
    return np.asarray(spline(np.linspace(0, len(points), 12 * len(points))))


def mirrored(right_half: Sequence[Point]) -> Outline:
    """A blob that is symmetric about x = 0, from its top, its right side and its bottom."""
    return blob([*right_half, *((-x, y) for x, y in reversed(right_half[1:-1]))])


def oval(x: float, y: float, half_width: float, half_height: float) -> Outline:
    angle = np.linspace(0, 2 * np.pi, 48)
    return np.stack([x + half_width * np.cos(angle), y + half_height * np.sin(angle)], axis=1)


def rectangle(x: float, y: float, width: float, height: float) -> Outline:
    return np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], float)


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(value * factor)) for value in colour)
    return red, green, blue


class Pen:
    def __init__(
        self, image: Floats, origin: Point = (0, 0), scale: float = 1, degrees: float = 0
    ) -> None:
        self._image = image
        self._origin = np.array(origin)
        self._scale = scale
        self._turn = cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2].T

    def fill(
        self,
        outline: ArrayLike,
        colour: Colour,
        *,
        alpha: float = 1,
        blur: float = 0,
        within: Outline | None = None,
    ) -> None:
        points = self._place(outline)
        sigma = blur * self._scale
        size = self._image.shape[1::-1]
        low = np.clip(points.min(axis=0) - 3 * sigma - 1, 0, size).astype(int)
        high = np.clip(points.max(axis=0) + 3 * sigma + 2, 0, size).astype(int)
        if (high <= low).any():
            return
        mask = _coverage(points - low, high - low)
        if sigma:
            mask = cv2.GaussianBlur(mask, (0, 0), sigma).astype(np.float32)
        if within is not None:
            mask *= _coverage(self._place(within) - low, high - low)
        patch = self._image[low[1] : high[1], low[0] : high[0]]
        patch += (np.array(colour, np.float32) - patch) * (alpha * mask[..., None])

    def _place(self, outline: ArrayLike) -> Outline:
        return np.asarray(np.asarray(outline) @ self._turn + self._origin)


def _coverage(points: Outline, size: NDArray[np.int64]) -> Floats:
    width, height = int(size[0]), int(size[1])
    fine = np.zeros((height * _FINE, width * _FINE), np.uint8)
    cv2.fillPoly(fine, [np.round(points * _FINE).astype(np.int32)], 255)
    coarse = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(coarse / 255, np.float32)
