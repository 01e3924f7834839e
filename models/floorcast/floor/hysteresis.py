"""Probabilities to speech segments, for voices, faces and the VAD alike."""

from dataclasses import dataclass

from floorcast.errors import FloorcastError
from floorcast.units import TIME_TOLERANCE

# A dip this short before the start is confirmed is a stop consonant, not the end of a noise.
_ONSET_DIP = 0.04


@dataclass(frozen=True, kw_only=True)
class SpeechOptions:
    """When speech starts and ends. Durations are seconds."""

    activation_threshold: float = 0.5
    deactivation_threshold: float | None = None
    """By default, 70% of the activation threshold."""
    min_speech_duration: float = 0.16
    min_silence_duration: float = 0.40
    prefix_padding_duration: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.activation_threshold < 1:
            raise FloorcastError("activation_threshold must be between 0 and 1")
        if not 0 < self.stop_threshold <= self.activation_threshold:
            raise FloorcastError(
                "deactivation_threshold must be above 0 and at most activation_threshold"
            )
        for name in ("min_speech_duration", "min_silence_duration", "prefix_padding_duration"):
            if not 0 <= getattr(self, name) <= 60:
                raise FloorcastError(f"{name} must be between 0 and 60 seconds")

    @property
    def stop_threshold(self) -> float:
        if self.deactivation_threshold is None:
            return 0.7 * self.activation_threshold
        return self.deactivation_threshold


@dataclass(frozen=True, slots=True)
class Onset:
    start: float
    confidence: float


@dataclass(frozen=True, slots=True)
class Offset:
    start: float
    end: float


class Hysteresis:
    """Reports true edges, not the moments of deciding. Each onset gets exactly one offset."""

    def __init__(self, options: SpeechOptions) -> None:
        self.options = options
        self.speaking = False
        self.start: float | None = None
        """When the current segment began, confirmed or not."""
        self.last_speech = 0.0
        """The end of the latest step that counted as speech."""
        self._voiced = 0.0
        self._mass = 0.0

    @property
    def since(self) -> float | None:
        """When the current segment began, once it is confirmed."""
        return self.start if self.speaking else None

    def update(self, p: float, start: float, end: float) -> Onset | Offset | None:
        """Takes the probability of speech from `start` to `end`."""
        options = self.options
        if self.start is None:
            if p < options.activation_threshold:
                return None
            self.start, self._voiced, self._mass = start, 0.0, 0.0
        if p < options.stop_threshold:
            patience = options.min_silence_duration if self.speaking else _ONSET_DIP
            return self.close() if end - self.last_speech >= patience - TIME_TOLERANCE else None
        self.last_speech = end
        self._voiced += end - start
        self._mass += p * (end - start)
        if self.speaking or self._voiced < options.min_speech_duration - TIME_TOLERANCE:
            return None
        self.speaking = True
        return Onset(self.start, self._mass / self._voiced)

    def close(self) -> Offset | None:
        """Ends the segment now, at its last speech."""
        since, self.start, self.speaking = self.since, None, False
        return None if since is None else Offset(since, self.last_speech)
