"""Sound and mouth motion, each as a vector to compare with the other and signs of activity."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from floorcast.asd.bundled import MEL
from floorcast.asd.motion import CELLS, CHANNELS, GRID_SIZE
from floorcast.units import FRAME_SAMPLES, HOP_SAMPLES, SAMPLE_RATE
from floorcast_lab.faces.timeline import Timeline

HOPS = FRAME_SAMPLES // HOP_SAMPLES
SYNC, ACTIVITY, VOICE = 12, 6, 32

_LEVEL_SPAN, _BUSY_SPAN = 50.0, 100.0
# Powers: about -70 dBFS, and -45 dB from the running level.
_QUIETEST_LEVEL, _FLOOR = 1e-7, 3e-5
_COARSE_BANDS = 16


class Encoding(NamedTuple):
    sync: Tensor
    """At most of unit length. The product of a face's and a sound's is high when they match."""
    activity: Tensor
    """Column 0 is the logit of speech, heard or seen."""


def _soft_unit(x: Tensor) -> Tensor:
    return x * (x.square().sum(-1, keepdim=True) + 1).rsqrt()


def _folding() -> Tensor:
    """Adds the mirrored right half of the grid to the left: speech moves both sides alike."""
    grid = torch.unflatten(torch.eye(GRID_SIZE), 1, (CELLS, CELLS, CHANNELS))
    folded = grid + grid.flip(2) * torch.tensor([-1.0, 1, 1, 1])
    return folded[:, :, : CELLS // 2].permute(0, 3, 1, 2).flatten(1)


class SincBands(nn.Module):
    """ASDNet's front end in place of the mel spectrum: learnt band-pass filters on the waveform."""

    _TAPS, _STRIDE = 81, 8

    def __init__(self) -> None:
        super().__init__()
        edges = 700 * np.expm1(np.linspace(0.07, 2.45, MEL.bands // 2 + 1)) / SAMPLE_RATE
        self.log_low = nn.Parameter(torch.tensor(edges[:-1]).float().log())
        self.log_width = nn.Parameter(torch.tensor(np.diff(edges)).float().log())
        self.depthwise = nn.Conv1d(MEL.bands // 2, MEL.bands, 2, groups=MEL.bands // 2)
        self.pointwise = nn.Conv1d(MEL.bands, MEL.bands, 1)

    def forward(self, samples: Tensor) -> Tensor:
        """(scenes, history + hops * 160) samples to (scenes, hops, bands), on a log scale."""
        time = torch.arange(self._TAPS, device=samples.device) - self._TAPS // 2
        low = self.log_low.exp()[:, None]
        high = low + self.log_width.exp()[:, None]
        passes = [edge * torch.sinc(2 * edge * time) for edge in (high, low)]
        taper = 0.54 + 0.46 * torch.cos(torch.pi * time / (self._TAPS // 2))
        filters = (passes[0] - passes[1]) * taper / (high - low).sqrt()
        start = MEL.history - HOP_SAMPLES - self._TAPS + self._STRIDE
        bands = functional.conv1d(samples[:, None, start:], filters[:, None], stride=self._STRIDE)
        hops = functional.avg_pool1d(torch.log1p(3000 * bands.abs()), HOP_SAMPLES // self._STRIDE)
        mixed = self.pointwise(functional.leaky_relu(self.depthwise(hops)))
        out: Tensor = 2 * hops[..., 1:].repeat_interleave(2, 1) + mixed - 16
        return out.transpose(1, 2)


class SoundEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shape = nn.Conv1d(2 * _COARSE_BANDS, SYNC + 48, 10)
        self.context = nn.Conv1d(48, 48, 4)
        self.sync = nn.Linear(48, SYNC)
        self.spectrum = nn.Linear(MEL.bands, 96)
        self.memory = nn.LSTM(96 + 48, 80, batch_first=True)
        self.head = nn.Linear(80, ACTIVITY + VOICE)

    def forward(self, mel: Tensor, timeline: Timeline) -> tuple[Encoding, Tensor]:
        """Also gives the voice: a unit vector whose products are near 1 for one speaker, else 0."""
        power = torch.unflatten(mel.exp(), 1, (-1, 2, HOPS // 2)).mean(3)
        level = timeline.decayed(power.mean((2, 3))[..., None], (_LEVEL_SPAN,)) / _LEVEL_SPAN
        power = power / (level + _QUIETEST_LEVEL) + _FLOOR
        coarse = torch.unflatten(power, 3, (_COARSE_BANDS, -1)).mean(4).flatten(2).log() / 4 + 1
        shape = timeline.convolve(self.shape, coarse)
        linear, bent = shape[..., :SYNC], shape[..., SYNC:].relu()
        bent = bent + timeline.convolve(self.context, bent).relu()
        fine = self.spectrum(power.mean(2).log() / 4 + 1).relu()
        out = self.head(timeline.recur(self.memory, torch.cat([fine, bent], 2)))
        voice = (2 * out[..., ACTIVITY:]).softmax(-1).add(1e-8).sqrt()
        sync = linear + self.sync(bent)
        return Encoding(_soft_unit(sync), out[..., :ACTIVITY]), voice


class MouthEncoder(nn.Module):
    """Small on purpose: with few people to learn from, a larger one memorises them."""

    _LINEAR, _BENT = 18, 24

    def __init__(self) -> None:
        super().__init__()
        self.fold = nn.Buffer(_folding(), persistent=False)
        self.grid = nn.Linear(GRID_SIZE // 2, self._LINEAR + self._BENT, bias=False)
        self.shape = nn.Conv1d(self._LINEAR, SYNC, 8, bias=False)
        self.movement = nn.Conv1d(self._LINEAR + self._BENT + 3 + CELLS, 48, 5)
        self.head = nn.Linear(48, 2 * SYNC + ACTIVITY)

    def forward(self, motion: Tensor, timeline: Timeline) -> Encoding:
        grid = 4 * motion[..., :GRID_SIZE]
        grid = grid * (1 + grid.abs()).rsqrt()
        folded = torch.unflatten(grid @ self.fold, 2, (CHANNELS, -1))
        # The cells that have been moving count most: that is where this face's lips really are.
        busy = timeline.decayed(folded.square().mean(2), (_BUSY_SPAN,)) + 1
        focus = (busy / busy.mean(3, keepdim=True)).sqrt()
        # Without dropout, longer training learns the few training mouths and loses lip sync.
        x = self.grid(functional.dropout((folded * focus).flatten(2), 0.1, self.training))
        linear, bent = x[..., : self._LINEAR], x[..., self._LINEAR :].abs()
        rows = torch.unflatten(grid.abs(), 2, (CELLS, -1)).mean(3)
        context = torch.cat([rows, motion[..., GRID_SIZE:].abs().log1p()], 2)
        movement = timeline.convolve(self.movement, torch.cat([linear, bent, context], 2)).relu()
        gate, correction, activity = self.head(movement).split([SYNC, SYNC, ACTIVITY], 2)
        sync = timeline.convolve(self.shape, linear) * (2 * gate.sigmoid()) + correction
        return Encoding(_soft_unit(sync), activity)
