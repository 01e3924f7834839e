"""Which hops of a microphone reach the assistant: its user's voice, and anything but speech."""

import math
from dataclasses import dataclass

from floorcast.errors import FloorcastError
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SECONDS

FACE_SPEAKING = 0.75
FACE_STILL = 0.3

# The belief is a running mean of the log-odds that the voice is the user's, less the threshold's.
# Audio that can wait no longer passes if it is above zero.
_FIRST_BELIEF = 0.2
_SURE = 1.27
_CERTAIN = 1.5
_REFUSED = -0.95
_RATE = 0.045
_STRONGEST_ODDS = 5.0
# Weak and slow, because a face is seen to speak some time after its voice is heard.
_STILL_MOUTH = -1.0
_LIPS_RATE = 0.005
_SPEECH = 0.43
# Spans in hops.
_PAUSE = 20  # After this, the speaker may have changed.
_LINGER = 100  # The pauses of a refused voice are zeroed too, for its breaths and first consonants.
_MODEL_LAG = 62
_PREFIX = 10

_LONGEST_HOLD = 5.0


@dataclass(frozen=True, kw_only=True)
class GateOptions:
    """The trade between stopping bystanders, and passing the user whole and soon."""

    threshold: float = 0.3
    """A voice counts as the user's above this probability. Higher stops more bystanders."""
    max_hold: float = 1.2
    """No audio waits for its verdict longer than this many seconds."""

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise FloorcastError("threshold must be between 0 and 1")
        if not 0 <= self.max_hold <= _LONGEST_HOLD:
            raise FloorcastError(f"max_hold must be between 0 and {_LONGEST_HOLD:g} seconds")


class Gate:
    """Gives every hop exactly one verdict, in order: True to pass it, False to zero it.

    Hops wait only while the speaker is in doubt. While another voice speaks, the newest hops wait
    too, because the model notices the user a little after the user has begun.
    """

    def __init__(self, options: GateOptions) -> None:
        self._bias = _log_odds(options.threshold)
        self._max_hold = round(options.max_hold / HOP_SECONDS)
        self._verdicts: list[bool] = []
        self._held = 0
        self._belief = _FIRST_BELIEF
        self._quiet = _LINGER
        self._refused_last = False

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
        When `wary`, another voice is expected, so doubt no longer favours the user.
        """
        bias = max(self._bias, 0.0) if wary else self._bias
        unchallenged = not known_voice if face is None else face >= FACE_SPEAKING
        lips = 0.0 if face is None else max(_STILL_MOUTH, _log_odds(face) - _log_odds(FACE_STILL))
        for speech, target in zip(scores.speech.tolist(), scores.target.tolist(), strict=True):
            self._held += 1
            self._quiet = 0 if speech >= _SPEECH else self._quiet + 1
            if self._quiet < _PAUSE and unchallenged:
                self._belief = max(self._belief, _CERTAIN)
            elif self._quiet == 0 and known_voice:
                self._believe(_log_odds(target / speech) - bias, _RATE)
            elif self._quiet == 0:
                self._believe(lips, _LIPS_RATE)
            if self._quiet < _PAUSE:
                self._judge_speech(_CERTAIN if wary else _SURE)
            else:
                self._judge_pause()
        return self._take()

    def close(self) -> list[bool]:
        """Decides every waiting hop, because no more audio is coming for now."""
        self._decide(self._belief > 0 if self._quiet < _PAUSE else not self._refused_last)
        self._belief, self._quiet, self._refused_last = _FIRST_BELIEF, _LINGER, False
        return self._take()

    def _believe(self, odds: float, rate: float) -> None:
        odds = max(-_STRONGEST_ODDS, min(_STRONGEST_ODDS, odds))
        # With a floor, a user who cuts in has little to undo.
        self._belief = max(_REFUSED, self._belief + rate * (odds - self._belief))

    def _judge_speech(self, sure: float) -> None:
        if self._belief >= sure:
            self._decide(True)
        else:
            keep = _MODEL_LAG if self._belief <= _REFUSED else self._max_hold
            self._decide(self._belief > 0, keep)

    def _judge_pause(self) -> None:
        if self._quiet == _PAUSE:
            self._refused_last, self._belief = self._belief <= 0, _FIRST_BELIEF
        if self._refused_last and self._quiet < _LINGER:
            self._decide(False, keep=_PREFIX)
        else:
            self._refused_last = False
            self._decide(True)

    def _decide(self, verdict: bool, keep: int = 0) -> None:
        due = self._held - min(keep, self._max_hold)
        if due > 0:
            self._verdicts += [verdict] * due
            self._held -= due

    def _take(self) -> list[bool]:
        verdicts, self._verdicts = self._verdicts, []
        return verdicts


def _log_odds(p: float) -> float:
    p = max(1e-4, min(1 - 1e-4, p))
    return math.log(p / (1 - p))
