"""What the bundled detector sees of a face: how the region round its mouth changes."""

import cv2
import numpy as np

from floorcast.faces.boxes import cut_square
from floorcast.units import Floats, Pixels

CELLS = 8
CHANNELS = 4
"""Flow to the right, flow downwards, change of brightness, and change of horizontal edges."""
GRID_SIZE = CELLS * CELLS * CHANNELS
MOTION_SIZE = GRID_SIZE + 3
"""The grid, the head's own motion in x and y, and the frames between the two pictures."""

LONGEST_HOLD = 6
"""A slow camera's motion stands for this many frames. After that the picture has frozen."""

_SIZE = 32
# In face heights: from the tip of the nose to the chin.
_SIDE, _RISE = 0.7, 0.03
_CONTRAST, _CONTRAST_FLOOR = 50.0, 4.0
_STILL_ROWS = 2


def mouth_motion(before: Pixels, after: Pixels, x: float, y: float, height: float) -> Floats:
    """The grid and the head's motion, for a face `height` pixels high with its mouth at (x, y)."""
    square = (x, y - _RISE * height, _SIDE * height, _SIZE)
    old, new = cut_square(before, *square), cut_square(after, *square)
    gain = _CONTRAST / (cv2.meanStdDev(new)[1].item() + _CONTRAST_FLOOR)
    old_f, new_f = (np.multiply(crop, gain, dtype=np.float32) for crop in (old, new))
    flow = np.empty((_SIZE, _SIZE, 2), np.float32)
    cv2.calcOpticalFlowFarneback(old_f, new_f, flow, 0.5, 0, 5, 2, 5, 1.1, 0)
    cells = cv2.resize(flow, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    # The nose and cheeks move with the head, so what is left belongs to the lips and jaw.
    head = cells[:_STILL_ROWS, 1:-1].sum(axis=(0, 1)) / (_STILL_ROWS * (CELLS - 2))
    steadied = cv2.getRectSubPix(old_f, (_SIZE, _SIZE), ((_SIZE - 1) / 2 - head).tolist())
    edges = [np.abs(cv2.Sobel(crop, -1, 0, 1, scale=0.25)) for crop in (steadied, new_f)]
    change = cv2.merge([new_f - steadied, edges[1] - edges[0]])
    change = cv2.resize(change, (CELLS, CELLS), interpolation=cv2.INTER_AREA) * (3 / _CONTRAST)
    return np.concatenate([cv2.merge([cells - head, change]).ravel(), head], dtype=np.float32)


class MouthReader:
    """Gives one face's motion per frame of the grid, whatever the camera's rate."""

    def __init__(self) -> None:
        self._grey: Pixels | None = None
        self._frames = 0
        self._motion = np.zeros(MOTION_SIZE, np.float32)

    def read(self, grey: Pixels, x: float, y: float, height: float) -> Floats:
        """The mouth's place and the face's height are fractions of the picture."""
        self._frames += 1
        before = self._grey
        if grey is not before:
            self._motion = np.zeros(MOTION_SIZE, np.float32)
            if before is not None:
                rows, columns = grey.shape
                if before.shape != grey.shape:
                    before = np.asarray(cv2.resize(before, (columns, rows)), np.uint8)
                motion = mouth_motion(before, grey, x * columns, y * rows, height * rows)
                self._motion[:-1] = motion / self._frames
                self._motion[-1] = min(self._frames, LONGEST_HOLD)
            self._grey, self._frames = grey, 0
        elif self._frames >= LONGEST_HOLD:
            self._motion = np.zeros(MOTION_SIZE, np.float32)
        return self._motion
