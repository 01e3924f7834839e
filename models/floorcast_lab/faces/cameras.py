"""Films a face again through a random camera: pose, sway, size, light, noise and compression."""

from collections.abc import Sequence
from fractions import Fraction
from typing import cast

import av
import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from floorcast.asd.motion import MOTION_SIZE, mouth_motion
from floorcast.units import FRAME_RATE, Floats, Pixels


def _wander(rng: Generator, frames: int, columns: int, span: float) -> Floats:
    """Smooth random curves of about unit size."""
    noise = rng.standard_normal((frames, columns), np.float32)
    return cast(Floats, gaussian_filter1d(noise, span, axis=0, mode="wrap") * np.sqrt(3.5 * span))


def _poses(rng: Generator, sway: Floats) -> Floats:
    """A 2 x 2 map for each frame. Squeezing and shearing stand in for turning and nodding."""
    angle = rng.normal(0, 0.1) + 0.04 * sway[:, 0]
    width = rng.uniform(0.62, 1.15) * (1 + 0.03 * sway[:, 1])
    height = rng.uniform(0.88, 1.12) * (1 + 0.025 * sway[:, 2])
    shear = rng.normal(0, 0.08) + 0.025 * sway[:, 3]
    cos, sin = np.cos(angle), np.sin(angle)
    maps = np.stack([width * cos, shear - height * sin, width * sin, height * cos], 1)
    return cast(Floats, maps.reshape(-1, 2, 2) * (1 + 0.015 * sway[:, 4, None, None]))


def film(rng: Generator, greys: Sequence[Pixels], places: Floats) -> Floats:
    """Mouth motion for each frame. `places` are the mouth's x and y and the face's height."""
    frames = len(greys)
    height = float(np.exp(rng.uniform(np.log(34), np.log(120))))
    size, scale = 2 * round(0.6 * height), height / float(np.median(places[:, 2]))
    sway = _wander(rng, frames, 7, rng.uniform(1.5, 6)) * rng.uniform(0, 1.2) ** 2
    maps = _poses(rng, sway) * scale
    anchors = gaussian_filter1d(places[:, :2], 12, axis=0, mode="nearest")
    shifts = size / 2 + 0.03 * height * sway[:, 5:] - (maps @ anchors[..., None])[..., 0]
    slips = rng.normal(0, 0.015 + 0.8 / height, 3) + 0.012 * _wander(rng, frames, 3, 6)
    mouths = (maps @ places[:, :2, None])[..., 0] + shifts + height * slips[:, :2]
    tones = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.4)) * rng.uniform(0.35, 1)
    light = 1 + np.linspace(-1, 1, size) * rng.normal(0, 0.2)
    grain = rng.uniform(0, 1.7) ** 2

    pictures = []
    for grey, pose, shift in zip(greys, maps, shifts, strict=True):
        double = cv2.warpAffine(
            grey,
            2 * np.column_stack([pose, shift]),
            (2 * size, 2 * size),
            borderMode=cv2.BORDER_REPLICATE,
        )
        shrunk = cast(Pixels, cv2.resize(double, (size, size), interpolation=cv2.INTER_AREA))
        lit = tones[shrunk] * light + grain * rng.standard_normal((size, size), np.float32)
        pictures.append(lit.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.8:
        pictures = _compressed(pictures, int(rng.integers(20, 35)), realtime=rng.random() < 0.5)
    motion = np.zeros((frames, MOTION_SIZE - 1), np.float32)
    for i, (x, y) in enumerate(mouths[1:].tolist(), 1):
        motion[i] = mouth_motion(pictures[i - 1], pictures[i], x, y, height * (1 + 2 * slips[i, 2]))
    return motion


def _compressed(pictures: list[Pixels], quantiser: int, realtime: bool) -> list[Pixels]:
    """Through H.264, which swallows small movements and then catches up in jerks."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width = pictures[0].shape
    encoder.pix_fmt, encoder.time_base = "gray", Fraction(1, FRAME_RATE)
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {"qp": str(quantiser), "preset": "veryfast", "bf": "0" if realtime else "3"}
    packets = []
    for number, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture, "gray")
        frame.pts = number
        packets += encoder.encode(frame)
    frames = [
        f for packet in (*packets, *encoder.encode(None), None) for f in decoder.decode(packet)
    ]
    return [cast(Pixels, frame.to_ndarray(format="gray")) for frame in frames]
