"""The turn gate for several people: whoever has the floor."""

import time
from collections.abc import Callable, Collection
from functools import partial

from livekit import rtc
from livekit.agents.utils.audio import silence_frame
from livekit.agents.voice.room_io import RoomIO
from livekit.agents.voice.room_io.types import NoiseCancellationParams, NoiseCancellationSelector

from floorcast.picture import Picture
from floorcast.units import Samples

from .gate_lane import GateNote, Lane, LaneSetup
from .gate_linked import is_person
from .gate_relay import Relay
from .tracks import TrackReader

NoiseFilter = rtc.NoiseCancellationOptions | NoiseCancellationSelector

_FRAME_MS = 50
# Endpointing needs silence to flow after a microphone has gone.
_PARTING_SILENCE = 0.5


class Group:
    """Reads every microphone itself, because RoomIO cannot look back when it changes person."""

    def __init__(
        self,
        setup: LaneSetup,
        room_io: RoomIO | None,
        room: rtc.Room,
        on_frame: Callable[[rtc.AudioFrame], None],
        on_speaker: Callable[[str], None],
        *,
        only: Collection[str] | None,
        like: rtc.AudioFrame,
        noise_filter: NoiseFilter | None,
    ) -> None:
        """Frames come out with the rate and channels of `like`."""
        self._setup = setup
        self._room_io = room_io
        self._room = room
        self._on_speaker = on_speaker
        self._format = like.sample_rate, like.num_channels
        self._noise_filter = noise_filter
        self._lanes: dict[str, Lane] = {}
        self._relay = Relay(setup.stats, on_frame, self._credit)
        self._tracks = TrackReader(
            room,
            self,
            video=setup.camera,
            include=lambda remote: is_person(remote) if only is None else remote.identity in only,
            read_audio=self._read,
        )
        self._tracks.start()
        room.on("track_unpublished", self._on_unpublished)

    async def push(self, _: rtc.AudioFrame) -> None:
        """The session's own input is one of the microphones over again."""

    def transcribed(self) -> None:
        self._relay.transcribed(time.monotonic())

    def release(self) -> None:
        for lane in self._lanes.values():
            lane.release()

    async def aclose(self) -> None:
        self._room.off("track_unpublished", self._on_unpublished)
        await self._tracks.aclose()
        for lane in self._lanes.values():
            await lane.aclose()

    def join(self, participant: str, /) -> None:
        self._lanes[participant] = Lane(self._setup, participant, partial(self._gated, participant))

    def leave(self, participant: str, /) -> None:
        self._part(participant)
        self._lanes.pop(participant).close()

    def set_muted(self, participant: str, muted: bool, /) -> None:
        """A muted microphone goes on sending silence, which ends its speech."""

    def push_picture(self, participant: str, picture: Picture, /) -> None:
        self._lanes[participant].camera.push_picture(picture)

    def push_audio(self, _: str, samples: Samples, /) -> None:
        """`_read` takes its place."""

    async def _read(self, participant: rtc.RemoteParticipant, track: rtc.Track) -> None:
        chosen, lane = self._noise_filter, self._lanes[participant.identity]
        stream = rtc.AudioStream(
            track,
            sample_rate=self._format[0],
            num_channels=self._format[1],
            frame_size_ms=_FRAME_MS,
            noise_cancellation=(
                chosen(NoiseCancellationParams(participant, track)) if callable(chosen) else chosen
            ),
        )
        try:
            async for event in stream:
                await lane.push(event.frame)
        finally:
            await stream.aclose()

    def _on_unpublished(self, _: rtc.RemoteTrackPublication, remote: rtc.RemoteParticipant) -> None:
        """A leaver's tracks go first, so this comes before RoomIO learns that they have left."""
        if remote.identity in self._lanes and not self._has_microphone(remote.identity):
            self._part(remote.identity)

    def _gated(self, participant: str, frame: rtc.AudioFrame) -> None:
        if note := GateNote.of(frame):
            self._relay.push(participant, frame, note)

    def _credit(self, participant: str) -> None:
        self._on_speaker(participant)
        if self._has_microphone(participant):
            self._link(participant)

    def _part(self, participant: str) -> None:
        self._lanes[participant].release()
        self._relay.remove(participant, silence_frame(_PARTING_SILENCE, *self._format))
        # RoomIO closes the session when its participant leaves, but others are still here.
        linked = self._room_io and self._room_io.linked_participant
        others = [p for p in self._lanes if p != participant and self._has_microphone(p)]
        if linked and linked.identity == participant and others:
            self._link(others[0])

    def _link(self, participant: str) -> None:
        """RoomIO publishes transcripts under the name of its linked participant."""
        if self._room_io:
            linked = self._room_io.linked_participant
            if linked is None or linked.identity != participant:
                self._room_io.set_participant(participant)

    def _has_microphone(self, participant: str) -> bool:
        remote = self._room.remote_participants.get(participant)
        publications = remote.track_publications.values() if remote else ()
        return any(p.kind == rtc.TrackKind.KIND_AUDIO for p in publications)
