"""Silero VAD's 16 kHz network (Silero Team, MIT), as matrix products so that it batches well."""

from importlib.metadata import distribution

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

NATIVE_STRIDE = 512
WIDTH = 128
_BINS = 129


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
        halves = torch.cat([windows, windows[..., -65:-1].flip(-1)], -1).unflatten(-1, (5, 128))
        parts = self.spectrum(torch.cat([halves[:, :, :-1], halves[:, :, 1:]], -1))
        real, imaginary = (parts * parts).chunk(2, -1)
        x = F.pad((real + imaginary).sqrt(), (0, 0, 1, 1))
        x = self.first(torch.cat([x[:, :, :4], x[:, :, 1:5], x[:, :, 2:]], -1)).relu().flatten(2)
        for layer in self.rest:
            x = layer(x).relu()
        x, (hidden, cell) = self.lstm(x, tuple(s.contiguous() for s in state[None].chunk(2, -1)))
        features = x.relu()
        return self.out(features), features, torch.cat([hidden[0], cell[0]], -1)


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
        basis = torch.eye(frames * kernel.shape[1]).unflatten(1, (frames, -1)).transpose(1, 2)
        response = F.conv1d(basis, kernel, stride=2, padding=1)
        weights[f"rest.{index}.weight"] = response.transpose(1, 2).flatten(1).T
        weights[f"rest.{index}.bias"] = bias.repeat(response.shape[-1])
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
        weights[f"lstm.{name}_l0"] = released[f"lstm_cell.{name}"]
    network = Silero()
    network.load_state_dict(weights)
    return network.requires_grad_(False)
