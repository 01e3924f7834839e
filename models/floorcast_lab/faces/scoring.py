"""Plays labelled video through the real video stage, and finds each labelled face's score."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import TypeVar

import numpy as np

from floorcast.asd.stage import VideoStage
from floorcast.errors import FloorcastError
from floorcast.faces.boxes import pair_up
from floorcast.media.file import AudioChunk, MediaFile, VideoChunk
from floorcast.units import FRAME_SECONDS
from floorcast_lab.faces.conditions import Condition, Media, unchanged
from floorcast_lab.faces.footage import play
from floorcast_lab.faces.labels import LabelledVideo
from floorcast_lab.faces.measures import MISSED, Result

Scorer = Callable[[LabelledVideo, Media], Result]
Chunk = TypeVar("Chunk", AudioChunk, VideoChunk)

_LEAST_OVERLAP = 0.3
_MARGIN_SECONDS = 2.0


def labelled_part(video: LabelledVideo, condition: Condition = unchanged) -> Media:
    """AVA labels a quarter of an hour of each film, so the rest is left out."""
    media = MediaFile(video.path)
    media.require_audio()
    if not media.has_video:
        raise FloorcastError(f"{video.path} has no video track")
    start, end = video.frame[[0, -1]] * FRAME_SECONDS
    if media.duration and start > media.duration:
        raise FloorcastError(f"{video.path} ends before its labels start, at {start:g} s")

    def within(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        before_end = takewhile(lambda chunk: chunk.time < end + _MARGIN_SECONDS, chunks)
        return (chunk for chunk in before_end if chunk.time >= start - _MARGIN_SECONDS)

    return condition(video, (within(media.audio()), within(media.video())))


def in_order(media: Media) -> Iterable[AudioChunk | VideoChunk]:
    return heapq.merge(*media, key=lambda chunk: chunk.time)


def stage_scorer(stage: VideoStage) -> Scorer:
    def score(video: LabelledVideo, media: Media) -> Result:
        p = np.full(len(video.frame), MISSED)
        scene = stage.new_scene()
        for until in play(in_order(media), scene):
            for frame in stage.process({scene: until})[scene]:
                rows = video.rows_at(round(frame.time / FRAME_SECONDS))
                labelled = video.face[rows].tolist()
                boxes = dict(zip(labelled, video.boxes(rows), strict=True))
                tracked = [face.box for face in frame.faces]
                pairs = pair_up(list(boxes.values()), tracked, _LEAST_OVERLAP)
                found = {list(boxes)[i]: frame.faces[j].p for i, j in pairs.items()}
                p[rows] = [found.get(face, MISSED) for face in labelled]
        return Result(video, p)

    return score
