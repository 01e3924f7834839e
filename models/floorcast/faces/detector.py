"""Chooses a face detector."""

import logging
from pathlib import Path

from floorcast.errors import FloorcastError
from floorcast.faces.model import FaceDetector
from floorcast.faces.mtcnn import Mtcnn
from floorcast.faces.yunet import YUNET, YuNet
from floorcast.runtime.downloads import fetch

logger = logging.getLogger("floorcast")


def load_face_detector(choice: str = "auto") -> FaceDetector:
    """`choice` is "yunet", "mtcnn", YuNet's folder or file, or "auto": YuNet if it can be had."""
    if choice == "mtcnn":
        return Mtcnn()
    if choice == "yunet":
        return YuNet(fetch(YUNET))
    if choice == "auto":
        try:
            return YuNet(fetch(YUNET))
        except FloorcastError as error:
            logger.warning("finding faces with MTCNN instead of YuNet: %s", error)
            return Mtcnn()
    if not Path(choice).exists():
        raise FloorcastError(
            f"unknown face detector {choice!r}: give auto, yunet, mtcnn, or YuNet's folder or file"
        )
    return YuNet(fetch(YUNET, Path(choice)))
