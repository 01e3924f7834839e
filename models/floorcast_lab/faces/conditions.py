"""Ways to make a video harder: offsets, slow cameras, and C3ASD's corruptions."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from floorcast.errors import FloorcastError
from floorcast.media.audio import read_audio
from floorcast.media.file import AudioChunk, VideoChunk
from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, Pixels, Samples
from floorcast_lab.faces.labels import LabelledVideo
from floorcast_lab.voice.sources import audio_files

Media = tuple[Iterable[AudioChunk], Iterable[VideoChunk]]
Condition = Callable[[LabelledVideo, Media], Media]

_BABBLERS = 6
_PIXEL_NOISE = 10.0
_BLOCKS_PER_FACE = 24


def unchanged(video: LabelledVideo, media: Media) -> Media:
    return media


def both(first: Condition, second: Condition) -> Condition:
    return lambda video, media: second(video, first(video, media))


def sound_late(seconds: float) -> Condition:
    """The labels stay with the picture."""

    def apply(video: LabelledVideo, media: Media) -> Media:
        return (AudioChunk(chunk.time + seconds, chunk.samples) for chunk in media[0]), media[1]

    return apply


def camera_rate(rate: float) -> Condition:
    def thinned(pictures: Iterable[VideoChunk]) -> Iterator[VideoChunk]:
        shown = -1
        for chunk in pictures:
            if (tick := math.floor(chunk.time * rate + 1e-6)) > shown:
                shown = tick
                yield chunk

    return lambda video, media: (media[0], thinned(media[1]))


def read_noise(source: Path, babble: bool = False) -> Samples:
    """The recordings at one level, end to end; for babble, several at a time."""
    sounds = [sound / sound.std() for sound in map(read_audio, audio_files(source)) if sound.any()]
    if not sounds:
        raise FloorcastError(f"the audio in {source} is silent")
    noise = np.concatenate(sounds)
    if babble:
        noise = noise[: len(noise) // _BABBLERS * _BABBLERS].reshape(_BABBLERS, -1).sum(axis=0)
    return noise


def noisy(noise: Samples, snr: float) -> Condition:
    """`snr` is in decibels, and compares whole soundtracks."""

    def apply(video: LabelledVideo, media: Media) -> Media:
        chunks = list(media[0])
        sound = np.concatenate([np.zeros(1, np.float32), *(chunk.samples for chunk in chunks)])
        start = np.random.default_rng(len(sound)).integers(len(noise))
        added = np.resize(np.roll(noise, -start), len(sound))
        added *= sound.std() / (added.std() + 1e-9) * 10 ** (-snr / 20)
        mix = (sound + added)[1:]
        mix /= max(1.0, np.abs(mix).max(initial=0))
        parts = np.split(mix, np.cumsum([len(chunk.samples) for chunk in chunks])[:-1])
        return [AudioChunk(c.time, part) for c, part in zip(chunks, parts, strict=False)], media[1]

    return apply


def _repainted(paint: Callable[[LabelledVideo, int, Pixels], Pixels]) -> Condition:
    def pictures(video: LabelledVideo, chunks: Iterable[VideoChunk]) -> Iterator[VideoChunk]:
        for chunk in chunks:
            y, u, v = chunk.picture.planes
            painted = paint(video, round(chunk.time * FRAME_RATE), y)
            yield VideoChunk(chunk.time, Picture(painted, u, v))

    return lambda video, media: (media[0], pictures(video, media[1]))


def _occlude(video: LabelledVideo, frame: int, grey: Pixels) -> Pixels:
    """Covers a quarter of each face, in a new place each second, and adds noise to every pixel."""
    out = grey.astype(np.float32)
    size = np.array(grey.shape[::-1])
    for row in video.rows_at(frame):
        rng = np.random.default_rng([video.face[row], frame // FRAME_RATE])
        corner, extent = video.box[row].reshape(2, 2) * size
        left, top = (corner + rng.random(2) * extent / 2).clip(0).astype(int)
        width, height = (extent / 2).astype(int)
        out[top : top + height, left : left + width] = rng.uniform(40, 200)
    out += _PIXEL_NOISE * np.random.default_rng(frame).standard_normal(out.shape, np.float32)
    return out.clip(0, 255).astype(np.uint8)


def _pixelate(video: LabelledVideo, frame: int, grey: Pixels) -> Pixels:
    rows, columns = grey.shape
    scale = min(1.0, _BLOCKS_PER_FACE / (rows * float(video.box[:, 3].mean())))
    blocks = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cast(Pixels, cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_NEAREST))


def corruptions(noises: dict[str, Samples], snrs: Sequence[float]) -> dict[str, Condition]:
    """C3ASD's suite: each noise at each level, two kinds of damaged picture, and both at once."""
    sounds = {f"{kind} {snr:g} dB": noisy(x, snr) for kind, x in noises.items() for snr in snrs}
    sights = {"occluded": _repainted(_occlude), "pixelated": _repainted(_pixelate)}
    together = {
        f"{sight} + {sound}": both(sights[sight], sounds[sound])
        for sight in sights
        for sound in list(sounds)[:1]
    }
    return sounds | sights | together
