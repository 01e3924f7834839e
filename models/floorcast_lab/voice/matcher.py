"""Decides whether the voice being heard is the enrolled one.

It never sees an embedding, only the angles between sums of evidence, so it cannot learn the
training voices. A first look compares recent evidence with the enrolment and marks where turns
end. A second look compares the current turn with the enrolment, and with fading memories of the
stream's earlier turns: those taken for the target, and those not. They carry the call's own room
and microphone, which the enrolment may not.
"""

import math

import torch
from torch import Tensor, nn

from floorcast_lab.voice.encoder import EMBEDDING

_WIDTH = 32
_SUM = EMBEDDING + 2
"""Evidence, then the speech that it covers, then that speech times its level."""
_RECENT_DECAYS = (0.65, 0.88, 0.97)
_MEMORY_DECAY = 0.9975
"""A block; the memories fade over 20 s, so nothing builds up in a long call."""
_SCAN_BLOCKS = 25


def leaky_sums(x: Tensor, log_decay: Tensor, start: Tensor) -> Tensor:
    """y[t] = exp(log_decay[t]) * y[t - 1] + x[t], along axis 1, from y[-1] = start."""
    if x.shape[1] == 1:
        return log_decay.exp() * start[:, None] + x
    sums = []
    for part, logs in zip(x.split(_SCAN_BLOCKS, 1), log_decay.split(_SCAN_BLOCKS, 1), strict=True):
        total = logs.cumsum(1)
        weights = (total - total.transpose(1, 2)).tril().exp().tril()
        sums.append(torch.baddbmm(total.exp() * start[:, None], weights, part))
        start = sums[-1][:, -1]
    return torch.cat(sums, 1)


class _Look(nn.Module):
    """A GRU over how five sums compare: angles, lengths, and levels against each other."""

    def __init__(self, extra: int, outputs: int) -> None:
        super().__init__()
        self.read = nn.Linear(25 + 3 * 4 + extra, 2 * _WIDTH)
        self.gru = nn.GRU(2 * _WIDTH, _WIDTH, batch_first=True)
        self.out = nn.Linear(3 * _WIDTH, outputs)

    def forward(
        self, target: Tensor, sums: Tensor, extra: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`sums` is (streams, blocks, 4, _SUM)."""
        evidence, speech, level = sums.split([EMBEDDING, 1, 1], 3)
        vectors = torch.cat([target[:, None, None].expand(-1, sums.shape[1], -1, -1), evidence], 2)
        products = vectors @ vectors.transpose(2, 3)
        lengths = (products.flatten(2)[..., ::6] + 1e-3).sqrt()
        cosines = products / (lengths[..., None] * lengths[:, :, None])
        amount = speech[..., 0] / (speech[..., 0] + 6)
        mean_level = (level / (speech + 1e-3))[..., 0]
        # Only differences of level: a quiet microphone says nothing about who is speaking.
        louder = (mean_level - mean_level[..., 1:2]).tanh() * amount
        length = lengths[..., 1:] / (lengths[..., 1:] + 6)
        features = torch.cat([3 * cosines.flatten(2), 2 * length, 2 * amount, louder, extra], 2)
        x = self.read(features).relu()
        hidden, state = self.gru(x, state[None].contiguous())
        return self.out(torch.cat([x, hidden], 2)), hidden, state[0]


class Matcher(nn.Module):
    _SIZES = (_SUM,) * 6 + (_WIDTH, _WIDTH, 1)
    state_size = sum(_SIZES)

    def __init__(self, evidence_scale: float = 1.0) -> None:
        super().__init__()
        self.evidence_scale: Tensor
        self.register_buffer("evidence_scale", torch.tensor(evidence_scale))
        self.first = _Look(extra=0, outputs=2)
        self.second = _Look(extra=_WIDTH + 2, outputs=1)

    def forward(
        self, evidence: Tensor, heard: Tensor, target: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Takes (streams, blocks, EMBEDDING) evidence, and in `heard` each block's mean speech
        probability and mean of that times dBFS.

        Returns the logits of the second and first looks, (streams, blocks), and the next state.
        They hold for the next block's hops, given that somebody speaks in them.
        """
        *recent, turn, own, others, first_state, second_state, belief = state.split(self._SIZES, 1)
        speech, level = heard.split(1, 2)
        x = torch.cat([evidence * (speech * self.evidence_scale), speech, level / 10], 2)
        constant = torch.ones_like(speech)
        recents = [
            leaky_sums(x, constant * math.log(decay), start)
            for decay, start in zip(_RECENT_DECAYS, recent, strict=True)
        ]
        looked, hidden, first_state = self.first(
            target, torch.stack([x, *recents], 2), x[..., :0], first_state
        )
        first_logit, keep_logit = looked.split(1, 2)
        # However steady the voice, a turn fades into memory within seconds.
        log_keep = ((keep_logit + 2.5).sigmoid() * 0.98 + 0.01).log()
        turns = leaky_sums(x, log_keep, turn)

        beliefs = first_logit.sigmoid()
        believed = _delayed(beliefs, belief).detach()
        finished = _delayed(turns, turn) * (1 - log_keep.exp())
        fading = constant * math.log(_MEMORY_DECAY)
        owns = leaky_sums(finished * believed.square(), fading, own)
        strangers = leaky_sums(finished * (1 - believed).square(), fading, others)
        change, _, second_state = self.second(
            target,
            torch.stack([recents[0], turns, owns, strangers], 2),
            torch.cat([hidden, beliefs, log_keep.exp()], 2),
            second_state,
        )
        kept = [y[:, -1] for y in (*recents, turns, owns, strangers)]
        state = torch.cat([*kept, first_state, second_state, beliefs[:, -1]], 1)
        return (first_logit + change)[..., 0], first_logit[..., 0], state


def _delayed(x: Tensor, before: Tensor) -> Tensor:
    return before[:, None] if x.shape[1] == 1 else torch.cat([before[:, None], x[:, :-1]], 1)
