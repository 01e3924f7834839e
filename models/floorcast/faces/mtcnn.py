"""MTCNN (Zhang et al., 2016): the face detector that needs no download.

Its weights come in the `mtcnn` wheel. The three graphs in `weights/` hold only byte offsets into
that wheel's files, so nothing is unpickled and its code, which wants TensorFlow, is not imported.
"""

import hashlib
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import cast

import cv2
import lz4.frame
import numpy as np
import onnxruntime as ort

from floorcast.errors import FloorcastError
from floorcast.faces.boxes import cut_square
from floorcast.faces.model import SCAN_SIDE, Face, side_for
from floorcast.limits import MAX_FACES
from floorcast.picture import Picture
from floorcast.runtime.session import BUNDLED_WEIGHTS, open_session
from floorcast.units import Box, Floats, Pixels

_CHECKSUMS = {
    "pnet": "ea6b0c3e685ebee3165326ad6484acc95f2ef78f1c94fbf40a55704fa989f7b5",
    "rnet": "cb00e6460f3c98b0bfafaba3c0a0ded4bdf6e62cee7174d969e8670d7e757fee",
    "onet": "94f6ea2f4cf985275ee958cdd762d17b6009348a4fb9d8c6be39ba73ffd22ca3",
}
_CELL, _CELL_STRIDE = 12, 2
_SMALLEST_FACE = 30
_PYRAMID_STEP = 0.709
_PROPOSE, _REFINE, _ACCEPT = 0.7, 0.7, 0.9
# A face that was there a moment ago needs less proof, which keeps it through turns of the head.
_KEEP = 0.4


def wheel_weights(network: str) -> bytes:
    """The wheel's weight file for "pnet", "rnet" or "onet", decompressed."""
    path = distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{network}.lz4")
    packed = Path(str(path)).read_bytes()
    if hashlib.sha256(packed).hexdigest() != _CHECKSUMS[network]:
        raise FloorcastError(f"mtcnn's {network}.lz4 has changed: reinstall mtcnn==1.0.0")
    return cast(bytes, lz4.frame.decompress(packed))


def _open(network: str) -> ort.InferenceSession:
    graph = BUNDLED_WEIGHTS / f"mtcnn-{network}.onnx"
    return open_session(graph, files={network: wheel_weights(network)})


class Mtcnn:
    """Inside, boxes are rows of left, top, right and bottom, in pixels."""

    name = "mtcnn"

    def __init__(self) -> None:
        self._pnet, self._rnet, self._onet = _open("pnet"), _open("rnet"), _open("onet")

    def scan(self, picture: Picture, known: Sequence[Box] = ()) -> list[Face]:
        image = picture.bgr(SCAN_SIDE)
        old = self.refind(picture, known) if known else []
        taken = _to_corners([face.box for face in old], image)
        new = _outside(self._refine(image, _outside(self._propose(image), taken)), taken)
        return old + self._confirm(image, new, _ACCEPT)

    def refind(self, picture: Picture, known: Sequence[Box]) -> list[Face]:
        # The last network looks at 48 pixels, so small faces are worth a larger picture.
        image = picture.bgr(side_for(picture, known, 48, (SCAN_SIDE, 2 * SCAN_SIDE)))
        return self._confirm(image, _to_corners(known, image), _KEEP)

    def _propose(self, image: Pixels) -> Floats:
        height, width = image.shape[:2]
        # Small pictures are searched for smaller faces, since it costs them little.
        scale = _CELL / max(20.0, _SMALLEST_FACE * max(width, height) / SCAN_SIDE)
        found = [np.zeros((0, 5), np.float32)]
        level, shrink = image, cv2.INTER_AREA
        while min(width, height) * scale >= _CELL:
            size = (round(width * scale), round(height * scale))
            level = cast(Pixels, cv2.resize(level, size, interpolation=shrink))
            shifts, scores = self._pnet.run(None, {"image": level[None]})
            rows, columns = np.nonzero(scores[0, 1] > _PROPOSE)
            corner = np.stack([columns, rows], axis=1) * _CELL_STRIDE
            cells = np.hstack([corner, corner + _CELL]) + _CELL * shifts[0][:, rows, columns].T
            found.append(np.column_stack([cells / scale, scores[0, 1, rows, columns]]))
            scale, shrink = scale * _PYRAMID_STEP, cv2.INTER_LINEAR
        boxes = np.concatenate(found)
        return boxes[_suppress(boxes[:, :4], boxes[:, 4], 0.5)[: 6 * MAX_FACES], :4]

    def _refine(self, image: Pixels, boxes: Floats) -> Floats:
        if not len(boxes):
            return boxes
        boxes, scores, _ = _examine(self._rnet, image, boxes, 24)
        boxes, scores = boxes[scores > _REFINE], scores[scores > _REFINE]
        return boxes[_suppress(boxes, scores, 0.4)[: 2 * MAX_FACES]]

    def _confirm(self, image: Pixels, boxes: Floats, least_score: float) -> list[Face]:
        if not len(boxes):
            return []
        boxes, scores, points = _examine(self._onet, image, boxes, 48)
        size = np.array(image.shape[1::-1])
        faces = []
        for i in _suppress(boxes, scores * (scores > least_score), 0.3):
            x, y, right, bottom = (boxes[i] / np.tile(size, 2)).tolist()
            mouth_x, mouth_y = (points[i, :, 3:].mean(axis=1) / size).tolist()
            faces.append(Face((x, y, right - x, bottom - y), (mouth_x, mouth_y)))
        return faces


def _examine(
    network: ort.InferenceSession, image: Pixels, boxes: Floats, size: int
) -> tuple[Floats, Floats, Floats]:
    """Better boxes, their scores, and (boxes, x or y, 5) landmarks if the network gives them."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
    crops = [cut_square(image, x, y, s, size) for x, y, s in np.hstack([centres, sides]).tolist()]
    outputs = network.run(None, {"image": np.stack(crops)})
    corner = centres - sides / 2
    points = corner[:, :, None] + sides[:, :, None] * outputs[-2].reshape(len(boxes), 2, -1)
    return np.hstack([corner, corner + sides]) + sides * outputs[0], outputs[-1][:, 1], points


def _to_corners(boxes: Sequence[Box], image: Pixels) -> Floats:
    corners = np.array([(x, y, x + w, y + h) for x, y, w, h in boxes]).reshape(-1, 4)
    return np.asarray(corners * np.tile(image.shape[1::-1], 2), np.float32)


def _outside(boxes: Floats, others: Floats) -> Floats:
    """The boxes whose centres lie in none of `others`."""
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    within = ((centres > others[:, :2]) & (centres < others[:, 2:])).all(axis=2)
    return np.asarray(boxes[np.count_nonzero(within, axis=1) == 0])


def _suppress(boxes: Floats, scores: Floats, most_overlap: float) -> list[int]:
    """Indices of the boxes with a score above zero that no better box overlaps, best first."""
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    return [int(i) for i in cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0.0, most_overlap)]
