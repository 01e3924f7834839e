"""Reads labelled video: scene folders and AVA-ActiveSpeaker's CSV."""

import csv
import glob
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from floorcast.errors import FloorcastError
from floorcast.units import FRAME_RATE, Box
from floorcast_lab.faces.footage import VIDEO_SUFFIXES, frames_within

Flags = NDArray[np.bool_]
_Row = tuple[int, str, Box, bool, bool]

_AVA_COLUMNS = (
    "video_id",
    "frame_timestamp",
    "entity_box_x1",
    "entity_box_y1",
    "entity_box_x2",
    "entity_box_y2",
    "label",
    "entity_id",
)
# Heard, and talking unheard. The data set's files and its documentation spell these differently.
_AVA_LABELS = {
    "NOT_SPEAKING": (False, False),
    "SPEAKING_AUDIBLE": (True, False),
    "SPEAKING_AND_AUDIBLE": (True, False),
    "SPEAKING_NOT_AUDIBLE": (False, True),
    "SPEAKING_BUT_NOT_AUDIBLE": (False, True),
}


@dataclass(frozen=True)
class LabelledVideo:
    """Each array has one entry for each labelled face-frame, in order of time."""

    path: Path
    frame: NDArray[np.int64]
    face: NDArray[np.int64]
    box: NDArray[np.float64]
    speaking: Flags
    hard: Flags
    """The lips move, but this face is not heard."""
    offscreen: NDArray[np.int64]
    """The frames in which somebody out of view speaks."""

    def rows_at(self, frame: int) -> range:
        return range(*np.searchsorted(self.frame, [frame, frame + 1]))

    def boxes(self, rows: range) -> list[Box]:
        return [(x, y, width, height) for x, y, width, height in self.box[rows].tolist()]


def read_labels(source: Path, videos: Path | None = None) -> list[LabelledVideo]:
    """`source` is a scene's JSON, an AVA CSV, or a folder of either."""
    files = sorted(source.glob("[!.]*")) if source.is_dir() else [source]
    found: list[LabelledVideo] = []
    for file in files:
        try:
            if file.suffix.lower() == ".json":
                found += _read_scene(file, videos or file.parent)
            elif file.suffix.lower() in (".csv", ".tsv"):
                found += _read_ava(file, videos or file.parent)
        except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
            raise FloorcastError(f"cannot read the labels in {file}: {error!r}") from error
    if not found:
        raise FloorcastError(f"no scene JSON or AVA CSV with labelled faces at {source}")
    return found


def _video(path: Path, rows: list[_Row], offscreen: Flags) -> LabelledVideo:
    if not path.is_file():
        raise FloorcastError(f"there is no video {path}; --videos names their folder")
    frame, face, box, speaking, hard = map(np.array, zip(*sorted(rows), strict=True))
    faces = np.unique(face, return_inverse=True)[1]
    return LabelledVideo(path, frame, faces, box, speaking, hard, np.flatnonzero(offscreen))


def _read_scene(file: Path, videos: Path) -> Iterator[LabelledVideo]:
    scene = json.loads(file.read_text("utf-8-sig"))
    if not isinstance(scene, dict) or not isinstance(scene.get("faces"), list):
        return
    width, height, rate = scene["width"], scene["height"], scene.get("fps", FRAME_RATE)
    rows: list[_Row] = []
    frames = 0
    for number, face in enumerate(scene["faces"]):
        count = int(len(face["face_boxes"]) * FRAME_RATE / rate)
        frames = max(frames, count)
        speaking = frames_within(face["speaking"], count)
        hard = frames_within(face.get("hard_negative", []), count) & ~speaking
        for frame in range(count):
            if box := face["face_boxes"][int(frame * rate / FRAME_RATE)]:
                x, y, w, h = box
                place = (x / width, y / height, w / width, h / height)
                rows.append((frame, str(number), place, speaking[frame], hard[frame]))
    if rows:
        offscreen = frames_within(scene.get("offscreen_speech", []), frames)
        yield _video(videos / scene["file"], rows, offscreen)


def _read_ava(file: Path, videos: Path) -> Iterator[LabelledVideo]:
    rows: dict[str, list[_Row]] = defaultdict(list)
    for line, (video, time, *corners, label, entity) in _ava_records(file):
        left, top, right, bottom = map(float, corners)
        if label.upper() not in _AVA_LABELS:
            raise FloorcastError(f"{file}, line {line}: unknown label {label!r}")
        if max(right, bottom) > 2:
            raise FloorcastError(f"{file}, line {line}: boxes must be fractions of the picture")
        box = (left, top, right - left, bottom - top)
        frame = round(float(time) * FRAME_RATE)
        rows[video].append((frame, entity, box, *_AVA_LABELS[label.upper()]))
    for video, own in rows.items():
        named = sorted(videos.rglob(f"{glob.escape(video)}*"))
        paths = [
            p for p in named if video in (p.stem, p.name) and p.suffix.lower() in VIDEO_SUFFIXES
        ]
        yield _video(paths[0] if paths else videos / f"{video}.*", own, np.zeros(0, bool))


def _ava_records(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and fields, in AVA's own order whether or not a header gives another."""
    with file.open(encoding="utf-8-sig", newline="") as lines:
        reader = csv.reader(lines, delimiter=max(",\t;", key=lines.readline().count))
        lines.seek(0)
        columns = list(range(len(_AVA_COLUMNS)))
        for record in reader:
            fields = [field.strip() for field in record]
            if "video_id" in (names := [field.lower() for field in fields]):
                if missing := [name for name in _AVA_COLUMNS if name not in names]:
                    raise FloorcastError(f"{file} has no column {missing[0]}")
                columns = [names.index(name) for name in _AVA_COLUMNS]
            elif len(fields) > max(columns):
                yield reader.line_num, [fields[column] for column in columns]
            elif any(fields):
                raise FloorcastError(f"{file}, line {reader.line_num}: too few columns")
