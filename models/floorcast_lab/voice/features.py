"""The core's log-mel in torch: by FFT for training, and by matrix products for ONNX."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.mel import POWER_FLOOR, LogMel

BANDS = 64
_MEL = LogMel(BANDS)
_TAPER = torch.from_numpy(_MEL.taper)
_FILTERS = torch.from_numpy(_MEL.filters).repeat_interleave(2, 0)


def log_mel(samples: Samples) -> Tensor:
    """Maps (streams, samples) to (streams, hops, BANDS), like `LogMel.whole`."""
    padded = F.pad(torch.from_numpy(samples), (_MEL.history, 0))
    # A stream at a time stays in the cache.
    powers = [
        torch.view_as_real(torch.fft.rfft(frames * _TAPER)).square_().flatten(1) @ _FILTERS
        for frames in padded.unfold(1, len(_TAPER), HOP_SAMPLES)
    ]
    return torch.stack(powers).add_(POWER_FLOOR).log_()


class BlockMel(nn.Module):
    """A 512-point DFT as 16 by 32 (Cooley-Tukey). ONNX Runtime's own DFT is slow, and one dense
    matrix would be a megabyte to read at every block."""

    def __init__(self) -> None:
        super().__init__()
        rows, columns = torch.arange(16.0).double(), torch.arange(32.0).double()
        coarse = torch.view_as_real(torch.exp(-2j * torch.pi * rows[:, None] * rows / 16))
        bins = rows[:, None] + 16 * rows
        fine = torch.exp(-2j * torch.pi * columns[:, None] * bins[:, None] / 512)
        self.taper = nn.Buffer(_TAPER.reshape(16, 32))
        self.coarse = nn.Buffer(coarse.transpose(1, 2).reshape(32, 16).float())
        self.fine = nn.Buffer(
            torch.view_as_real(torch.cat([fine, 1j * fine], 1)).flatten(2).float()
        )
        filters = torch.from_numpy(_MEL.filters)[bins.flatten().long()]
        self.filters = nn.Buffer(filters.repeat_interleave(2, 0))

    def forward(self, samples: Tensor) -> Tensor:
        """Maps (streams, history + hops * 160) samples to (streams, hops, BANDS)."""
        rows = samples.shape[1] // 32
        frames = torch.from_numpy(
            sliding_window_view(np.arange(rows), 16)[:: HOP_SAMPLES // 32].ravel()
        )
        x = samples.reshape(-1, rows, 32).index_select(1, frames).reshape(-1, 16, 32)
        x = (self.coarse @ (x * self.taper)).reshape(-1, 16, 64).transpose(0, 1) @ self.fine
        power = (x * x).transpose(0, 1).flatten(1) @ self.filters
        # ONNX optimisers take the addition of so small a scalar for a no-op, and remove it.
        floor = torch.full((BANDS,), POWER_FLOOR)
        return (power + floor).log().reshape(-1, len(frames) // 16, BANDS)
