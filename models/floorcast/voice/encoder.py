"""A large speaker encoder in ONNX: ECAPA-TDNN, or one that the user brings."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorcast.errors import FloorcastError
from floorcast.runtime.session import open_session
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples

_PIECE_SAMPLES = 5 * SAMPLE_RATE
_MAX_PIECES = 6
_BANDS, _WINDOW, _FFT = 80, 400, 512


class SpeakerEncoder:
    """The graph takes a waveform (1, samples), or Kaldi's filterbank (1, frames, 80)."""

    def __init__(self, path: Path, cuda: bool = False) -> None:
        self._session = open_session(path, cuda=cuda)
        inputs = self._session.get_inputs()
        shape = inputs[0].shape
        self._input: str = inputs[0].name
        self._takes_fbank = len(shape) == 3 and shape[2] == _BANDS
        fits = (self._takes_fbank or len(shape) == 2) and not isinstance(shape[1], int)
        if len(inputs) != 1 or inputs[0].type != "tensor(float)" or not fits:
            found = ", ".join(f"{each.name} {each.shape}" for each in inputs)
            raise FloorcastError(
                f"{path} is no speaker encoder: it must take one float input of any length, "
                f"(1, samples) or (1, frames, {_BANDS}), but takes {found}"
            )
        self.size = len(self.embed(np.zeros(SAMPLE_RATE, np.float32)))

    def embed(self, samples: Samples) -> Floats:
        """Unit length. Long audio is averaged over a few pieces of the length trained on."""
        pieces = np.array_split(samples, -(-len(samples) // _PIECE_SAMPLES))
        spread = pieces[:: -(-len(pieces) // _MAX_PIECES)]
        return _unit(np.sum([_unit(self._encode(piece)) for piece in spread], axis=0))

    def _encode(self, samples: Samples) -> Floats:
        features = kaldi_fbank(samples) if self._takes_fbank else samples
        embedding: Floats = self._session.run(None, {self._input: features[None]})[-1]
        return embedding.ravel()


def kaldi_fbank(samples: Samples) -> Floats:
    """Kaldi's log filterbank less its mean over time, as WeSpeaker and 3D-Speaker models take."""
    frames = sliding_window_view(samples * np.float32(32768), _WINDOW)[::HOP_SAMPLES]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames -= 0.97 * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    window, filters = _kaldi_tables()
    power = np.abs(np.fft.rfft(frames * window, _FFT)) ** 2
    bands: Floats = np.log(np.maximum(power @ filters, np.finfo(np.float32).eps))
    bands -= bands.mean(axis=0)
    return bands


@cache
def _kaldi_tables() -> tuple[Floats, Floats]:
    bins = np.log1p(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) / 700)
    edges, spacing = np.linspace(np.log1p(20 / 700), bins[-1], _BANDS + 2, retstep=True)
    filters = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / spacing)
    return (np.hanning(_WINDOW) ** 0.85).astype(np.float32), filters.astype(np.float32)


def _unit(vector: Floats) -> Floats:
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-12))
