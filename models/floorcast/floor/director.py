"""Chooses the shot: who is on air, alone, in a pair or in a wide view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

from floorcast.errors import FloorcastError
from floorcast.floor import framing
from floorcast.floor.claims import Claims, Person
from floorcast.floor.events import Focus, ParticipantState, Shot, Subject

MAX_SUBJECTS = 9
# How far a challenger's smoothed probability must be above that of whoever is on air.
_MARGIN = 0.15


@dataclass(frozen=True, kw_only=True)
class DirectorOptions:
    """The pace of the programme. Durations are seconds."""

    min_shot_duration: float = 1.0
    backchannel_duration: float = 0.56
    """Speech shorter than this never takes the picture."""
    exchange_duration: float = 2.0
    """Turns shorter than this are a fast exchange, shown as a pair."""
    crosstalk_duration: float = 3.0
    """Talking over each other for this long gives a wide shot."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= getattr(self, field.name) <= 60:
                raise FloorcastError(f"{field.name} must be between 0 and 60 seconds")


@dataclass(frozen=True, slots=True)
class _Plan:
    shot: Shot
    people: tuple[Person, ...]
    """Whom the shot is for. Empty for the view of the whole room."""


_ROOM = _Plan("wide", ())


class Director:
    """Reads no clock: it is told the time and everybody's state, 25 times a second."""

    def __init__(self, options: DirectorOptions | None = None) -> None:
        self.options = options or DirectorOptions()
        self.focus: Focus | None = None
        self.pinned: str | None = None
        self._claims = Claims()
        self._plan = _ROOM
        self._cut_at = -math.inf
        self._aspects: dict[str, float | None] = {}
        self._holder: Person | None = None
        """Who has the floor, on air yet or not."""
        self._previous: Person | None = None
        self._taken_at = -math.inf
        self._exchanging = False
        self._alone_at = -math.inf
        """When there was last no more than one talker."""
        self._crowded_at = -math.inf

    def pin(self, participant: str) -> None:
        """Keeps a participant on air from the next update, until released or they leave."""
        self.pinned = participant

    def release(self) -> None:
        self.pinned = None

    def update(self, now: float, participants: Sequence[ParticipantState]) -> Focus | None:
        """Returns the focus if it has changed."""
        self._claims.update(now, participants)
        if self.pinned not in self._claims.cameras:
            self.pinned = None
        if self.focus is None and not participants:
            return None
        talkers = self._claims.talkers(self.options.backchannel_duration)
        talkers = [person for person in talkers if self._available(person)]
        self._pass_floor(now, talkers)
        plan = self._choose(now, talkers)
        if now - self._cut_at < self.options.min_shot_duration - 1e-4 and not self._must_cut():
            return None
        self._plan = plan
        focus = Focus(shot=plan.shot, subjects=self._subjects(plan))
        self._aspects = {s.participant: self._aspect(s.participant) for s in focus.subjects}
        if focus == self.focus:
            return None
        # A new name for the same picture is no cut, and must not hold up the next one.
        if self.focus is None or focus.subjects != self.focus.subjects:
            self._cut_at = now
        self.focus = focus
        return focus

    def _available(self, person: Person) -> bool:
        if person not in self._claims:
            return False
        if self.pinned is not None:
            return person.participant == self.pinned
        return not self._claims.cameras[person.participant].muted

    def _must_cut(self) -> bool:
        """Whether the shot shows somebody who has left, or whom a pin rules out."""
        return self.focus is not None and any(
            subject.participant not in self._claims.cameras
            or self.pinned not in (None, subject.participant)
            for subject in self.focus.subjects
        )

    def _pass_floor(self, now: float, talkers: list[Person]) -> None:
        if self._previous is not None and not self._available(self._previous):
            self._previous, self._exchanging = None, False
        if self._holder is not None and not self._available(self._holder):
            # A speaker who walks out of a shared picture is still in that room.
            camera = Person(self._holder.participant, None)
            self._holder = camera if self._available(camera) else self._previous
            self._previous, self._exchanging = None, False
        if talkers and self._beats_holder(talkers[0]):
            quick = now - self._taken_at < self.options.exchange_duration
            self._exchanging = quick and talkers[0] == self._previous
            self._previous, self._holder, self._taken_at = self._holder, talkers[0], now
        elif self._holder in talkers and now - self._taken_at >= self.options.exchange_duration:
            self._exchanging = False

    def _beats_holder(self, person: Person) -> bool:
        if self._holder is None:
            return True
        return self._claims[person].level >= self._claims[self._holder].level + _MARGIN

    def _choose(self, now: float, talkers: list[Person]) -> _Plan:
        if crowded := self._for_crosstalk(now, talkers):
            return crowded
        on_air, holder, previous = self._plan.people, self._holder, self._previous
        if on_air and all(map(self._available, on_air)):
            # A shot of several stays through their pauses, until somebody has the floor alone.
            settling = len(on_air) > 1 and holder in on_air and self._crowded_at > self._alone_at
            # Nor is there any use in cutting to somebody who finished while the last shot ran out.
            if settling or holder not in talkers:
                return self._plan
        if holder is None:
            return _ROOM if self.pinned is None else self._single(Person(self.pinned, None))
        if self._exchanging and previous and not _overlap(holder, previous):
            return self._pair([holder, previous])
        return self._single(holder)

    def _for_crosstalk(self, now: float, talkers: list[Person]) -> _Plan | None:
        options = self.options
        if len(talkers) > 1:
            self._crowded_at = now
        elif now - self._crowded_at >= options.backchannel_duration:
            self._alone_at = now
        # A face and the whole of its camera are two guesses at one talker.
        seen = {person.participant for person in talkers if person.face is not None}
        talkers = [p for p in talkers if p.face is not None or p.participant not in seen]
        # Cross-talk comes in waves, so its wide shot outlasts the lulls.
        went_wide = self._plan.shot == "wide" and len(self._plan.people) > 1
        if went_wide and talkers and now - self._crowded_at < options.exchange_duration:
            return self._wide(talkers)
        lasted = now - self._alone_at
        if len(talkers) < 2 or lasted < options.backchannel_duration:
            return None
        if len(talkers) > 2 or lasted >= options.crosstalk_duration:
            return self._wide(talkers)
        return self._pair(talkers)

    def _single(self, person: Person) -> _Plan:
        close = person.face is not None or self._claims.cameras[person.participant].shows_speaker
        return _Plan("close" if close else "wide", (person,))

    def _pair(self, people: list[Person]) -> _Plan:
        if self._plan.shot == "pair" and set(people) == set(self._plan.people):
            return self._plan

        def place(person: Person) -> tuple[str, float]:
            boxes = self._claims.cameras[person.participant].boxes
            return person.participant, 0.0 if person.face is None else boxes[person.face][0]

        return _Plan("pair", tuple(sorted(people, key=place)))

    def _wide(self, talkers: list[Person]) -> _Plan:
        """Nobody drops out of a wide shot for drawing breath."""
        kept = self._plan.people if self._plan.shot == "wide" else ()
        return _Plan("wide", tuple(dict.fromkeys([*filter(self._available, kept), *talkers])))

    def _subjects(self, plan: _Plan) -> tuple[Subject, ...]:
        if plan.shot != "wide":
            return tuple(self._subject(person, plan.shot) for person in plan.people)
        cameras = self._claims.cameras
        names = list(dict.fromkeys(person.participant for person in plan.people))
        names = names or [name for name in cameras if not cameras[name].muted] or list(cameras)
        names.sort(key=lambda name: (cameras[name].aspect is None, name))
        return tuple(
            Subject(participant=name, face=None, crop=framing.WHOLE)
            for name in names[:MAX_SUBJECTS]
        )

    def _subject(self, person: Person, shot: Shot) -> Subject:
        name, face = person
        camera = self._claims.cameras[name]
        if face is None and shot == "pair" and len(camera.boxes) == 1:
            (face,) = camera.boxes
        if face is None or camera.aspect is None:
            return Subject(participant=name, face=None, crop=framing.WHOLE)
        box = camera.boxes[face]
        # The crop stands still for as long as it holds the face.
        if self.focus and self.focus.shot == shot and self._aspects.get(name) == self._aspect(name):
            for old in self.focus.subjects:
                same = (old.participant, old.face) == (name, face)
                if same and framing.still_frames(old.crop, box):
                    return old
        aspect = framing.PROGRAMME_ASPECT / (2 if shot == "pair" else 1)
        if person.face is None:
            crop = framing.frame_column(box, camera.aspect, aspect)
        else:
            others = [other for key, other in camera.boxes.items() if key != face]
            crop = framing.frame_face(box, others, camera.aspect, aspect)
        return Subject(participant=name, face=face, crop=crop)

    def _aspect(self, participant: str) -> float | None:
        """Coarse, because simulcast layers differ a little in shape; a turned phone, a lot."""
        aspect = self._claims.cameras[participant].aspect
        return None if aspect is None else round(aspect, 1)


def _overlap(first: Person, second: Person) -> bool:
    """Whether one is a face, and the other the whole of that face's camera."""
    return first.participant == second.participant and None in (first.face, second.face)
