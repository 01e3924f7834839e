"""The decision stage: timed scores in, events out. It does no I/O and reads no clock."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from floorcast.errors import FloorcastError
from floorcast.floor.crosstalk import credit
from floorcast.floor.director import Director, DirectorOptions
from floorcast.floor.events import (
    Enrolled,
    EnrolmentSource,
    Event,
    FocusChanged,
    ParticipantState,
    State,
)
from floorcast.floor.hysteresis import SpeechOptions
from floorcast.floor.seat import Seat
from floorcast.limits import MAX_PARTICIPANTS
from floorcast.scores import FrameScores, VoiceScores
from floorcast.units import FRAME_SECONDS, TIME_TOLERANCE, Samples

STATE_INTERVAL = 3.0


@dataclass(frozen=True, kw_only=True)
class FloorOptions:
    speech: SpeechOptions = field(default_factory=SpeechOptions)
    director: DirectorOptions = field(default_factory=DirectorOptions)


class Floor:
    """Events collect in order until `take_events`."""

    def __init__(self, options: FloorOptions, model_names: Mapping[str, str]) -> None:
        self.director = Director(options.director)
        self.now = 0.0
        self._options = options
        self._model_names = dict(model_names)
        self._seats: dict[str, Seat] = {}
        self._events: list[Event] = []
        self._seq = 0
        self._last_frame = -1
        self._last_state = -math.inf

    def join(self, participant: str) -> None:
        if participant in self._seats:
            return
        if len(self._seats) >= MAX_PARTICIPANTS:
            raise FloorcastError(f"a call is limited to {MAX_PARTICIPANTS} participants")
        self._seats[participant] = Seat(participant, self._options.speech, self._emit)

    def leave(self, participant: str) -> None:
        if seat := self._seats.pop(participant, None):
            seat.end(self.now, "left")

    def set_muted(self, participant: str, muted: bool) -> None:
        seat = self.seat(participant)
        if muted:
            seat.end(self.now, "muted")
        seat.muted = muted

    def set_enrolled(self, participant: str, source: EnrolmentSource | None) -> None:
        self.seat(participant).enrolled = source
        if source:
            self._emit(Enrolled(time=round(self.now, 3), participant=participant, source=source))

    def add_voice(
        self, participant: str, start: float, samples: Samples, scores: VoiceScores
    ) -> None:
        """`samples` are the whole hops that `scores` describes."""
        self.seat(participant).add_voice(start, samples, scores)

    def add_frames(self, participant: str, frames: Iterable[FrameScores]) -> None:
        for frame in frames:
            self.seat(participant).add_frame(frame)

    def advance(self, now: float, only: str | None = None) -> None:
        """Decides on the scores that end by `now`: everybody's, or `only` one participant's."""
        self.now = now = max(now, self.now)
        if only is not None:
            self.seat(only).advance(now)
            return
        for seat in self._seats.values():
            seat.advance(now)
        frame = int((now + TIME_TOLERANCE) / FRAME_SECONDS)
        if frame == self._last_frame:
            return
        self._last_frame = frame
        credit(seat.microphone for seat in self._seats.values())
        if focus := self.director.update(now, self.participants()):
            self._emit(FocusChanged(time=round(now, 3), shot=focus.shot, subjects=focus.subjects))
        if now - self._last_state >= STATE_INTERVAL - TIME_TOLERANCE:
            self.announce_state()

    def announce_state(self) -> None:
        self._last_state = self.now
        state = State(
            time=round(self.now, 3),
            participants=self.participants(),
            focus=self.director.focus,
            models=self._model_names,
        )
        self._emit(state)

    def close(self) -> None:
        for seat in self._seats.values():
            seat.end(self.now, "closed")
        self._seats.clear()

    def participants(self) -> tuple[ParticipantState, ...]:
        return tuple(seat.state() for seat in self._seats.values())

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def seat(self, participant: str) -> Seat:
        try:
            return self._seats[participant]
        except KeyError:
            raise FloorcastError(f"{participant!r} has not joined") from None

    def _emit(self, event: Event) -> None:
        self._seq += 1
        self._events.append(event.model_copy(update={"seq": self._seq}))
