"""Writes who talks when in a training scene, and what each face does the rest of the time."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from floorcast.units import FRAME_RATE
from floorcast_lab.faces.corpus import Corpus

Positions = NDArray[np.float64]

_REAL_SHARE = 0.4
_HABITS = {"pause": 0.42, "still": 0.1, "talk": 0.2, "expressions": 0.22, "chew": 0.06}


@dataclass
class Actor:
    """A voice, with a filmed person's face if they are in view."""

    voice: int
    person: int
    frames: NDArray[np.int32]
    """The person's frame for each frame of the voice."""
    pace: float
    heard: Positions
    """For each frame of the scene, the place in the voice that is heard, or -1."""
    shown: Positions
    """For each frame of the scene, the place in the person's footage."""
    gain: Positions
    """What the footage's motion is multiplied by: it is negative when played backwards."""


class Playwright:
    def __init__(self, corpus: Corpus, frames: int, vary_pace: bool) -> None:
        self._corpus, self._frames, self._vary_pace = corpus, frames, vary_pace
        self._speech = [corpus.speech[start:end] for start, end in corpus.voices]
        people = int(corpus.looks[:, 0].max()) + 1
        odds = np.array([len(speech) for speech in self._speech[:people]]) ** 0.5
        self._odds = odds / odds.sum()
        self._pauses = [_pauses(speech) for speech in self._speech[:people]]
        self._onsets = [np.flatnonzero(np.diff(x, prepend=False) & x) for x in self._speech]

    def scene(self, rng: Generator, faces: int) -> list[Actor]:
        """The first `faces` actors are in view, and the rest are only heard."""
        actors = [self._cast(rng) for _ in range(faces + 1 + (rng.random() < 0.4))]
        if faces > 1 and rng.random() < 0.12:
            # Voices that cannot be told apart, so that the voice alone is never trusted.
            actors[1] = self._cast(rng, actors[0].voice)
        everyone_talks = faces > 1 and rng.random() < 0.14
        for actor in actors[:faces]:
            habits = rng.choice(list(_HABITS), 2, p=list(_HABITS.values()))
            self._idle(
                rng, actor, ["talk"] if everyone_talks else habits[: rng.integers(1, 3)].tolist()
            )
        odds = rng.uniform(0.3, 1, len(actors))
        odds[:faces] *= rng.random(faces) < (0.7 if faces > 3 else 0.88)
        odds[faces:] *= rng.choice([0.01, 0.35, 0.7]) / (len(actors) - faces)
        free = np.zeros(len(actors))
        now = int(rng.integers(0, 40)) * (rng.random() < 0.8)
        while now < self._frames:
            open_odds = odds * (free <= now)
            if not open_odds.any():
                now += 5
                continue
            who = rng.choice(len(actors), p=open_odds / open_odds.sum())
            end = self._turn(rng, actors[who], now)
            free[who] = end + 8
            overlaps = rng.random() < 0.25
            gap = -rng.integers(3, 28) if overlaps else rng.integers(2, rng.choice([14, 25, 70]))
            now = max(now + 8, end + int(gap))
        return actors

    def _cast(self, rng: Generator, voice: int | None = None) -> Actor:
        if voice is None and rng.random() < _REAL_SHARE:
            voice = person = int(rng.choice(len(self._odds), p=self._odds))
            frames = np.arange(len(self._speech[voice]), dtype=np.int32)
        else:
            dubs = self._corpus.dubs
            voice, person, first = rng.choice(dubs if voice is None else dubs[dubs[:, 0] == voice])
            frames = self._corpus.dub_frames[first : first + len(self._speech[voice])]
        pace = rng.uniform(0.9, 1.35) if self._vary_pace else 1.0
        heard, shown, gain = np.zeros((3, self._frames))
        return Actor(voice, person, frames, pace, heard - 1, shown, gain)

    def _turn(self, rng: Generator, actor: Actor, start: int) -> int:
        """Lets `actor` speak from frame `start`, and returns the frame at which they stop."""
        speech = self._speech[actor.voice]
        length = int(rng.integers(8, 30) if rng.random() < 0.15 else rng.integers(30, 110))
        first = rng.choice(self._onsets[actor.voice])
        if rng.random() < 0.15:
            first = rng.choice(np.flatnonzero(speech))
        places = (first + actor.pace * np.arange(length + FRAME_RATE)) % len(speech)
        quiet = ~speech[places.astype(int)]
        # A turn ends at a pause if one comes soon, and always at a long one.
        long_pause = np.convolve(quiet, np.ones(16), "valid") == 16
        if long_pause[:length].any():
            length = int(long_pause.argmax()) + 2
        elif quiet[length:].any():
            length += int(quiet[length:].argmax()) + 2
        heard = np.arange(max(0, start - 2), min(self._frames, start + length))
        actor.heard[heard] = (first + actor.pace * (heard - start)) % len(speech)
        lead, tail = rng.integers(2, 12, 2)
        seen = np.arange(max(0, start - lead), min(self._frames, start + length + tail))
        self._talk(actor, seen, first + actor.pace * (seen - start))
        return start + length

    def _talk(self, actor: Actor, when: NDArray[np.int64], places: Positions) -> None:
        whole = np.floor(places).astype(int)
        actor.shown[when] = actor.frames[whole % len(actor.frames)] + (places - whole)
        actor.gain[when] = actor.pace

    def _idle(self, rng: Generator, actor: Actor, habits: list[str]) -> None:
        start = 0
        while start < self._frames:
            when = np.arange(start, min(self._frames, start + int(rng.integers(25, 200))))
            start, time = int(when[-1]) + 1, when - when[0]
            habit = habits[rng.integers(len(habits))]
            if habit == "talk":
                self._talk(actor, when, rng.integers(len(actor.frames)) + actor.pace * time)
                continue
            first, end = rng.choice(self._pauses[actor.person])
            speed, gain = 1.0, 1.0
            if habit == "still":
                gain = rng.uniform(0, 0.5)
            elif habit == "pause":
                first, end = first - rng.integers(3), end + rng.integers(3)
            else:
                # Slowed talk looks like smiles and grimaces, and a repeated syllable like chewing.
                first = rng.choice(np.flatnonzero(self._speech[actor.person]))
                slow = habit == "expressions"
                end = first + (rng.integers(6, 40) if slow else rng.integers(3, 7))
                speed = rng.uniform(0.12, 0.45) if slow else rng.uniform(0.35, 0.8)
                gain = speed * rng.uniform(0.8, 2.5 if slow else 1.5)
            span = max(end - first - 1, 1)
            phase = (speed * time + rng.uniform(0, 2 * span)) % (2 * span)
            actor.shown[when] = first + span - np.abs(phase - span)
            actor.gain[when] = gain * np.where(phase < span, 1, -1)


def _pauses(speech: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Rows of first frame and end frame: the longer half of the pauses."""
    pauses = np.flatnonzero(np.diff(speech, prepend=True, append=True)).reshape(-1, 2)
    lengths = pauses[:, 1] - pauses[:, 0]
    return np.asarray(pauses[lengths >= np.median(lengths)])
