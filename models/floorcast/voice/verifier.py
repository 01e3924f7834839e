"""A large speaker encoder that confirms or overturns the personal VAD during speech."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.encoder import SpeakerEncoder

_PAUSE_HOPS = 20
"""After this much silence, the next speech may be somebody else's."""
_EVERY_HOPS = 20
_WINDOW_HOPS = 60
"""A longer window is surer of a voice, but slower to notice the next one."""
# Rounded from a logistic fit with CAM++. The two models hear the same sound, so the small one's
# log odds are discounted. A voice's cosine with itself grows with the window, and so does the bar.
_MODEL_WEIGHT = 0.9
_COSINE_WEIGHT = 6.0
_EVEN_COSINE = 0.2


@dataclass(slots=True)
class _Turn:
    speech: deque[Samples] = field(default_factory=lambda: deque(maxlen=_WINDOW_HOPS), repr=False)
    heard: int = 0
    silence: int = 0
    evidence: float = np.nan
    """The encoder's log odds for the enrolled voice, once it has heard enough of this turn."""


class SpeakerVerifier:
    def __init__(self, encoder: SpeakerEncoder) -> None:
        self._encoder = encoder
        # On a GPU, the first call at each length is slow.
        for hops in range(_EVERY_HOPS, _WINDOW_HOPS + 1, _EVERY_HOPS):
            encoder.embed(np.zeros(hops * HOP_SAMPLES, np.float32))

    def embed(self, samples: Samples) -> Floats:
        return self._encoder.embed(samples)

    def new_state(self) -> _Turn:
        return _Turn()

    def rescale(
        self, state: _Turn, samples: Samples, scores: VoiceScores, enrolled: Floats
    ) -> Floats:
        """The new `target` for the hops of `samples`."""
        hops = zip(samples.reshape(-1, HOP_SAMPLES), scores.speech > 0.5, strict=True)
        evidence = np.array([self._hear(state, hop, spoken, enrolled) for hop, spoken in hops])
        share = np.clip(scores.target / np.maximum(scores.speech, 1e-6), 1e-3, 1 - 1e-3)
        odds = (share / (1 - share)) ** _MODEL_WEIGHT * np.exp(evidence)
        target = np.where(np.isnan(evidence), scores.target, scores.speech * odds / (1 + odds))
        return target.astype(np.float32)

    def _hear(self, turn: _Turn, hop: Samples, is_speech: bool, enrolled: Floats) -> float:
        if not is_speech:
            turn.silence += 1
            if turn.silence == _PAUSE_HOPS:
                turn.speech.clear()
                turn.heard, turn.evidence = 0, np.nan
            return turn.evidence
        turn.speech.append(hop.copy())
        turn.heard, turn.silence = turn.heard + 1, 0
        if turn.heard % _EVERY_HOPS == 0:
            cosine = float(self._encoder.embed(np.concatenate(turn.speech)) @ enrolled)
            even = _EVEN_COSINE * len(turn.speech) / _WINDOW_HOPS
            turn.evidence = _COSINE_WEIGHT * (cosine - even)
        return turn.evidence
