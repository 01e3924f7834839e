"""The events that Floorcast publishes. Times are seconds: Unix time live, media time in a file."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from floorcast.units import Box

TOPIC = "floorcast"

Evidence = Literal["voice", "face"]
EndReason = Literal["silence", "muted", "left", "stalled", "closed", "rejected"]
EnrolmentSource = Literal["given", "face", "voice"]
Shot = Literal["close", "pair", "wide"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class _Event(_Record):
    v: Literal[1] = 1
    seq: int = Field(default=0, description="Rises by one with each event of one agent.")
    time: float = Field(description="When the event was decided.")


class _Started(_Event):
    participant: str
    start: float = Field(description="When the speech began.")
    padded_start: float = Field(description="The start less the prefix padding.")
    confidence: float
    evidence: tuple[Evidence, ...]


class _Ended(_Event):
    participant: str
    start: float
    end: float
    reason: EndReason


class SpeechStarted(_Started):
    type: Literal["speech_started"] = "speech_started"


class SpeechEnded(_Ended):
    type: Literal["speech_ended"] = "speech_ended"


class FaceStarted(_Started):
    type: Literal["face_started"] = "face_started"
    face: int
    box: Box


class FaceEnded(_Ended):
    type: Literal["face_ended"] = "face_ended"
    face: int
    box: Box


class Subject(_Record):
    participant: str
    face: int | None = Field(description="Null when the shot is of the whole camera.")
    crop: Box


class Focus(_Record):
    shot: Shot
    subjects: tuple[Subject, ...]


class FocusChanged(_Event, Focus):
    type: Literal["focus_changed"] = "focus_changed"


class Enrolled(_Event):
    type: Literal["enrolled"] = "enrolled"
    participant: str
    source: EnrolmentSource


class FaceState(_Record):
    face: int
    box: Box
    p: float
    since: float | None = Field(description="When this face began to speak; null if it is not.")


class ParticipantState(_Record):
    participant: str
    p: float = Field(description="The latest probability of speech, voice and face together.")
    since: float | None = Field(description="When the speech began; null if there is none.")
    muted: bool
    enrolled: EnrolmentSource | None
    aspect: float | None = Field(description="The camera's width over height; null without one.")
    faces: tuple[FaceState, ...]


class State(_Event):
    """Everything a late joiner needs. A large room's state comes in several parts."""

    type: Literal["state"] = "state"
    participants: tuple[ParticipantState, ...]
    focus: Focus | None
    models: dict[str, str]
    part: int = 1
    parts: int = 1


Event = Annotated[
    SpeechStarted | SpeechEnded | FaceStarted | FaceEnded | FocusChanged | Enrolled | State,
    Field(discriminator="type"),
]
EVENTS: TypeAdapter[Event] = TypeAdapter(Event)
