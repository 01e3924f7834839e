"""Arithmetic on boxes, and cutting them out of pictures."""

from typing import cast

import cv2
import numpy as np

from floorcast.units import Box, Pixels


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def pair_up(first: list[Box], second: list[Box], least_overlap: float) -> dict[int, int]:
    """Indices of `first` to indices of `second`, each used once, the best overlaps first."""
    overlaps = [(overlap(a, b), i, j) for i, a in enumerate(first) for j, b in enumerate(second)]
    pairs: dict[int, int] = {}
    for share, i, j in sorted(overlaps, reverse=True):
        if share >= least_overlap and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


def inside_picture(box: Box) -> Box:
    left, top, right, bottom = (
        min(1.0, max(0.0, edge)) for edge in (box[0], box[1], box[0] + box[2], box[1] + box[3])
    )
    return left, top, right - left, bottom - top


def cut_square(image: Pixels, x: float, y: float, side: float, size: int) -> Pixels:
    """The square centred on pixel (x, y), as `size` pixels a side. The picture's edge repeats."""
    # Averaging whole blocks is several times faster than a general area filter.
    block = 1 if side <= 1.2 * size else 2 if side <= 3 * size else 4
    scale = side / (size * block)
    corner = (1 - size * block) / 2 * scale - 0.5
    square = cv2.warpAffine(
        image,
        np.array([[scale, 0, x + corner], [0, scale, y + corner]]),
        (size * block, size * block),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    while len(square) > size:
        square = cv2.resize(square, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cast(Pixels, square)
