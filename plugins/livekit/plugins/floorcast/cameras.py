"""Decides which cameras to receive, and how large. Decoding them is most of a room's cost."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from livekit import rtc

from floorcast.floor.events import ParticipantState

from .clock import now
from .tracks import TrackReader

LOW = rtc.VideoQuality.VIDEO_QUALITY_LOW
MEDIUM = rtc.VideoQuality.VIDEO_QUALITY_MEDIUM
HIGH = rtc.VideoQuality.VIDEO_QUALITY_HIGH
Layer: TypeAlias = rtc.VideoQuality.ValueType

# The shorter side of the layers that LiveKit's SDKs send below the full picture.
_LAYER_SIDES = {LOW: 180, MEDIUM: 360}
_USABLE_FACE_PIXELS = 48
# A face must be this much larger to step down, so that one at the edge does not flap.
_MARGIN = 1.25

_LATE_SECONDS = 0.15
_LATE_REPORTS = 2
_CALM_REPORTS = 3
_MOST_CALM_REPORTS = 30
# A few cameras are kept, unless voices are so late that events are of no use.
_FEW_CAMERAS = 3
_VERY_LATE_SECONDS = 0.6


def smallest_layer(participant: ParticipantState, current: Layer) -> Layer:
    """The smallest simulcast layer in which all of this camera's faces are usable."""
    if not participant.faces or participant.aspect is None:
        return MEDIUM
    height = min(face.box[3] for face in participant.faces) / min(1.0, participant.aspect)
    for layer, side in _LAYER_SIDES.items():
        if height * side >= _USABLE_FACE_PIXELS * (_MARGIN if layer < current else 1):
            return layer
    return HIGH


class CameraBudget:
    """While voices run late, halves the cameras received, keeping the latest speakers'."""

    def __init__(self) -> None:
        self._allowed = math.inf
        self._late = self._calm = 0
        self._patience = _CALM_REPORTS
        self._trying_more = False

    def update(self, delay: float, cameras: int) -> None:
        """Call it once a second."""
        late = delay > _LATE_SECONDS
        self._late, self._calm = (self._late + 1, 0) if late else (0, self._calm + 1)
        very_late = delay > _VERY_LATE_SECONDS
        if self._late >= _LATE_REPORTS:
            self._shed(cameras, to_none=very_late)
        elif very_late:
            self._shed(cameras, to_none=False)
        elif self._calm >= self._patience:
            self._restore(cameras)

    def _shed(self, cameras: int, to_none: bool) -> None:
        halved = max(min(self._allowed, _FEW_CAMERAS), min(self._allowed, cameras) // 2)
        self._allowed = 0 if to_none else halved
        if self._trying_more:
            # The load has not passed, and each further try would make voices late again.
            self._patience = min(4 * self._patience, _MOST_CALM_REPORTS)
            self._trying_more = False

    def _restore(self, cameras: int) -> None:
        self._calm = 0
        self._trying_more = self._allowed < cameras
        if self._trying_more:
            self._allowed = max(1, 2 * self._allowed)
        else:
            self._allowed, self._patience = math.inf, _CALM_REPORTS

    def paused(self, latest_speaker_first: Sequence[str]) -> Sequence[str]:
        return latest_speaker_first[int(min(self._allowed, len(latest_speaker_first))) :]


class CameraControl:
    """Applies both rules to a room."""

    def __init__(self, tracks: TrackReader) -> None:
        self._tracks = tracks
        self._budget = CameraBudget()
        self._last_spoke: dict[str, float] = {}

    def on_speech(self, participant: str) -> None:
        self._last_spoke[participant] = now()
        self._pause()

    def update(self, participants: Sequence[ParticipantState], delay: float) -> None:
        """Call it once a second."""
        cameras = self._tracks.cameras
        for state in participants:
            if state.participant in cameras:
                layer = smallest_layer(state, cameras[state.participant])
                self._tracks.set_layer(state.participant, layer)
        self._last_spoke = {
            state.participant: now()
            if state.since is not None
            else self._last_spoke.get(state.participant, 0.0)
            for state in participants
        }
        self._budget.update(delay, len(cameras))
        self._pause()

    def _pause(self) -> None:
        ranked = sorted(self._tracks.cameras, key=lambda name: -self._last_spoke.get(name, 0.0))
        self._tracks.pause_cameras(self._budget.paused(ranked))
