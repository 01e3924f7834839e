"""Which hops of a microphone reach the assistant: its user's voice, and anything but speech."""

import math
from dataclasses import dataclass

from floorcast.errors import FloorcastError
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SECONDS

FACE_SPEAKING = 0.75
FACE_STILL = 0.3

# Evidence is log-odds for the user, summed over seconds of speech.
_SURE = 0.6
_MOST = 0.9
_REFUSED = -0.6
_DOUBT = -0.3
_STRONGEST_ODDS = 3.0
# Weak, because a face is seen to speak some time after its voice is heard.
_STILL_MOUTH = -0.8
_SPEECH = 0.3
# Spans in hops.
_PAUSE = 20
_LINGER = 100
_MODEL_LAG = 35
_PREFIX = 10


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    """The trade between stopping bystanders and passing the user soon. Durations are seconds."""

    threshold: float = 0.5
    """A voice counts as the user's above this probability. Higher stops more bystanders."""
    patience: float = 0.4
    """After this long, speech that only leans towards the user passes."""
    max_hold: float = 1.0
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

    def update(
        self, scores: VoiceScores, *, known_voice: bool = True, face: float | None = None
    ) -> list[bool]:
        """Takes the next hops, and returns the verdicts now due on the oldest undecided ones.

        `known_voice` says whether `scores.target` tells the user from others. `face` is the
        probability that the user's face is the one heard, or None with no face in view.
        """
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
        self._evidence = max(_REFUSED, min(_MOST, self._evidence + odds * HOP_SECONDS))
        self._open = self._open and self._evidence > 0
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
        leaning = self._evidence > 0 and self._doubted > self._patience and not self._refusing
        if self._open or leaning or self._evidence >= _SURE:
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
        self._evidence, self._open, self._doubted = 0.0, False, 0

    @property
    def _benefit_of_doubt(self) -> bool:
        return self._evidence > (0 if self._refusing else _DOUBT)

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
