"""Learns a microphone's user from the call itself, and notices when it has learned wrongly."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from floorcast.errors import FloorcastError
from floorcast.floor.gate import FACE_SPEAKING, FACE_STILL
from floorcast.scores import VoiceScores
from floorcast.units import SAMPLE_RATE, Samples
from floorcast.voice.stage import Profile, VoiceStage

LearnedFrom = Literal["face", "voice"]

_CLEAR_SPEECH = 0.7
_MATCH = 0.5
# Seconds of clear speech.
_ENOUGH = 3.0
_ESTABLISHED = 9.0
_STRANGER_SUSPENDS = 5.0


@dataclass(frozen=True)
class Lesson:
    """Speech that is worth a profile."""

    samples: Samples
    source: LearnedFrom


class AutoEnrolment:
    """Feed it only audio from while the assistant is silent. Speech is kept in memory only."""

    def __init__(self) -> None:
        self.profile: Profile | None = None
        self.source: LearnedFrom | None = None
        self._owner = _Speech()
        self._stranger = _Speech()
        self._seen = _Speech()
        self._established = False
        self._lesson: tuple[Lesson, _Speech] | None = None

    @property
    def trusted(self) -> bool:
        """Whether the profile may keep out a voice that is not talking over the assistant.

        The first voice of a call may be anybody's, and a microphone may change hands.
        """
        proven = self._established or self.source == "face"
        return proven and self._stranger.seconds < _STRANGER_SUSPENDS

    def hear(self, samples: Samples, scores: VoiceScores, face: float | None) -> Lesson | None:
        """`scores` are against `profile`. Answer each lesson by calling `learned`."""
        speech = float(scores.speech.sum())
        still = face is not None and face <= FACE_STILL
        if self._lesson or still or speech <= _CLEAR_SPEECH * len(scores):
            return None
        matches = self.profile is not None and scores.target.sum() >= _MATCH * speech
        if matches:
            # The model is unsure at the start of each turn, which must not add up to a stranger.
            self._stranger.drop(2 * len(samples))
            if not self._established:
                self._owner.add(samples)
        else:
            self._stranger.add(samples)
        if matches and self.source == "face":
            self._seen.drop(2 * len(samples))
        elif face is not None and face >= FACE_SPEAKING:
            self._seen.add(samples)
        return self._next_lesson()

    def learned(self, profile: Profile | None) -> None:
        """Takes what `learn_voice` made of the latest lesson."""
        if self._lesson is None:
            return
        (lesson, speech), self._lesson = self._lesson, None
        if profile is None:
            speech.drop(len(lesson.samples) // 2)
            return
        self.profile, self.source = profile, lesson.source
        self._established = speech is self._owner
        self._owner = _Speech() if self._established else speech
        self._stranger, self._seen = _Speech(), _Speech()

    def _next_lesson(self) -> Lesson | None:
        source: LearnedFrom
        if self._seen.seconds >= _ENOUGH:
            speech, source = self._seen, "face"
        elif self._owner.seconds >= _ESTABLISHED:
            speech, source = self._owner, self.source or "voice"
        elif self._stranger.seconds >= self._to_replace:
            speech, source = self._stranger, "voice"
        else:
            return None
        self._lesson = Lesson(speech.samples(), source), speech
        return self._lesson[0]

    @property
    def _to_replace(self) -> float:
        """A newcomer must talk for as long as the enrolled voice did."""
        if self._established or self.source == "face":
            return _ESTABLISHED
        return max(_ENOUGH, self._owner.seconds)


def learn_voice(stage: VoiceStage, samples: Samples) -> Profile | None:
    """A profile, if the two halves of `samples` are one voice. Runs the model, so it blocks."""
    halves = np.array_split(samples, 2)
    try:
        streams = [stage.new_stream(stage.enroll(half)) for half in halves]
        crossed = stage.process(dict(zip(streams, reversed(halves), strict=True))).values()
        if sum(s.target.sum() for s in crossed) < _MATCH * sum(s.speech.sum() for s in crossed):
            return None
        return stage.enroll(samples)
    except FloorcastError:
        return None  # Too little of it was speech.


class _Speech:
    def __init__(self) -> None:
        self._pieces: deque[Samples] = deque()
        self._length = 0

    @property
    def seconds(self) -> float:
        return self._length / SAMPLE_RATE

    def add(self, samples: Samples) -> None:
        self._pieces.append(samples)
        self._length += len(samples)

    def drop(self, length: int) -> None:
        """Forgets at least this many of the oldest samples."""
        wanted = max(0, self._length - length)
        while self._length > wanted:
            self._length -= len(self._pieces.popleft())

    def samples(self) -> Samples:
        return np.concatenate(self._pieces)
