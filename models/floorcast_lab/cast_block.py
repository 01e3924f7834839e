"""The CAST block: each face attends to the faces of its frame, then to its own past."""

import torch
from torch import Tensor, nn

from floorcast_lab.attention import AttentionLayer, filled_slots


class CastBlock(nn.Module):
    """`window` is how many frames the time pass sees, the current one included."""

    def __init__(self, width: int, heads: int, window: int, gate: float = 0.0) -> None:
        super().__init__()
        self.window = window
        self.past_shape = (2, heads, window - 1, width // heads)
        self.speaker_pass = AttentionLayer(width, heads)
        self.time_pass = AttentionLayer(width, heads)
        self.gate = nn.Parameter(torch.tensor([gate]))

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """Whole sequences: `x` is (scenes, faces, frames, width), `present` its first three axes.

        A face that is not present is hidden from the others and from its own later frames.
        """
        by_frame = x.transpose(1, 2)
        faces = present.transpose(1, 2)[:, :, None]
        mixed = self.speaker_pass(by_frame, by_frame, faces).transpose(1, 2)
        frame = torch.arange(x.shape[2], device=x.device)
        lag = frame[:, None] - frame
        recent = (lag >= 0) & (lag < self.window)
        return self._blend(x, self.time_pass(mixed, mixed, recent & present[:, :, None]))

    def step(self, x: Tensor, peers: Tensor, past: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
        """One frame of the faces of any number of scenes: `x` is (faces, width).

        `peers` comes from `floorcast.asd.peers.peer_table`. `past` is (faces, *past_shape), and
        `age` counts each face's earlier steps. Returns the output and an entry, which
        `attention.remember(past, entry, age)` turns into the next `past`.
        """
        mixed = self.speaker_pass.among(x, peers)
        out, entry = self.time_pass.step(mixed, mixed, past, filled_slots(age, self.window - 1))
        return self._blend(x, out), entry

    def _blend(self, x: Tensor, out: Tensor) -> Tensor:
        return x + self.gate * (out - x)
