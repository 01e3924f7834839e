"""Reads the microphones and cameras of a room."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol, cast

import numpy as np
from livekit import rtc
from livekit.rtc.room import EventTypes

from floorcast.errors import FloorcastError
from floorcast.picture import Picture
from floorcast.units import SAMPLE_RATE, Samples

from .frames import picture_from_frame
from .sdk_tuning import demote_video_decoders, receive_own_frames_only

PROGRAM_TRACK = "floorcast-program"
"""A video track of this name is a directed picture, not a camera."""

# Short frames arrive sooner but cost twice as much, so only a process's first few streams get them.
_SHORT_FRAME_MS, _LONG_FRAME_MS = 20, 40
_SHORT_FRAME_STREAMS = 6
_LEAVE_WAIT = 0.15

_AUDIO, _VIDEO = rtc.TrackKind.KIND_AUDIO, rtc.TrackKind.KIND_VIDEO
_SOURCES = {_AUDIO: rtc.TrackSource.SOURCE_MICROPHONE, _VIDEO: rtc.TrackSource.SOURCE_CAMERA}
_TRACK_EVENTS: tuple[EventTypes, ...] = (
    "track_published",
    "track_unpublished",
    "track_subscribed",
    "track_unsubscribed",
    "track_muted",
    "track_unmuted",
    "participant_disconnected",
)

logger = logging.getLogger("floorcast")
_audio_streams: set[rtc.AudioStream] = set()


class TrackListener(Protocol):
    """Called on the event loop, with the participant's identity, so it must not block."""

    def join(self, participant: str, /) -> None:
        """They have a microphone or a camera. FloorcastError refuses them."""

    def leave(self, participant: str, /) -> None: ...

    def set_muted(self, participant: str, muted: bool, /) -> None:
        """Their microphone was muted or taken away, or is back. They join unmuted."""

    def push_audio(self, participant: str, samples: Samples, /) -> None: ...

    def push_picture(self, participant: str, picture: Picture, /) -> None: ...


@dataclass
class _Input:
    """The one microphone or camera that is read for a participant."""

    publication: rtc.RemoteTrackPublication
    wanted: bool
    track: rtc.Track | None = None
    reading: asyncio.Task[None] | None = None
    layer: rtc.VideoQuality.ValueType | None = None


@dataclass
class _Member:
    remote: rtc.RemoteParticipant
    muted: bool = False
    told_muted: bool = False
    layer: rtc.VideoQuality.ValueType = rtc.VideoQuality.VIDEO_QUALITY_MEDIUM
    inputs: dict[rtc.TrackKind.ValueType, _Input] = field(default_factory=dict)


