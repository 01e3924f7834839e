"""The directed cut, or every camera with its boxes, as a video with the call's sound."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path

import av
import cv2
import numpy as np

from floorcast.engine import Tick
from floorcast.errors import FloorcastError
from floorcast.floor.events import Focus, FocusChanged, Subject
from floorcast.floor.framing import WHOLE
from floorcast.media.compose import compose
from floorcast.media.file import MediaFile
from floorcast.picture import Picture
from floorcast.scores import FaceScore
from floorcast.units import FRAME_RATE, TIME_TOLERANCE, Floats

_FORMATS = (".mp4", ".mov", ".mkv")
_SIZE = (1280, 720)
_AUDIO_RATE = 48_000
_FRAME_SAMPLES = _AUDIO_RATE // FRAME_RATE
_SPEAKING, _SILENT = (90, 220, 60), (200, 200, 200)


class _Player:
    """Reads one file a second time, for its sound at full bandwidth."""

    def __init__(self, file: MediaFile) -> None:
        self._video, self._audio = file.video(), file.audio(_AUDIO_RATE)
        self._next_picture, self._next_sound = next(self._video, None), next(self._audio, None)
        self._picture: Picture | None = None

    def picture(self, frame: int) -> Picture | None:
        while self._next_picture and self._next_picture.time < (frame + 0.5) / FRAME_RATE:
            self._picture, self._next_picture = self._next_picture.picture, next(self._video, None)
        return self._picture

    def sound(self, frame: int) -> Floats:
        sound = np.zeros(_FRAME_SAMPLES, np.float32)
        while chunk := self._next_sound:
            start = round(chunk.time * _AUDIO_RATE) - frame * _FRAME_SAMPLES
            part = chunk.samples[max(0, -start) : max(0, _FRAME_SAMPLES - start)]
            sound[max(0, start) :][: len(part)] = part
            if start + len(chunk.samples) > _FRAME_SAMPLES:
                break
            self._next_sound = next(self._audio, None)
        return sound


class Render:
    def __init__(self, path: Path, call: Mapping[str, MediaFile], boxes: bool) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise FloorcastError(f"cannot render {path.name}: use one of {', '.join(_FORMATS)}")
        if not any(file.has_video for file in call.values()):
            raise FloorcastError("cannot render: no file has a video track")
        self._players = {participant: _Player(file) for participant, file in call.items()}
        self._boxes = boxes
        self._cuts: deque[FocusChanged] = deque()
        cameras = [participant for participant, file in call.items() if file.has_video]
        subjects = tuple(Subject(participant=name, face=None, crop=WHOLE) for name in cameras)
        self._focus = self._everyone = Focus(shot="wide", subjects=subjects)
        self._frame = 0
        self._container = av.open(str(path), "w")
        self._video = self._container.add_stream(
            "libx264", FRAME_RATE, options={"preset": "veryfast", "crf": "21"}
        )
        self._video.width, self._video.height = _SIZE
        self._audio = self._container.add_stream("aac", _AUDIO_RATE, layout="mono")

    def write(self, tick: Tick) -> None:
        self._cuts += [event for event in tick.events if isinstance(event, FocusChanged)]
        faces = {
            (participant, round(frame.time * FRAME_RATE)): frame.faces
            for participant, frames in tick.frames.items()
            for frame in frames
        }
        while (self._frame + 1) / FRAME_RATE <= tick.time + TIME_TOLERANCE:
            while self._cuts and self._cuts[0].time <= self._frame / FRAME_RATE:
                self._focus = self._cuts.popleft()
            self._write_picture(faces)
            self._write_sound()
            self._frame += 1

    def finish(self) -> None:
        self._container.mux(self._video.encode(None))
        self._container.mux(self._audio.encode(None))

    def close(self) -> None:
        self._container.close()

    def _write_picture(self, faces: Mapping[tuple[str, int], tuple[FaceScore, ...]]) -> None:
        pictures = {
            participant: _with_boxes(picture, faces.get((participant, self._frame), ()))
            if self._boxes
            else picture
            for participant, player in self._players.items()
            if (picture := player.picture(self._frame))
        }
        image = compose(self._everyone if self._boxes else self._focus, pictures, _SIZE)
        i420 = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(i420, np.uint8), format="yuv420p")
        frame.pts = self._frame
        self._container.mux(self._video.encode(frame))

    def _write_sound(self) -> None:
        mix = np.sum([player.sound(self._frame) for player in self._players.values()], axis=0)
        frame = av.AudioFrame.from_ndarray(mix.clip(-1, 1)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = _AUDIO_RATE, self._frame * _FRAME_SAMPLES
        self._container.mux(self._audio.encode(frame))


def _with_boxes(picture: Picture, faces: tuple[FaceScore, ...]) -> Picture:
    image = picture.bgr(max(_SIZE))
    size = np.array(image.shape[1::-1])
    scale = max(0.4, float(size.max()) / 1600)
    for face in faces:
        x, y, width, height = (np.array(face.box) * np.tile(size, 2)).astype(int).tolist()
        colour = _SPEAKING if face.p >= 0.5 else _SILENT
        cv2.rectangle(image, (x, y, width, height), colour, 2 if face.p >= 0.5 else 1)
        label, corner = f"{face.face}: {face.p:.2f}", (x, max(12, y - 4))
        cv2.putText(image, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
    return Picture.from_bgr(image)
