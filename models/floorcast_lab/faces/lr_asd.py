"""LR-ASD (Liao et al., 2025), with the names under which its released weights are stored."""

import pickle
from pathlib import Path

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional

from floorcast.errors import FloorcastError
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples

_WIDTHS = ((1, 32), (32, 64), (64, 128))
_EPSILON = 1e-3
_WINDOW, _FFT, _FILTERS, _COEFFICIENTS, _LIFTER = 400, 512, 26, 13, 22


def mfcc(samples: Samples, rows: int) -> Floats:
    """The features that python_speech_features gives by default. Row j starts at sample 160 j."""
    wave = samples.astype(np.float64) * 32768
    wave = np.append(wave[:1], wave[1:] - 0.97 * wave[:-1])
    wave = np.pad(wave, (0, max(0, rows * HOP_SAMPLES + _WINDOW - len(wave))))
    frames = np.lib.stride_tricks.sliding_window_view(wave, _WINDOW)[::HOP_SAMPLES][:rows]
    power = np.abs(np.fft.rfft(frames, _FFT)) ** 2 / _FFT
    hertz = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), _FILTERS + 2))
    edges, bins = np.floor((_FFT + 1) * hertz / SAMPLE_RATE), np.arange(power.shape[1])
    filters = np.stack([np.interp(bins, edges[i : i + 3], [0, 1, 0]) for i in range(_FILTERS)], 1)
    tiny = np.finfo(float).eps
    cepstra = dct(np.log(np.maximum(power @ filters, tiny)), norm="ortho")[:, :_COEFFICIENTS]
    cepstra *= 1 + _LIFTER / 2 * np.sin(np.pi * np.arange(_COEFFICIENTS) / _LIFTER)
    cepstra[:, 0] = np.log(np.maximum(power.sum(axis=1), tiny))
    return np.asarray(cepstra, np.float32)


class _Block(nn.Module):
    """Two convolutions across a frame, named by `letter`, then two along time."""

    def __init__(
        self, letter: str, inputs: int, outputs: int, kernels: list[tuple[int, int]], stride: int
    ) -> None:
        super().__init__()
        self._letter = letter
        widths = [inputs, outputs // 2, outputs, outputs, outputs]
        for i, (kind, number) in enumerate([(letter, 1), (letter, 2), ("t", 1), ("t", 2)]):
            padding = (kernels[i][0] // 2, kernels[i][1] // 2)
            step = 1 if i else stride
            convolution = nn.Conv2d(widths[i], widths[i + 1], kernels[i], step, padding, bias=False)
            self.add_module(f"{kind}_{number}", convolution)
            self.add_module(f"{kind}_norm_{number}", nn.BatchNorm2d(widths[i + 1], _EPSILON))

    def across(self, x: Tensor) -> Tensor:
        return self._pair(self._letter, x)

    def along(self, x: Tensor) -> Tensor:
        return self._pair("t", x)

    def _pair(self, kind: str, x: Tensor) -> Tensor:
        for number in (1, 2):
            x = self.get_submodule(f"{kind}_{number}")(x)
            x = self.get_submodule(f"{kind}_norm_{number}")(x).relu()
        return x


class _Encoder(nn.Module):
    def __init__(self, letter: str, kernels: list[tuple[int, int]], stride: int) -> None:
        super().__init__()
        self.block1, self.block2, self.block3 = (
            _Block(letter, *widths, kernels, 1 if i else stride) for i, widths in enumerate(_WIDTHS)
        )


class VisualEncoder(_Encoder):
    """The 3-D convolutions run as 2-D ones, which is the same sum and three times faster."""

    def __init__(self) -> None:
        super().__init__("s", [(5, 5), (3, 3), (5, 1), (3, 1)], stride=2)

    def forward(self, crops: Tensor) -> Tensor:
        """(frames, 112, 112) grey levels to (frames, 128)."""
        x = ((crops / 255 - 0.4161) / 0.1688)[:, None]
        for block in (self.block1, self.block2, self.block3):
            x = block.across(x)
            side = x.shape[2]
            x = block.along(x.flatten(2).transpose(0, 1)[None])[0]
            x = torch.unflatten(x.transpose(0, 1), 2, (side, side))
            if block is not self.block3:
                x = functional.max_pool2d(x, 3, 2, 1)
        return x.amax((2, 3))


class AudioEncoder(_Encoder):
    def __init__(self) -> None:
        super().__init__("m", [(5, 1), (3, 1), (1, 5), (1, 3)], stride=1)

    def forward(self, cepstra: Tensor) -> Tensor:
        """(4 * frames, 13) to (frames, 128)."""
        x = cepstra.T[None, None]
        for block in (self.block1, self.block2, self.block3):
            x = block.along(block.across(x))
            if block is not self.block3:
                x = functional.max_pool2d(x, (1, 3), (1, 2), (0, 1))
        return x[0].mean(1).T


class _Gate(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Conv1d(width, width, 1, bias=False)
        self.bn = nn.BatchNorm1d(width, _EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.bn(self.attention(x.T[None]))[0].T.sigmoid()
        return x * gate


class _Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru_forward, self.gru_backward = nn.GRU(256, 64), nn.GRU(256, 64)
        self.attention = _Gate(128)

    def forward(self, x: Tensor) -> Tensor:
        both = [self.gru_forward(x)[0], self.gru_backward(x.flip(0))[0].flip(0)]
        out: Tensor = self.attention(torch.cat(both, 1))
        return out


class LrAsd(nn.Module):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.visualEncoder, self.audioEncoder = VisualEncoder(), AudioEncoder()
        self.fusion, self.detector = _Gate(256), _Detector()
        self.lossAV, self.lossV = nn.Linear(128, 2), nn.Linear(128, 2)
        try:
            stored = torch.load(weights, map_location="cpu", weights_only=True)
            self.load_state_dict(dict(_as_2d(*entry) for entry in stored.items()))
        except (OSError, RuntimeError, EOFError, AttributeError, pickle.UnpicklingError) as error:
            raise FloorcastError(f"cannot read LR-ASD's weights from {weights}") from error
        self.eval().requires_grad_(False)

    def forward(self, audio: Tensor, visual: Tensor) -> Tensor:
        """Two (frames, 128) embeddings to (frames, 2) logits, of silence and of speaking."""
        logits: Tensor = self.lossAV(self.detector(self.fusion(torch.cat([audio, visual], 1))))
        return logits


def _as_2d(name: str, tensor: Tensor) -> tuple[str, Tensor]:
    if tensor.ndim == 5:
        tensor = tensor[..., 0] if ".t_" in name else tensor[:, :, 0]
    return name.removeprefix("model.").replace(".FC", ""), tensor
