"""Audio and video files as timed samples and pictures."""

import heapq
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorRange, VideoReformatter

from floorcast.errors import FloorcastError
from floorcast.media.resampler import Resampler
from floorcast.picture import Picture, check_picture_size
from floorcast.units import FRAME_RATE, SAMPLE_RATE, Samples

logger = logging.getLogger("floorcast")

# Containers round their timestamps, so audio follows its sample count within this many seconds.
_TIMESTAMP_SLACK = 0.03


@dataclass(frozen=True, slots=True)
class AudioChunk:
    time: float
    samples: Samples


@dataclass(frozen=True, slots=True)
class VideoChunk:
    time: float
    picture: Picture


class MediaFile:
    """Times count from the start of whichever stream starts first."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with self._open() as container:
            audio = container.streams.best("audio")
            cameras = [
                stream
                for stream in container.streams.video
                if not stream.disposition & Disposition.attached_pic
            ]
            for camera in cameras[:1]:
                check_picture_size(camera.cctx.width, camera.cctx.height)
            self._audio_index = audio.index if audio else None
            self._video_index = cameras[0].index if cameras else None
            self._origin = (container.start_time or 0) / av.time_base
            self.duration = container.duration / av.time_base if container.duration else None
        self.has_audio = self._audio_index is not None
        self.has_video = self._video_index is not None

    def require_audio(self) -> None:
        if not self.has_audio:
            raise FloorcastError(f"{self.path} has no audio track")

    def __iter__(self) -> Iterator[AudioChunk | VideoChunk]:
        # One reader a stream keeps memory flat however the file is interleaved.
        streams: list[Iterator[AudioChunk | VideoChunk]] = [self.audio(), self.video()]
        return iter(heapq.merge(*streams, key=lambda chunk: chunk.time))

    def audio(self, rate: int = SAMPLE_RATE) -> Iterator[AudioChunk]:
        if self._audio_index is None:
            return
        resampler = Resampler(rate)
        anchor, decoded, count = None, 0.0, 0
        for frame in self._decode(self._audio_index):
            stamp = None if frame.time is None else max(0.0, frame.time - self._origin)
            if anchor is None:
                anchor = stamp or 0.0
            elif stamp is not None and stamp - (anchor + decoded) > _TIMESTAMP_SLACK:
                anchor = stamp - decoded
            decoded += frame.samples / frame.sample_rate
            samples = resampler.convert_frame(frame)
            yield AudioChunk(anchor + count / rate, samples)
            count += len(samples)
        yield AudioChunk((anchor or 0.0) + count / rate, resampler.flush())

    def video(self) -> Iterator[VideoChunk]:
        if self._video_index is None:
            return
        reformatter = VideoReformatter()
        with self._open() as container:
            camera = next(s for s in container.streams.video if s.index == self._video_index)
            pixel_aspect = float(camera.sample_aspect_ratio or 1)
        for number, frame in enumerate(self._decode(self._video_index)):
            time = number / FRAME_RATE if frame.time is None else frame.time - self._origin
            yield VideoChunk(max(0.0, time), picture_from_av(frame, reformatter, pixel_aspect))

    def _open(self) -> InputContainer:
        try:
            # An absolute path, so that a name with a colon is not taken for a URL.
            return av.open(str(self.path.absolute()))
        except av.FFmpegError as error:
            raise self._unreadable(error.strerror) from error

    def _decode(self, index: int) -> Iterator[Any]:
        """Skips damaged packets as players do: tags and cut-off endings leave them behind."""
        frames = damaged = 0
        with self._open() as container:
            kind = container.streams[index].type
            try:
                for packet in container.demux(container.streams[index]):
                    try:
                        decoded = packet.decode()
                    except av.InvalidDataError:
                        damaged += 1
                    else:
                        frames += len(decoded)
                        yield from decoded
            except av.FFmpegError as error:
                raise self._unreadable(error.strerror) from error
        if not frames:
            raise self._unreadable(f"its {kind} track is empty or cannot be decoded")
        if damaged:
            logger.warning("%s: skipped %d damaged %s packets", self.path, damaged, kind)

    def _unreadable(self, cause: str | None) -> FloorcastError:
        return FloorcastError(f"cannot read {self.path}: {cause}")


def picture_from_av(
    frame: av.VideoFrame,
    reformatter: VideoReformatter | None = None,
    pixel_aspect: float = 1.0,
) -> Picture:
    """Passing one `reformatter` for a whole stream saves setting it up for each frame."""
    width = round(frame.width * pixel_aspect)
    check_picture_size(width, frame.height)
    full_range = frame.color_range == ColorRange.JPEG
    i420 = (reformatter or VideoReformatter()).reformat(
        frame,
        width=width,
        format="yuv420p",
        src_color_range=ColorRange.JPEG if full_range else None,
        dst_color_range=ColorRange.MPEG if full_range else None,
    )
    y, u, v = (
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in i420.planes
    )
    # FFmpeg turns anticlockwise.
    return Picture(y, u, v, rotation=round(-frame.rotation / 90) % 4 * 90)
