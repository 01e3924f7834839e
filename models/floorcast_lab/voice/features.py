"""The core's log-mel in torch, whose FFT is four times faster on training batches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.layout import BANDS
from floorcast.voice.mel import POWER_FLOOR, LogMel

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
