"""How strong a claim to the picture each person has, from flickering probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from floorcast.floor.events import ParticipantState
from floorcast.units import Box

# Seconds over which probabilities and boxes are smoothed.
_LEVEL_TIME, _SEEN_TIME, _BOX_TIME = 0.12, 0.6, 0.3
# A pause this long ends a stretch of talk.
_PAUSE = 0.4
# A face that is missing for this long has gone; before that, it has only turned away.
_FACE_GONE = 1.0
_ACTIVE = 0.5
# Faces of a shared camera are scored against the best of them, or against this if it is higher.
# With no face above it, the whole picture is the safer shot.
_CONVINCING = 0.5
# Lips take a moment to prove themselves. A face that does so within the first of these times is
# credited with up to the second of the speech before.
_PROOF_TIME, _PROOF_CREDIT = 1.0, 0.4
# A lone face is not the speaker once it scores below the first, until it scores above the second.
_UNSEEN, _SEEN = 0.2, 0.4


class Person(NamedTuple):
    """Somebody to cut to: one face of a shared camera, or else (None) the whole camera."""

    participant: str
    face: int | None


@dataclass(slots=True)
class Claim:
    level: float = 0.0
    """The smoothed probability of speaking."""
    talk: float = 0.0
    """Seconds of speech since the last pause."""
    quiet: float = math.inf
    """Seconds since the last speech."""

    def hear(self, p: float, step: float, spoken: float) -> None:
        """`spoken` is how long the participant's confirmed speech has lasted."""
        self.level += (p - self.level) * _blend(step, _LEVEL_TIME)
        if p >= _ACTIVE:
            self.talk, self.quiet = self.talk + step, 0.0
        else:
            self.quiet += step
        if self.quiet >= _PAUSE:
            self.talk = 0.0
        self.talk = min(self.talk, spoken)


class Camera:
    """One participant as the director sees them."""

    def __init__(self) -> None:
        self.aspect: float | None = None
        self.muted = False
        self.speaking = False
        self.boxes: dict[int, Box] = {}
        self.claims: dict[int | None, Claim] = {None: Claim()}
        self._missing: dict[int, float] = {}
        self._seen = 0.5
        self._unseen = False

    @property
    def shared(self) -> bool:
        return len(self.boxes) > 1

    @property
    def shows_speaker(self) -> bool:
        """Whether the whole picture, or a name where there is none, is a close shot."""
        return self.aspect is None or not (self.shared or self._unseen)

    def update(self, state: ParticipantState, now: float, step: float) -> None:
        self.aspect, self.muted = state.aspect, state.muted
        self.speaking = state.since is not None and not state.muted
        self._follow(state, step)
        # Before speech is confirmed it may be another microphone's, so little of it can be banked.
        spoken = _PAUSE if state.since is None else now - state.since
        voice = 0.0 if state.muted else state.p
        lips = {face.face: face.p for face in state.faces}
        best = max(lips.values(), default=0.0)
        if self.speaking and voice >= _ACTIVE:
            self._seen += (best - self._seen) * _blend(step, _SEEN_TIME)
            self._unseen = self._seen < (_SEEN if self._unseen else _UNSEEN)
        whole = self.claims[None]
        whole.hear(voice if best < _CONVINCING or not self.shared else 0.0, step, spoken)
        for face in self.boxes:
            p = min(lips.get(face, 0.0) / max(best, _CONVINCING), voice) if self.shared else 0.0
            claim = self.claims[face]
            if p >= _ACTIVE and whole.talk < _PROOF_TIME:
                claim.talk = max(claim.talk, min(whole.talk, _PROOF_CREDIT))
            claim.hear(p, step, spoken)

    def _follow(self, state: ParticipantState, step: float) -> None:
        for face in self._missing:
            self._missing[face] += step
        blend = _blend(step, _BOX_TIME)
        for seen in state.faces:
            old = self.boxes.get(seen.face, seen.box)
            x, y, width, height = (a + (b - a) * blend for a, b in zip(old, seen.box, strict=True))
            self.boxes[seen.face] = (x, y, width, height)
            self.claims.setdefault(seen.face, Claim())
            self._missing[seen.face] = 0.0
        for face, missing in list(self._missing.items()):
            if missing >= _FACE_GONE or state.aspect is None:
                del self._missing[face], self.boxes[face], self.claims[face]


class Claims:
    """Everybody's claims, kept up to date from the participants' states."""

    def __init__(self) -> None:
        self.cameras: dict[str, Camera] = {}
        self._now: float | None = None

    def __getitem__(self, person: Person) -> Claim:
        return self.cameras[person.participant].claims[person.face]

    def __contains__(self, person: Person) -> bool:
        camera = self.cameras.get(person.participant)
        return camera is not None and person.face in camera.claims

    def update(self, now: float, participants: Sequence[ParticipantState]) -> None:
        # After a stall, one probability must not stand for the whole of the gap.
        step = 0.0 if self._now is None else min(max(now - self._now, 0.0), _LEVEL_TIME)
        self._now = now
        self.cameras = {
            state.participant: self.cameras.get(state.participant) or Camera()
            for state in participants
        }
        for state in participants:
            self.cameras[state.participant].update(state, now, step)

    def talkers(self, least: float) -> list[Person]:
        """Who has talked for `least` seconds and still does, the strongest claim first."""
        people = [
            Person(name, face)
            for name, camera in self.cameras.items()
            if camera.speaking
            for face, claim in camera.claims.items()
            if claim.talk >= least - 1e-4 and claim.level >= _ACTIVE
        ]
        return sorted(people, key=lambda person: -self[person].level)


def _blend(step: float, time_constant: float) -> float:
    return 1 - math.exp(-step / time_constant)
