"""Chooses a face detector."""

import logging
from collections.abc import Sequence
from pathlib import Path

from floorcast.errors import FloorcastError
from floorcast.faces.model import Face, FaceDetector
from floorcast.faces.mtcnn import Mtcnn
from floorcast.faces.yunet import YUNET, YuNet
from floorcast.picture import Picture
from floorcast.runtime.downloads import fetch
from floorcast.units import Box

logger = logging.getLogger("floorcast")


class _NoFaces:
    """For sound alone, which should not wait for a detector or download one."""

    name = "none"

    def scan(self, picture: Picture, known: Sequence[Box] = ()) -> list[Face]:
        return []

    refind = scan


def load_face_detector(choice: str = "auto") -> FaceDetector:
    """Takes "yunet", "mtcnn", "none", YuNet's folder or file, or "auto": YuNet if it can."""
    if choice == "none":
        return _NoFaces()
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