class TrackReader:
    """Subscribes to one microphone and one camera of each participant. Never to a screen share.

    The room may be connected with or without auto-subscribe. `include` narrows whom it reads.
    """

    def __init__(
        self,
        room: rtc.Room,
        listener: TrackListener,
        *,
        audio: bool = True,
        video: bool = True,
        choose_layers: bool = False,
        tune_client: bool = False,
        include: Callable[[rtc.RemoteParticipant], bool] = lambda _: True,
        read_audio: Callable[[rtc.RemoteParticipant, rtc.Track], Awaitable[None]] | None = None,
    ) -> None:
        """
        Args:
            choose_layers: Asks for simulcast layers, which affects every user of `room`.
            tune_client: Applies `sdk_tuning`, which reaches into LiveKit's client.
            read_audio: Reads each microphone instead, until cancelled. Nothing is pushed.
        """
        self._room = room
        self._listener = listener
        self._kinds = [kind for kind, wanted in ((_AUDIO, audio), (_VIDEO, video)) if wanted]
        self._choose_layers = choose_layers
        self._tune_client = tune_client
        self._include = include
        self._other_reader = read_audio
        self._members: dict[str, _Member] = {}
        self._on_air: frozenset[str] = frozenset()
        self.paused: frozenset[str] = frozenset()
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        for event in _TRACK_EVENTS:
            self._room.on(event, self._on_track_event)
        self._room.on("reconnected", self._sync_all)
        self._sync_all()

    async def aclose(self) -> None:
        """Stops reading. The listener is not told that anybody left."""
        for event in _TRACK_EVENTS:
            self._room.off(event, self._on_track_event)
        self._room.off("reconnected", self._sync_all)
        for member in self._members.values():
            self._stop_all(member)
        self._members.clear()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @property
    def cameras(self) -> dict[str, rtc.VideoQuality.ValueType]:
        """Those whose camera is on, paused here or not, each with the layer set for it."""
        return {
            identity: member.layer
            for identity, member in self._members.items()
            if _VIDEO in member.inputs and not member.inputs[_VIDEO].publication.muted
        }

    def pause_cameras(self, participants: Iterable[str]) -> None:
        """Stops receiving these cameras, unless they are on air, and resumes all others."""
        before, self.paused = self.paused, frozenset(participants)
        for identity in (before ^ self.paused) & self._members.keys():
            self._sync(identity)

    def set_high_quality(self, participants: Iterable[str]) -> None:
        """Asks for the top simulcast layer of these cameras, and no longer of any other."""
        before, self._on_air = self._on_air, frozenset(participants)
        for identity in (before ^ self._on_air) & self._members.keys():
            self._sync(identity)

    def set_layer(self, participant: str, layer: rtc.VideoQuality.ValueType) -> None:
        """The simulcast layer that is enough for this camera. It starts at the middle one."""
        if member := self._members.get(participant):
            member.layer = layer
            self._request_layer(member)

    def _on_track_event(self, *arguments: object) -> None:
        # These events differ in the order of their arguments; all name the participant.
        for argument in arguments:
            if isinstance(argument, rtc.RemoteParticipant):
                self._sync(argument.identity)

    def _sync_all(self) -> None:
        # What was asked of the server while the connection was down never reached it.
        for member in self._members.values():
            for source in member.inputs.values():
                source.wanted, source.layer = source.publication.subscribed, None
        for identity in {**self._members, **self._room.remote_participants}:
            self._sync(identity)

    def _sync(self, identity: str) -> None:
        """Makes the readers match the room, so that the order of its events does not matter."""
        remote = self._room.remote_participants.get(identity)
        member = self._members.get(identity)
        if member and member.remote is not remote:
            self._stop_all(self._members.pop(identity))
            self._listener.leave(identity)
            member = None
        if remote is None or not self._include(remote):
            return
        chosen = {kind: _choose(remote, kind) for kind in _SOURCES}
        if member is None:
            if not any(chosen.values()):
                return
            try:
                self._listener.join(identity)
            except FloorcastError as error:
                logger.warning("Not following %r: %s", identity, error)
                return
            member = self._members[identity] = _Member(remote)
        for kind in self._kinds:
            self._follow(member, kind, chosen[kind])
        self._request_layer(member)
        microphone = chosen[_AUDIO]
        muted = microphone is None or microphone.muted
        if muted == member.muted:
            return
        member.muted = muted
        if microphone is None:
            # A leaver's tracks go first. Waiting lets their speech end as "left", not "muted".
            asyncio.get_running_loop().call_later(_LEAVE_WAIT, self._tell_muted, member)
        else:
            self._tell_muted(member)

    def _tell_muted(self, member: _Member) -> None:
        identity = member.remote.identity
        if self._members.get(identity) is member and member.muted != member.told_muted:
            member.told_muted = member.muted
            self._listener.set_muted(identity, member.muted)

    def _follow(
        self,
        member: _Member,
        kind: rtc.TrackKind.ValueType,
        publication: rtc.RemoteTrackPublication | None,
    ) -> None:
        if kind in member.inputs and member.inputs[kind].publication is not publication:
            _stop(member.inputs.pop(kind))
        if publication is None:
            return
        source = member.inputs.setdefault(kind, _Input(publication, publication.subscribed))
        identity = member.remote.identity
        wanted = kind == _AUDIO or identity not in self.paused or identity in self._on_air
        if wanted != source.wanted:
            source.wanted = wanted
            publication.set_subscribed(wanted)
        if source.track is publication.track:
            return
        _stop(source)
        source.track, source.layer = publication.track, None
        if source.track is not None:
            read = self._read_audio if kind == _AUDIO else self._read_video
            source.reading = asyncio.create_task(read(member, source.track))
            self._tasks.add(source.reading)
            source.reading.add_done_callback(self._on_read)

    def _stop_all(self, member: _Member) -> None:
        for source in member.inputs.values():
            _stop(source)

    def _request_layer(self, member: _Member) -> None:
        camera = member.inputs.get(_VIDEO) if self._choose_layers else None
        if camera is None or camera.track is None or not camera.publication.simulcasted:
            return
        on_air = member.remote.identity in self._on_air
        layer = rtc.VideoQuality.VIDEO_QUALITY_HIGH if on_air else member.layer
        if layer != camera.layer:
            camera.layer = layer
            camera.publication.set_video_quality(layer)

    async def _read_audio(self, member: _Member, track: rtc.Track) -> None:
        if self._other_reader:
            return await self._other_reader(member.remote, track)
        identity = member.remote.identity
        few = max(len(_audio_streams), len(self._members) - 1) < _SHORT_FRAME_STREAMS
        frame_ms = _SHORT_FRAME_MS if few else _LONG_FRAME_MS
        stream = rtc.AudioStream(track, sample_rate=SAMPLE_RATE, frame_size_ms=frame_ms)
        if self._tune_client:
            receive_own_frames_only(stream)
        _audio_streams.add(stream)
        try:
            async for event in stream:
                if not member.muted:
                    pcm = np.frombuffer(event.frame.data, np.int16)
                    samples = np.divide(pcm, 32768, dtype=np.float32)
                    self._listener.push_audio(identity, samples)
        finally:
            _audio_streams.discard(stream)
            await stream.aclose()

    async def _read_video(self, member: _Member, track: rtc.Track) -> None:
        identity = member.remote.identity
        stream = rtc.VideoStream(track, format=rtc.VideoBufferType.I420)
        try:
            if self._tune_client:
                receive_own_frames_only(stream)
                # The decoder's thread is certain to exist once a frame has come.
                await anext(stream, None)
                demote_video_decoders()
            async for event in stream:
                if not track.muted:
                    picture = picture_from_frame(event.frame, 90 * cast(int, event.rotation))
                    self._listener.push_picture(identity, picture)
        finally:
            await stream.aclose()

    def _on_read(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("Stopped reading a track: %s", error, exc_info=error)


def _stop(source: _Input) -> None:
    if source.reading is not None:
        source.reading.cancel()
        source.reading = None


def _choose(
    remote: rtc.RemoteParticipant, kind: rtc.TrackKind.ValueType
) -> rtc.RemoteTrackPublication | None:
    """Their microphone or camera; failing that, a person's track that names no source."""
    sources = [_SOURCES[kind]]
    if remote.kind != rtc.ParticipantKind.PARTICIPANT_KIND_AGENT:
        sources.append(rtc.TrackSource.SOURCE_UNKNOWN)
    candidates = [
        publication
        for publication in remote.track_publications.values()
        if publication.kind == kind
        and publication.source in sources
        and publication.name != PROGRAM_TRACK
    ]
    return min(candidates, key=lambda p: (sources.index(p.source), p.muted), default=None)
