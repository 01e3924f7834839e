"""The plain VAD: Silero judges each block, and a small network places edges to the hop."""

import torch
from torch import Tensor, nn

from floorcast_lab.voice import silero
from floorcast_lab.voice.features import BANDS

CONTEXT = 16
CHANGE_HOPS = 2
"""The hop network compares each mel frame with the one this long before."""
_WIDTH = 48
LOGIT_SCALE = 4


class Listener(nn.Module):
    """Silero, with a summary of what it heard for the hop network."""

    state_size = 2 * silero.WIDTH

    def __init__(self, teacher: silero.Silero) -> None:
        super().__init__()
        self.silero = teacher
        self.summary = nn.Linear(silero.WIDTH, CONTEXT - 1)

    def forward(self, windows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (streams, blocks, silero.WINDOW) samples to (streams, blocks, CONTEXT)."""
        logit, features, state = self.silero(windows, state)
        # In silence or steady noise some cells grow without end, and then wake slowly.
        return self.summarise(logit, features), state.clamp(-20, 20)

    def summarise(self, logit: Tensor, features: Tensor) -> Tensor:
        return torch.cat([logit / LOGIT_SCALE, self.summary(features)], 2)


class HopNetwork(nn.Module):
    state_size = _WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(2 * BANDS + 1, _WIDTH)
        self.gru = nn.GRU(_WIDTH + CONTEXT, _WIDTH, batch_first=True)
        self.out = nn.Linear(_WIDTH + CONTEXT, 1)

    def forward(self, mel: Tensor, context: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes CHANGE_HOPS + hops mel frames and, for each hop, the latest block's context.

        Returns the probability of speech, this network's own logit of it, and the next state.
        """
        now, before = mel[:, CHANGE_HOPS:], mel[:, :-CHANGE_HOPS]
        level = now.mean(2, keepdim=True)
        x = torch.cat([(now - level) / 3, ((now - before) / 3).tanh(), level / 4 + 3], 2)
        x, state = self.gru(torch.cat([self.read(x).relu(), context], 2), state.contiguous()[None])
        silero_logit = context[..., 0] * LOGIT_SCALE
        logit = self.out(torch.cat([x, context], 2)).squeeze(2) + silero_logit / 2
        # Silero has heard far more kinds of sound, so it keeps a say, too small to delay an edge.
        return 0.8 * logit.sigmoid() + 0.2 * silero_logit.sigmoid(), logit, state.squeeze(0)
