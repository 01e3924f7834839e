"""LR-ASD as a baseline. It is given the labelled boxes, so it suffers no detector's misses."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from torch import Tensor

from floorcast.runtime.session import open_session
from floorcast.units import FRAME_RATE, Floats, Pixels, Samples
from floorcast_lab.export import export_onnx
from floorcast_lab.faces.conditions import Media
from floorcast_lab.faces.encoders import HOPS
from floorcast_lab.faces.footage import grid_frames
from floorcast_lab.faces.labels import LabelledVideo
from floorcast_lab.faces.lr_asd import LrAsd, mfcc
from floorcast_lab.faces.measures import MISSED, Result
from floorcast_lab.faces.scoring import in_order

_CROP = 112
_CHUNK_SECONDS = range(1, 7)
# The visual encoder sees this many frames each way, and takes this many at a time.
_REACH, _PIECE = 9, 150


def crop_face(grey: Pixels, x: float, y: float, half: float) -> Pixels:
    """Nose to chin, of a face centred on pixel (x, y) whose longer side is twice `half`."""
    scale = 1.4 * half / _CROP
    to_picture = np.array([[scale, 0, x - 0.7 * half], [0, scale, y - 0.3 * half]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(grey, to_picture, (_CROP, _CROP), flags=flags, borderValue=(110,))
    return cast(Pixels, cv2.addWeighted(crop, 255 / 219, crop, 0, -16 * 255 / 219))


class LrAsdBaseline:
    """The visual encoder, which is most of the work, runs in ONNX Runtime."""

    def __init__(self, weights: Path, stride: int = 12) -> None:
        self._network, self._stride = LrAsd(weights), stride
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "visual.onnx"
            example = {"crops": torch.zeros(FRAME_RATE, _CROP, _CROP)}
            export_onnx(self._network.visualEncoder, path, example, ["embeddings"])
            self._session = open_session(path)

    def offline(self, video: LabelledVideo, media: Media) -> Result:
        return _score(video, media, self.whole_track)

    def causal(self, video: LabelledVideo, media: Media) -> Result:
        return _score(video, media, self._trailing_window)

    def whole_track(self, crops: Pixels, samples: Samples) -> Floats:
        """As its authors' demo: the mean score over chunks of 1 to 6 s. The encoders run once."""
        visual, audio = self._see(crops), self._hear(samples, len(crops))
        scores = []
        for seconds in _CHUNK_SECONDS:
            chunks = zip(
                *(torch.split(x, seconds * FRAME_RATE) for x in (audio, visual)), strict=True
            )
            scores.append(torch.cat([self._network(*chunk)[:, 1] for chunk in chunks]))
        return torch.stack(scores).mean(0).sigmoid().numpy()

    def _trailing_window(self, crops: Pixels, samples: Samples) -> Floats:
        """The last output for the latest second. That is slow, so only some frames are asked."""
        p = np.full(len(crops), np.nan, np.float32)
        sound = samples.reshape(len(crops), -1)
        for last in range(FRAME_RATE - 1, len(crops), self._stride):
            window = slice(last + 1 - FRAME_RATE, last + 1)
            audio = self._hear(sound[window].ravel(), FRAME_RATE)
            p[last] = self._network(audio, self._see(crops[window]))[-1, 1].sigmoid()
        return p

    def _hear(self, samples: Samples, frames: int) -> Tensor:
        audio: Tensor = self._network.audioEncoder(torch.from_numpy(mfcc(samples, HOPS * frames)))
        return audio

    def _see(self, crops: Pixels) -> Tensor:
        pieces = []
        for start in range(0, len(crops), _PIECE):
            first = max(0, start - _REACH)
            wide = crops[first : start + _PIECE + _REACH].astype(np.float32)
            pieces.append(self._session.run(None, {"crops": wide})[0][start - first :][:_PIECE])
        return torch.from_numpy(np.concatenate(pieces))


def _score(
    video: LabelledVideo, media: Media, score: Callable[[Pixels, Samples], Floats]
) -> Result:
    p = np.full(len(video.frame), MISSED)
    for face, frames, crops, samples in _tracks(video, media):
        rows = np.flatnonzero((video.face == face) & np.isin(video.frame, frames))
        p[rows] = score(crops, samples)[np.searchsorted(frames, video.frame[rows])]
    return Result(video, p)


def _tracks(
    video: LabelledVideo, media: Media
) -> Iterator[tuple[int, NDArray[np.int64], Pixels, Samples]]:
    """Each face with its frames, crops and sound, as soon as it has left the picture."""
    spans, boxes = {}, {}
    for face in np.unique(video.face).tolist():
        frames, own = video.frame[video.face == face], video.box[video.face == face]
        spans[face] = range(frames[0], frames[-1] + 1)
        filled = np.stack([np.interp(spans[face], frames, column) for column in own.T], 1)
        boxes[face] = median_filter(filled, (13, 1), mode="nearest")
    seen: dict[int, list[tuple[int, Pixels, Samples]]] = defaultdict(list)

    def finish(face: int) -> tuple[int, NDArray[np.int64], Pixels, Samples]:
        frames, crops, sounds = zip(*seen.pop(face), strict=True)
        return face, np.array(frames), np.array(crops), np.concatenate(sounds)

    for frame, picture, sound in grid_frames(in_order(media)):
        for face, span in spans.items():
            if frame in span:
                x, y, w, h = boxes[face][frame - span[0]] * ([picture.width, picture.height] * 2)
                crop = crop_face(picture.grey, x + w / 2, y + h / 2, max(w, h) / 2)
                seen[face].append((frame, crop, sound))
            elif face in seen:
                yield finish(face)
    yield from map(finish, list(seen))
