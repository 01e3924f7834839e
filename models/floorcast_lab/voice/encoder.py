"""The speaker encoder: a causal convolutional network that gives evidence every 50 ms.

Evidence adds up: the direction of its sum over any span describes that span's voice. So one
network serves enrolment and every time scale of the matcher.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from floorcast.voice.layout import BLOCK_HOPS
from floorcast.voice.mel import SILENCE
from floorcast_lab.voice.features import BANDS

EMBEDDING = 128
PATCH_HOPS = 8
"""How many mel frames it reads at each block."""
_DYNAMIC_RANGE = 13.0
"""In nepers of power below the patch's level, about 56 dB."""


class _CausalConv(nn.Module):
    """Over this block and the one before, and three neighbouring bands."""

    def __init__(self, inputs: int, outputs: int, bands: int, stride: int = 1) -> None:
        super().__init__()
        self.past_shape = (inputs, 1, bands)
        self.residual = inputs == outputs
        self.conv = nn.Conv2d(inputs, outputs, (2, 3), (1, stride), (0, 1), bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, past: Tensor) -> Tensor:
        past = past.reshape(-1, *self.past_shape).to(x.dtype)
        if self.training:
            past = past.contiguous(memory_format=torch.channels_last)
        y: Tensor = self.norm(self.conv(torch.cat([past, x], 2)))
        return (y + x if self.residual else y).relu()


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        bands, width = BANDS // 2, 384
        self.stem = nn.Conv2d(PATCH_HOPS, 32, (1, 5), (1, 2), (0, 2), bias=False)
        self.stem_norm = nn.BatchNorm2d(32)
        self.position = nn.Parameter(torch.zeros(1, 32, 1, bands))
        layers = [
            _CausalConv(32, 32, bands),
            _CausalConv(32, 64, bands, stride=2),
            _CausalConv(64, 64, bands // 2),
            _CausalConv(64, 96, bands // 2, stride=2),
            _CausalConv(96, 96, bands // 4),
        ]
        self.convs = nn.ModuleList(layers)
        self.mix = nn.Linear(96 * bands // 4, width, bias=False)
        self.mix_norm = nn.BatchNorm1d(width)
        self.wide = nn.Linear(2 * width, 512, bias=False)
        self.wide_norm = nn.BatchNorm1d(512)
        self.out = nn.Linear(512, EMBEDDING + 1)
        self.mean = nn.Buffer(torch.zeros(EMBEDDING))
        self.variance = nn.Buffer(torch.ones(EMBEDDING))
        self.past_sizes = [layer.past_shape[0] * layer.past_shape[2] for layer in layers] + [width]
        self.state_size = sum(self.past_sizes)

    def forward(self, patches: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (streams, blocks, PATCH_HOPS, BANDS) log-mel to (streams, blocks, EMBEDDING)."""
        *pasts, last_past = state.split_with_sizes(self.past_sizes, 1)
        # Each patch loses its own level, so gain and gain control change nothing.
        x = patches - level_of(patches)[..., None]
        x = (x.clamp(min=-_DYNAMIC_RANGE) / 3 + 1.5).transpose(1, 2)
        if self.training:
            x = x.contiguous(memory_format=torch.channels_last)
        x = self.stem_norm(self.stem(x))
        x = (x + self.position.to(x.dtype)).relu()
        kept = []
        for conv, past in zip(self.convs, pasts, strict=True):
            kept.append(x[:, :, -1:].flatten(1))
            x = conv(x, past)
        blocks = patches.shape[1]
        x = self.mix_norm(self.mix(x.permute(0, 2, 3, 1).reshape(-1, self.mix.in_features))).relu()
        x = x.reshape(-1, blocks, self.mix.out_features)
        kept.append(x[:, -1])
        before = torch.cat([last_past[:, None].to(x.dtype), x], 1)[:, :-1]
        x = self.wide_norm(self.wide(torch.cat([before, x], 2).flatten(0, 1))).relu()
        x = self.out(x).float().reshape(-1, blocks, EMBEDDING + 1)
        direction, weight = x.split([EMBEDDING, 1], 2)
        weight = weight.sigmoid()
        return self._standardise(direction, weight) * weight, torch.cat(kept, 1)

    def _standardise(self, direction: Tensor, weight: Tensor) -> Tensor:
        """Centres and scales by the statistics of whole crops, or all voices point one way."""
        if self.training:
            variance, mean = torch.var_mean((direction * weight).sum(1) / weight.sum(1), 0)
            self.mean.lerp_(mean.detach(), 0.02)
            self.variance.lerp_(variance.detach(), 0.02)
        else:
            variance, mean = self.variance, self.mean
        return (direction - mean) * (variance + 1e-5).rsqrt()

    def whole(self, mel: Tensor) -> Tensor:
        """The evidence of each whole block of (streams, hops, BANDS), from a fresh state."""
        evidence: Tensor = self(patches_of(mel), mel.new_zeros(len(mel), self.state_size))[0]
        return evidence


def patches_of(mel: Tensor) -> Tensor:
    """One patch for each block, ending with it. Silence comes before the first."""
    padded = F.pad(mel, (0, 0, PATCH_HOPS - BLOCK_HOPS, 0), value=SILENCE)
    return padded.unfold(1, PATCH_HOPS, BLOCK_HOPS).transpose(2, 3)


def level_of(patches: Tensor) -> Tensor:
    """The log power of each patch, (streams, blocks, 1)."""
    return patches.flatten(2).exp().mean(2, keepdim=True).log()
