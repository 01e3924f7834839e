"""Which hops of a microphone reach the assistant: its user's voice, and anything but speech."""

import math
from dataclasses import dataclass

from floorcast.errors import FloorcastError
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SECONDS

FACE_SPEAKING = 0.75
FACE_STILL = 0.3

# Evidence is the log-odds that the voice is the user's, summed over seconds of speech.
_SURE = 0.7  # Opens the gate.
_LEANING = 0.28  # Opens it once its patience is over.
_TAKES_OVER = 0.2  # Opens it during another's speech.
_DOUBT = -0.065  # Above this, audio that can wait no longer passes.
_REFUSED = -0.2  # Another voice. No evidence is kept beyond it, so the user need not undo any.
_CLOSES = -0.7  # Closes an open gate.
_MOST = 1.05
_STRONGEST_ODDS = 4.0
# Weak, because a face is seen to speak some time after its voice is heard.
_STILL_MOUTH = -0.3
_SPEECH = 0.3
# Spans in hops.
_TOO_EARLY = 15  # The scores of a voice's first moments say more about the voice before.
_PAUSE = 20  # After this, the speaker may have changed.
_LINGER = 100  # The pauses of a refused voice are zeroed too, for its breaths and first consonants.
_MODEL_LAG = 65
_PREFIX = 10


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    """The trade between stopping bystanders and passing the user soon. Durations are seconds."""

    threshold: float = 0.44
    """A voice counts as the user's above this probability. Higher stops more bystanders."""
    patience: float = 0.4
    """After this long, speech that only leans towards the user passes."""
    max_hold: float = 1.2
    """No audio waits longer for its verdict."""

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise FloorcastError("threshold must be between 0 and 1")
        if not 0 <= self.patience <= self.max_hold <= 5:
            raise FloorcastError("patience must be from 0 to max_hold, and max_hold at most 5 s")


class Gate:
    """Gives every hop exactly one verdict, in order: True to pass it, False to zero it.

    Hops wait only while the speaker is in doubt. While another voice speaks, the newest hops wait
    too, because the model notices the user a little after the user has begun.
    """

    def __init__(self, options: GateOptions) -> None:
        self._bias = _log_odds(options.threshold)
        self._patience = round(options.patience / HOP_SECONDS)
        self._max_hold = round(options.max_hold / HOP_SECONDS)
        self._verdicts: list[bool] = []
        self._held = 0
        self._evidence = 0.0
        self._open = False
        self._refusing = False
        self._quiet = _LINGER
        self._doubted = 0
        self._heard = 0
        self._wary = False

    def update(
        self,
        scores: VoiceScores,
        *,
        known_voice: bool = True,
        face: float | None = None,
        wary: bool = False,
    ) -> list[bool]:
        """Takes the next hops, and returns the verdicts now due on the oldest undecided ones.

        `known_voice` says whether `scores.target` tells the user from others. `face` is the
        probability that the user's face is the one heard, or None with no face in view.
        When `wary`, another voice is expected, and only being sure opens the gate.
        """
        self._wary = wary
        seen = face is not None and face >= FACE_SPEAKING
        unchallenged = seen or (face is None and not known_voice)
        lips = 0.0 if face is None else max(_STILL_MOUTH, _log_odds(face) - _log_odds(FACE_STILL))
        for speech, target in zip(scores.speech.tolist(), scores.target.tolist(), strict=True):
            self._held += 1
            if speech < _SPEECH:
                self._hear_quiet()
            elif unchallenged:
                self._hear_speech(math.inf)
            else:
                odds = _log_odds(target / speech) - self._bias if known_voice else lips
                self._hear_speech(speech * max(-_STRONGEST_ODDS, min(_STRONGEST_ODDS, odds)))
        return self._take()

    def close(self) -> list[bool]:
        """Decides every waiting hop, because no more audio is coming for now."""
        self._end_utterance(keep=0)
        self._refusing, self._quiet = False, _LINGER
        return self._take()

    def _hear_speech(self, odds: float) -> None:
        self._quiet = 0
        self._heard += 1
        if self._heard > _TOO_EARLY or odds == math.inf:
            self._evidence = min(_MOST, self._evidence + odds * HOP_SECONDS)
        self._open = self._open and self._evidence > _CLOSES
        if not self._open:
            self._evidence = max(_REFUSED, self._evidence)
        self._weigh()

    def _hear_quiet(self) -> None:
        self._quiet += 1
        if self._quiet < _PAUSE:
            self._weigh()
            return
        if self._quiet == _PAUSE:
            self._end_utterance(keep=_PREFIX)
        if self._refusing:
            self._refusing = self._quiet < _LINGER
            self._decide(False, keep=min(_PREFIX, self._max_hold))
        else:
            self._decide(True)

    def _weigh(self) -> None:
        self._doubted += 1
        if self._open or self._evidence >= self._needed:
            self._open, self._refusing, self._doubted = True, False, 0
            self._decide(True)
        elif self._evidence <= _REFUSED:
            self._refusing, self._doubted = True, 0
            self._decide(False, keep=min(_MODEL_LAG, self._max_hold))
        else:
            self._decide(self._benefit_of_doubt, keep=self._max_hold)

    def _end_utterance(self, keep: int) -> None:
        """The next words may be somebody else's, so they start from no evidence."""
        if self._quiet <= _PAUSE:
            self._refusing = not self._benefit_of_doubt
        self._decide(not self._refusing, keep=keep if self._refusing else 0)
        self._evidence, self._open, self._doubted, self._heard = 0.0, False, 0, 0

    @property
    def _needed(self) -> float:
        if self._wary:
            return _SURE
        if self._refusing:
            return _TAKES_OVER
        return _LEANING if self._doubted > self._patience else _SURE

    @property
    def _benefit_of_doubt(self) -> bool:
        return self._open or self._evidence > _DOUBT

    def _decide(self, verdict: bool, keep: int = 0) -> None:
        if self._held > keep:
            self._verdicts += [verdict] * (self._held - keep)
            self._held = keep

    def _take(self) -> list[bool]:
        verdicts, self._verdicts = self._verdicts, []
        return verdicts


def _log_odds(p: float) -> float:
    p = max(1e-4, min(1 - 1e-4, p))
    return math.log(p / (1 - p))
