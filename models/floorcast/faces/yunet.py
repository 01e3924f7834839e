"""YuNet (Wu, Peng and Yu, 2023), run by OpenCV."""

import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from floorcast.errors import FloorcastError
from floorcast.faces.model import SCAN_SIDE, Face, side_for
from floorcast.picture import Picture
from floorcast.runtime.downloads import HubFile
from floorcast.units import Box

YUNET = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
# Under about this height in pixels, the mouth's corners are placed poorly.
_USEFUL_HEIGHT = 44
# YuNet puts the mouth this many face heights above where MTCNN does.
_MOUTH_DROP = 0.03
_SIDES = (SCAN_SIDE // 4, SCAN_SIDE // 2, SCAN_SIDE)


class YuNet:
    name = "yunet"

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        # OpenCV warns about a setting that it chooses itself.
        log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            self._network = cv2.FaceDetectorYN.create(str(path), "", (32, 32), 0.6, 0.3)
            self._network.detect(np.zeros((32, 32, 3), np.uint8))
        except cv2.error as error:
            raise FloorcastError(f"{path} is not a YuNet face detector") from error
        finally:
            cv2.utils.logging.setLogLevel(log_level)

    def scan(self, picture: Picture, known: Sequence[Box] = ()) -> list[Face]:
        return self._detect(picture, SCAN_SIDE)

    def refind(self, picture: Picture, known: Sequence[Box]) -> list[Face]:
        return self._detect(picture, side_for(picture, known, _USEFUL_HEIGHT, _SIDES))

    def _detect(self, picture: Picture, side: int) -> list[Face]:
        image = picture.bgr(side)
        size = (image.shape[1], image.shape[0])
        with self._lock:
            self._network.setInputSize(size)
            _, rows = self._network.detect(image)
        faces = []
        for row in () if rows is None else rows:
            corner, extent, *_, left, right = row[:14].reshape(7, 2) / size
            x, y, width, height, mouth_x, mouth_y = map(
                float, (*corner, *extent, *(left + right) / 2)
            )
            faces.append(Face((x, y, width, height), (mouth_x, mouth_y + _MOUTH_DROP * height)))
        return faces
