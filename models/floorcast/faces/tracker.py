"""Follows the faces of one camera: detects now and then, and matches patches in between."""

import itertools
import math
from dataclasses import dataclass

import cv2

from floorcast.faces.boxes import cut_square, pair_up
from floorcast.faces.model import Face, FaceDetector
from floorcast.limits import MAX_FACES
from floorcast.picture import Picture
from floorcast.units import Box, Pixels

# Intervals are in frames of the 25 Hz grid.
_REFIND_EVERY = 8
_SCAN_EVERY = 32
_SCAN_EMPTY_EVERY = 12
_LONGEST_GAP = 30
# Detectors miss profiles and covered mouths, so a face that still looks the same is kept longer.
_LONGEST_UNDETECTED = 100
_LEAST_OVERLAP = 0.3
_SMOOTHING = 0.5
# A face is _PATCH pixels high in its patch, which is searched _REACH pixels each way.
_PATCH, _REACH = 20, 5
_LEAST_MATCH = 0.55


@dataclass(slots=True)
class _Track:
    face: Face
    patch: Pixels
    detected: int
    """The frame of the latest detection."""
    visible: bool = True
    confirmed: bool = False
    """It has been detected more than once."""

    def expired(self, frame: int) -> bool:
        patience = _LONGEST_UNDETECTED if self.visible and self.confirmed else _LONGEST_GAP
        return frame - self.detected > patience


class Tracker:
    def __init__(self, detector: FaceDetector) -> None:
        self._detector = detector
        self._tracks: dict[int, _Track] = {}
        self._ids = itertools.count()
        self._picture: Picture | None = None
        self._frame = 0
        self._scanned = self._refound = -math.inf

    def reset(self) -> None:
        """Forgets the faces. Their ids are not used again."""
        self._tracks.clear()
        self._picture = None
        self._scanned = -math.inf

    def update(self, picture: Picture, effort: int = 1) -> dict[int, Face]:
        """Advances by one frame, detecting `effort` times less often than usual."""
        self._frame += 1
        if picture is not self._picture:
            if self._picture and _turned(self._picture, picture):
                self.reset()
            self._picture = picture
            self._look(picture, effort)
        return {face: track.face for face, track in self._tracks.items()}

    def visible(self, face: int) -> bool:
        """False during a short gap, when `update` gives the face's last known place."""
        return self._tracks[face].visible

    def _look(self, picture: Picture, effort: int) -> None:
        tracks = self._tracks.values()
        just_lost = False
        for track in tracks:
            was_visible = track.visible
            _follow(track, picture)
            just_lost |= was_visible and not track.visible
        known = [track.face.box for track in tracks]
        settled = bool(tracks) and all(track.detected == self._refound for track in tracks)
        if self._frame - self._scanned >= effort * (_SCAN_EVERY if settled else _SCAN_EMPTY_EVERY):
            self._scanned = self._frame
            self._absorb(self._detector.scan(picture, known), picture)
        elif known and self._frame - self._refound >= effort * (2 if just_lost else _REFIND_EVERY):
            self._absorb(self._detector.refind(picture, known), picture)

    def _absorb(self, found: list[Face], picture: Picture) -> None:
        self._refound = self._frame
        tracks = list(self._tracks.values())
        pairs = pair_up(
            [_reach(f) for f in found], [_reach(t.face) for t in tracks], _LEAST_OVERLAP
        )
        for i, face in enumerate(found):
            if i in pairs:
                track = tracks[pairs[i]]
                track.face = _blend(track.face, face) if track.visible else face
                track.patch = _surroundings(track.face, picture)[_REACH:-_REACH, _REACH:-_REACH]
                track.detected, track.visible, track.confirmed = self._frame, True, True
            elif len(self._tracks) < MAX_FACES:
                patch = _surroundings(face, picture)[_REACH:-_REACH, _REACH:-_REACH]
                self._tracks[next(self._ids)] = _Track(face, patch, self._frame)
        self._tracks = {n: t for n, t in self._tracks.items() if not t.expired(self._frame)}


def _turned(before: Picture, after: Picture) -> bool:
    """Whether the shape changed by more than a simulcast layer's rounding."""
    return not 0.9 < before.width * after.height / (before.height * after.width) < 1.1


def _reach(face: Face) -> Box:
    """Twice the box, so that a face keeps its id over a jump of nearly its own width."""
    x, y, width, height = face.box
    return x - width / 2, y - height / 2, 2 * width, 2 * height


def _surroundings(face: Face, picture: Picture) -> Pixels:
    x, y, width, height = face.box
    size = _PATCH + 2 * _REACH
    centre = (x + width / 2) * picture.width, (y + height / 2) * picture.height
    return cut_square(picture.grey, *centre, height * picture.height * size / _PATCH, size)


def _follow(track: _Track, picture: Picture) -> None:
    match = cv2.matchTemplate(_surroundings(track.face, picture), track.patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (column, row) = cv2.minMaxLoc(match)
    track.visible = best >= _LEAST_MATCH
    if track.visible:
        (x, y, width, height), (mouth_x, mouth_y) = track.face.box, track.face.mouth
        step = height / _PATCH
        dx = (_peak(match[row].tolist(), column) - _REACH) * step * picture.height / picture.width
        dy = (_peak(match[:, column].tolist(), row) - _REACH) * step
        track.face = Face((x + dx, y + dy, width, height), (mouth_x + dx, mouth_y + dy))


def _peak(values: list[float], at: int) -> float:
    """The top of the parabola through the largest value and its neighbours."""
    if not 0 < at < len(values) - 1:
        return at
    before, top, after = values[at - 1 : at + 2]
    return at + (after - before) / (2 * max(2 * top - before - after, 1e-6))


def _blend(old: Face, new: Face) -> Face:
    x, y, width, height, mouth_x, mouth_y = (
        _SMOOTHING * a + (1 - _SMOOTHING) * b
        for a, b in zip((*old.box, *old.mouth), (*new.box, *new.mouth), strict=True)
    )
    return Face((x, y, width, height), (mouth_x, mouth_y))
