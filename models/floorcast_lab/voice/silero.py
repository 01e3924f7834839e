"""Silero VAD's 16 kHz network (Silero Team, MIT), as matrix products so that it batches well."""

from importlib.metadata import distribution

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW = 576
NATIVE_STRIDE = 512
WIDTH = 128
_BINS = 129
# Four overlapping frames; the last is reflected at the window's end.
_FRAMES = WINDOW - 1 - (torch.arange(640).unfold(0, 256, 128).flatten() - WINDOW + 1).abs()
_NEIGHBOURS = torch.arange(6).unfold(0, 3, 1).flatten()


class Silero(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spectrum = nn.Linear(256, 2 * _BINS, bias=False)
        self.first = nn.Linear(3 * _BINS, WIDTH)
        self.rest = nn.ModuleList(
            nn.Linear(*sizes) for sizes in [(4 * WIDTH, WIDTH), (WIDTH, 64), (64, WIDTH)]
        )
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.out = nn.Linear(WIDTH, 1)

    def forward(self, windows: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes (streams, steps, 576) samples and a (streams, 2 * 128) state.

        Returns the speech logits, the features behind them and the next state.
        """
        return self.judge(self.describe(windows), state)

    def describe(self, windows: Tensor) -> Tensor:
        """The part with no memory."""
        frames = windows.reshape(-1, WINDOW).index_select(1, _FRAMES).reshape(-1, 256)
        parts = self.spectrum(frames)
        real, imaginary = (parts * parts).split(_BINS, 1)
        x = F.pad((real + imaginary).sqrt().reshape(-1, 4, _BINS), (0, 0, 1, 1))
        x = self.first(x.index_select(1, _NEIGHBOURS).reshape(-1, 3 * _BINS)).relu()
        x = x.reshape(-1, 4 * WIDTH)
        for layer in self.rest:
            x = layer(x).relu()
        return torch.reshape(x, (-1, windows.shape[1], WIDTH))

    def judge(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, after = self.lstm(x, tuple(s.contiguous() for s in torch.split(state[None], WIDTH, 2)))
        features = x.relu()
        return self.out(features), features, torch.cat(after, 2).squeeze(0)


def load_silero() -> Silero:
    # Not imported: that package changes torch's thread count.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    released = load_file(str(path))
    # Convolutions 2 to 4 see 4, 2 and 1 frames, so each is one dense matrix.
    weights = {
        "spectrum.weight": released["stft_conv.weight"][:, 0],
        "first.weight": released["conv1.weight"].transpose(1, 2).flatten(1),
        "first.bias": released["conv1.bias"],
        "out.weight": released["final_conv.weight"][..., 0],
        "out.bias": released["final_conv.bias"],
    }
    for index, frames in enumerate([4, 2, 1]):
        kernel, bias = (released[f"conv{index + 2}.{part}"] for part in ("weight", "bias"))
        basis = (
            torch.eye(frames * kernel.shape[1]).reshape(-1, frames, kernel.shape[1]).transpose(1, 2)
        )
        response = F.conv1d(basis, kernel, stride=2, padding=1)
        weights[f"rest.{index}.weight"] = response.transpose(1, 2).flatten(1).T
        weights[f"rest.{index}.bias"] = bias.repeat(response.shape[-1])
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
        weights[f"lstm.{name}_l0"] = released[f"lstm_cell.{name}"]
    network = Silero()
    network.load_state_dict(weights)
    return network.requires_grad_(False)
