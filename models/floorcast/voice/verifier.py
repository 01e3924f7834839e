"""A large speaker encoder that confirms or overturns the personal VAD during speech."""

from dataclasses import dataclass, field

import numpy as np

from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.encoder import SpeakerEncoder

_PAUSE_HOPS = 20
"""After this much silence, the next speech may be somebody else's."""
_FIRST_HOPS, _EVERY_HOPS, _WINDOW_HOPS = 30, 20, 100
_SLOPE, _MIDPOINT = 15.0, 0.25


@dataclass(slots=True)
class _Turn:
    speech: list[Samples] = field(default_factory=list, repr=False)
    """The latest hops of speech."""
    heard: int = 0
    silence: int = 0
    evidence: float = 0.0
    """Log odds for the enrolled voice."""


class SpeakerVerifier:
    def __init__(self, encoder: SpeakerEncoder) -> None:
        self._encoder = encoder

    def embed(self, samples: Samples) -> Floats:
        return self._encoder.embed(samples)

    def new_state(self) -> _Turn:
        return _Turn()

    def rescale(
        self, state: _Turn, samples: Samples, scores: VoiceScores, enrolled: Floats
    ) -> Floats:
        """The new `target` for the hops of `samples`."""
        hops = zip(samples.reshape(-1, HOP_SAMPLES), scores.speech > 0.5, strict=True)
        evidence = np.array([self._hear(state, *hop, enrolled) for hop in hops], np.float32)
        share = np.clip(scores.target / np.maximum(scores.speech, 1e-6), 1e-3, 1 - 1e-3)
        raised = share * np.exp(evidence)
        target: Floats = scores.speech * raised / (raised + 1 - share)
        return target

    def _hear(self, turn: _Turn, hop: Samples, is_speech: bool, enrolled: Floats) -> float:
        if not is_speech:
            turn.silence += 1
            if turn.silence == _PAUSE_HOPS:
                turn.speech, turn.heard, turn.evidence = [], 0, 0.0
            return turn.evidence
        turn.speech = [*turn.speech[1 - _WINDOW_HOPS :], hop.copy()]
        turn.heard, turn.silence = turn.heard + 1, 0
        if turn.heard >= _FIRST_HOPS and (turn.heard - _FIRST_HOPS) % _EVERY_HOPS == 0:
            cosine = float(self._encoder.embed(np.concatenate(turn.speech)) @ enrolled)
            turn.evidence = _SLOPE * (cosine - _MIDPOINT)
        return turn.evidence
