"""Plays recorded sound and pictures into a room, as a participant's microphone and camera."""

import asyncio
import time
from collections.abc import Iterable

import numpy as np
from livekit import rtc
from livekit.plugins.floorcast.frames import frame_from_picture

from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.picture import Picture
from floorcast.units import SAMPLE_RATE, Samples

# The SDK paces audio on its own thread; queued this far ahead, a busy loop makes no gap.
_QUEUE_MS = 1000
_PIECE_SAMPLES = SAMPLE_RATE // 2


class Playback:
    """Publish the tracks, then `play` as often as wanted. In between, there is silence."""

    def __init__(self, room: rtc.Room) -> None:
        self.room = room
        self.microphone: rtc.LocalAudioTrack | None = None
        self.camera: rtc.LocalVideoTrack | None = None
        self.started_at = 0.0
        """The Unix time at which the latest `play` began."""
        self._audio: rtc.AudioSource | None = None
        self._video: rtc.VideoSource | None = None

    async def publish_microphone(
        self, source: rtc.TrackSource.ValueType = rtc.TrackSource.SOURCE_MICROPHONE
    ) -> rtc.LocalTrackPublication:
        self._audio = rtc.AudioSource(SAMPLE_RATE, 1, _QUEUE_MS)
        self.microphone = rtc.LocalAudioTrack.create_audio_track("microphone", self._audio)
        options = rtc.TrackPublishOptions(source=source)
        return await self.room.local_participant.publish_track(self.microphone, options)

    async def publish_camera(
        self,
        width: int,
        height: int,
        source: rtc.TrackSource.ValueType = rtc.TrackSource.SOURCE_CAMERA,
        *,
        simulcast: bool = False,
    ) -> rtc.LocalTrackPublication:
        self._video = rtc.VideoSource(width, height)
        self.camera = rtc.LocalVideoTrack.create_video_track("camera", self._video)
        options = rtc.TrackPublishOptions(source=source, simulcast=simulcast)
        return await self.room.local_participant.publish_track(self.camera, options)

    async def wait_for_subscriber(self) -> None:
        """Returns once somebody receives every track, so that no first word is lost."""
        for publication in list(self.room.local_participant.track_publications.values()):
            await publication.wait_for_subscription()

    async def play(self, samples: Samples, pictures: Iterable[tuple[float, Picture]] = ()) -> None:
        """Plays at real-time pace, to the end. Each picture comes with its time in seconds."""
        self.started_at = time.time()
        async with asyncio.TaskGroup() as group:
            if self._audio is not None:
                group.create_task(_play_audio(self._audio, samples))
            if self._video is not None:
                group.create_task(_play_video(self._video, pictures))

    async def play_file(self, media: MediaFile) -> None:
        samples = read_audio(media.path) if media.has_audio else np.zeros(0, np.float32)
        await self.play(samples, ((chunk.time, chunk.picture) for chunk in media.video()))

    async def publish_for(self, media: MediaFile) -> None:
        """Publishes a microphone if the file has sound, and a camera if it has pictures."""
        if media.has_audio:
            await self.publish_microphone()
        if first := next(media.video(), None):
            await self.publish_camera(first.picture.width, first.picture.height)

    async def aclose(self) -> None:
        """Leaves the room."""
        if self._audio is not None:
            self._audio.clear_queue()  # Or the client complains of an unfinished capture at exit.
        await self.room.disconnect()
        for source in (self._audio, self._video):
            if source is not None:
                await source.aclose()
        self._audio = self._video = None


async def _play_audio(source: rtc.AudioSource, samples: Samples) -> None:
    end = time.monotonic() + len(samples) / SAMPLE_RATE
    for start in range(0, len(samples), _PIECE_SAMPLES):
        piece = (samples[start : start + _PIECE_SAMPLES].clip(-1, 1) * 32767).astype(np.int16)
        await source.capture_frame(rtc.AudioFrame(piece.tobytes(), SAMPLE_RATE, 1, len(piece)))
    await asyncio.sleep(end - time.monotonic())


async def _play_video(source: rtc.VideoSource, pictures: Iterable[tuple[float, Picture]]) -> None:
    start = time.monotonic()
    for due, picture in pictures:
        wait = start + due - time.monotonic()
        await asyncio.sleep(wait)
        # Like a camera, skip what is late rather than fall behind the sound.
        if wait > -0.1:
            source.capture_frame(frame_from_picture(picture))
