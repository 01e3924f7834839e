"""Finds and reads videos of single people talking."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorcast.asd.grid import Grid
from floorcast.errors import FloorcastError
from floorcast.faces.model import FaceDetector
from floorcast.faces.tracker import Tracker
from floorcast.media.file import AudioChunk, MediaFile, VideoChunk
from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, SAMPLE_RATE, Floats, Pixels, Samples

VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".mov", ".avi", ".mpg", ".mpeg", ".m4v")
Spans = Sequence[Sequence[float]]

_SHOT_FRAMES = (FRAME_RATE, 10 * FRAME_RATE)
_LONGEST_SIDE = 640


@dataclass(frozen=True)
class Clip:
    path: Path
    speaking: Spans | None = None
    """Starts and ends in seconds, where a manifest gives them."""


@dataclass(frozen=True)
class Shot:
    """A few seconds in which one face is followed without a break."""

    first: int
    greys: list[Pixels]
    places: Floats
    """For each frame, the mouth's x and y and the face's height, in pixels."""
    sound: Samples
    """(frames, 640)"""


def frames_within(spans: Spans, frames: int, first: int = 0) -> NDArray[np.bool_]:
    """Which frames have their middle in one of `spans`."""
    middles = (first + np.arange(frames) + 0.5) / FRAME_RATE
    edges = np.array(spans, float).reshape(-1, 2, 1)
    return np.asarray(((middles >= edges[:, 0]) & (middles < edges[:, 1])).any(axis=0))


def find_people(source: Path) -> dict[str, list[Clip]]:
    """Reads a folder with a manifest.json (its `train` split only), or with a folder per person."""
    people = defaultdict(list)
    manifest = source / "manifest.json"
    if manifest.is_file():
        try:
            for row in json.loads(manifest.read_text("utf-8-sig")):
                if row.get("split", "train") == "train":
                    people[str(row["person"])].append(
                        Clip(source / row["file"], row.get("speaking"))
                    )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise FloorcastError(f"cannot read the manifest {manifest}: {error!r}") from error
    else:
        for file in sorted(source.rglob("*")):
            if file.suffix.lower() in VIDEO_SUFFIXES and not file.name.startswith("."):
                people[file.relative_to(source).parts[0]].append(Clip(file))
    if not people:
        raise FloorcastError(f"no training videos in {source}")
    return people


def play(chunks: Iterable[AudioChunk | VideoChunk], grid: Grid) -> Iterator[float]:
    """Pushes `chunks` into `grid`, and yields each time up to which it may be stepped."""
    end = 0.0
    for chunk in chunks:
        if isinstance(chunk, AudioChunk):
            grid.push_audio(chunk.samples, chunk.time)
            end = max(end, chunk.time + len(chunk.samples) / SAMPLE_RATE)
        else:
            yield chunk.time
            grid.push_picture(chunk.picture, chunk.time)
            end = max(end, chunk.time + 1 / FRAME_RATE)
    yield end


def grid_frames(
    chunks: Iterable[AudioChunk | VideoChunk],
) -> Iterator[tuple[int, Picture, Samples]]:
    """Each frame's number, picture and sound, as the video stage would get them."""
    grid = Grid()
    for until in play(chunks, grid):
        while frame := grid.take(until):
            yield frame.number, frame.picture, frame.sound


def read_shots(path: Path, detector: FaceDetector) -> Iterator[Shot]:
    """Follows the largest face, which is taken to be the one heard."""
    media, tracker = MediaFile(path), Tracker(detector)
    media.require_audio()
    rows: list[tuple[int, Pixels, list[float], Samples]] = []
    followed = None
    for frame, picture, sound in grid_frames(media):
        faces = {n: face for n, face in tracker.update(picture).items() if tracker.visible(n)}
        largest = max(faces, key=lambda n: faces[n].box[3], default=None)
        if largest != followed or len(rows) == _SHOT_FRAMES[1]:
            yield from _shot(rows)
            rows, followed = [], largest
        if largest is not None:
            step = -(-max(picture.width, picture.height) // (2 * _LONGEST_SIDE))
            grey = picture.grey[::step, ::step].copy()
            (x, y), height = faces[largest].mouth, faces[largest].box[3]
            rows.append(
                (frame, grey, [x * grey.shape[1], y * len(grey), height * len(grey)], sound)
            )
    yield from _shot(rows)


def _shot(rows: list[tuple[int, Pixels, list[float], Samples]]) -> Iterator[Shot]:
    if len(rows) >= _SHOT_FRAMES[0]:
        frames, greys, places, sounds = zip(*rows, strict=True)
        yield Shot(frames[0], list(greys), np.array(places, np.float32), np.array(sounds))
