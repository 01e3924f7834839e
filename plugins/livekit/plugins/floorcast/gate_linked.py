"""The turn gate for one person: whoever the session is linked to."""

from collections.abc import Callable

from livekit import rtc
from livekit.agents.job import DEFAULT_PARTICIPANT_KINDS
from livekit.agents.types import ATTRIBUTE_PUBLISH_ON_BEHALF
from livekit.agents.voice.room_io import RoomIO

from floorcast.picture import Picture
from floorcast.units import Samples

from .gate_lane import Lane, LaneSetup
from .tracks import TrackReader


def is_person(participant: rtc.RemoteParticipant) -> bool:
    """Not an agent, an avatar or a recorder."""
    return (
        participant.kind in DEFAULT_PARTICIPANT_KINDS
        and ATTRIBUTE_PUBLISH_ON_BEHALF not in participant.attributes
    )


class LinkedPerson:
    """Gates the session's own audio input. Given `room`, it watches that person's camera too."""

    def __init__(
        self,
        setup: LaneSetup,
        room_io: RoomIO | None,
        room: rtc.Room | None,
        on_frame: Callable[[rtc.AudioFrame], None],
        on_speaker: Callable[[str], None],
    ) -> None:
        self._setup = setup
        self._room_io = room_io
        self._room = room
        self._on_frame = on_frame
        self._on_speaker = on_speaker
        self._lane = Lane(setup, None, on_frame)
        self._tracks: TrackReader | None = None

    async def push(self, frame: rtc.AudioFrame) -> None:
        if (identity := self._linked()) not in (None, self._lane.participant):
            await self._listen_to(identity)
        await self._lane.push(frame)

    def release(self) -> None:
        self._lane.release()

    async def aclose(self) -> None:
        await self._lane.aclose()
        if self._tracks:
            await self._tracks.aclose()

    def _linked(self) -> str | None:
        if self._room_io:
            linked = self._room_io.linked_participant
        else:
            present = self._room.remote_participants.values() if self._room else ()
            linked = next(filter(is_person, present), None)
        return linked.identity if linked else None

    async def _listen_to(self, identity: str | None) -> None:
        """A new person has a new voice and a new camera."""
        await self.aclose()
        self._lane = Lane(self._setup, identity, self._on_frame)
        if identity:
            self._on_speaker(identity)
        if self._room and self._setup.camera:
            self._tracks = TrackReader(
                self._room, self, audio=False, include=lambda remote: remote.identity == identity
            )
            self._tracks.start()

    def push_picture(self, _: str, picture: Picture, /) -> None:
        self._lane.camera.push_picture(picture)

    def set_muted(self, _: str, muted: bool, /) -> None:
        """A muted microphone goes on sending silence, which ends its speech."""

    def join(self, _: str, /) -> None:
        """Who is heard is the session's choice."""

    def leave(self, _: str, /) -> None:
        """The lane stays, so that somebody who rejoins is still enrolled."""

    def push_audio(self, _: str, samples: Samples, /) -> None:
        """The audio comes from the session."""
