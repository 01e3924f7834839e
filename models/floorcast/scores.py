"""What the voice and video stages hand to the decision stage."""

from dataclasses import dataclass

from floorcast.units import Box, Floats


@dataclass(frozen=True, slots=True)
class VoiceScores:
    """Consecutive 10 ms hops of one stream. Each array has one row a hop, and may be empty."""

    speech: Floats
    """Probability that anybody speaks."""
    target: Floats
    """Probability that the enrolled voice speaks. Equals `speech` without an enrolment."""
    level: Floats
    """RMS in dBFS."""

    def __len__(self) -> int:
        return len(self.speech)


@dataclass(frozen=True, slots=True)
class FaceScore:
    face: int
    """Stays the same while the face is tracked, and is never reused within a scene."""
    box: Box
    p: float
    """Probability that this face is the one heard."""


@dataclass(frozen=True, slots=True)
class FrameScores:
    """One 25 Hz frame of one scene."""

    time: float
    """When the frame starts."""
    faces: tuple[FaceScore, ...]
    aspect: float
    """Width over height of the upright picture."""
