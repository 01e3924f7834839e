"""What an active speaker detector offers the video stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from floorcast.faces.model import Point
from floorcast.units import Box, Pixels, Samples


@dataclass(frozen=True, slots=True)
class SceneFrame:
    """40 ms of one scene."""

    audio: Samples
    """The 640 samples heard during the frame."""
    grey: Pixels
    """The upright Y plane. The same array again when a slow camera's picture is repeated."""
    boxes: Mapping[int, Box | None]
    """The tracked faces by id: None during a short gap. A face that is not listed has left."""
    mouths: Mapping[int, Point] = field(default_factory=dict)
    """The middle of each face's mouth, where the face detector gives one."""


class SpeakerDetector(Protocol):
    """Weights only. It holds no scene's state, so rooms can share it."""

    name: str

    def new_state(self) -> Any:
        """The state of a scene that has seen nothing."""

    def step(self, states: Sequence[Any], frames: Sequence[SceneFrame]) -> list[dict[int, float]]:
        """Advances each state in place by one frame, and gives each face's probability."""
