"""CAST-ASD's visual encoder: a ResNet on the last five crops, then convolutions over time."""

import torch
from torch import Tensor, nn

from floorcast.asd.cast_network import CROP_SIDE
from floorcast_lab.published.step_module import CausalConv, State, Table

STEM_FRAMES = 5
_WIDTH, _TIME_BLOCKS = 512, 5


def _conv(channels: int, out: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(channels, out, 3, stride, padding=1, bias=False)


def _norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3)


class ResidualLayer(nn.Module):
    """Two residual blocks. Unlike torchvision's, the second skip takes the sum before its norm."""

    def __init__(self, channels: int, out: int, stride: int) -> None:
        super().__init__()
        self.conv1a = _conv(channels, out, stride)
        self.conv2a, self.conv1b, self.conv2b = (_conv(out, out) for _ in range(3))
        self.bn1a, self.outbna, self.bn1b, self.outbnb = (_norm(out) for _ in range(4))
        self.downsample = (
            nn.Conv2d(channels, out, 1, stride, bias=False) if stride > 1 else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        middle = self.conv2a(self.bn1a(self.conv1a(x)).relu()) + self.downsample(x)
        x = self.bn1b(self.conv1b(self.outbna(middle).relu())).relu()
        out: Tensor = self.outbnb(self.conv2b(x) + middle).relu()
        return out


class TimeBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input_norm = nn.BatchNorm1d(_WIDTH)
        self.taps = nn.Parameter(torch.randn(_WIDTH, 3))
        self.prelu = nn.PReLU()
        self.norm = nn.LayerNorm(_WIDTH, eps=1e-8)
        self.mix = nn.Linear(_WIDTH, _WIDTH, bias=False)

    def forward(self, x: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.input_norm(x.relu().flatten(0, 1)).reshape(x.shape)
        joined, frames = torch.cat([history[:, :, 0], normed], 1), x.shape[1]
        filtered = sum(joined[:, tap : tap + frames] * self.taps[:, tap] for tap in range(3))
        return x + self.mix(self.norm(self.prelu(filtered))), joined[:, frames:]


class VisualEncoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, out: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(0.4161))
        self.register_buffer("std", torch.tensor(0.1688))
        self.stem = nn.Conv2d(STEM_FRAMES, 64, 7, stride=2, padding=3, bias=False)
        self.stem_norm = _norm(64)
        self.layer1 = ResidualLayer(64, 64, 1)
        self.layer2 = ResidualLayer(64, 128, 2)
        self.layer3 = ResidualLayer(128, 256, 2)
        self.layer4 = ResidualLayer(256, _WIDTH, 2)
        self.time_blocks = nn.ModuleList(TimeBlock() for _ in range(_TIME_BLOCKS))
        self.narrow = CausalConv(_WIDTH, 256, 5)
        self.narrow_norm = nn.BatchNorm1d(256)
        self.project = nn.Linear(256, out)
        self.norm = nn.LayerNorm(out)
        self.tables = {
            "crops": Table((STEM_FRAMES - 1) * CROP_SIDE, 1, CROP_SIDE),
            "narrow": self.narrow.table,
        } | {f"time{block}": Table(2, 1, _WIDTH) for block in range(_TIME_BLOCKS)}

    def forward(self, crops: Tensor, state: State) -> tuple[Tensor, dict[str, Tensor]]:
        """From uint8 (faces, frames, side, side) to (faces, frames, out), and the next state."""
        frames = crops.shape[1]
        history = state["crops"].reshape(-1, STEM_FRAMES - 1, CROP_SIDE, CROP_SIDE)
        joined = torch.cat([history, (crops.to(history.dtype) / 255 - self.mean) / self.std], 1)
        entries = {"crops": joined[:, frames:]}
        x = torch.stack([joined[:, t : t + STEM_FRAMES] for t in range(frames)], 1).flatten(0, 1)
        x = nn.functional.max_pool2d(self.stem_norm(self.stem(x)).relu(), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        x = x.mean((2, 3)).reshape(-1, frames, _WIDTH)
        for index, block in enumerate(self.time_blocks):
            x, entries[f"time{index}"] = block(x, state[f"time{index}"])
        x, entries["narrow"] = self.narrow(x, state["narrow"])
        x = self.project(self.narrow_norm(x.flatten(0, 1)).relu())
        return self.norm(x).reshape(-1, frames, x.shape[1]), entries
