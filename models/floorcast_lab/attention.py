"""The attention layer that CAST-ASD is built from, over whole sequences or one frame at a time.

It has no positional encoding, so the order of the keys does not matter and a ring can hold them.
"""

import torch
from torch import Tensor, nn


def attention_weights(scores: Tensor, visible: Tensor) -> Tensor:
    """Softmax over the visible keys, and zeros where there are none."""
    hidden = torch.finfo(scores.dtype).min
    return scores.masked_fill(~visible, hidden).softmax(-1) * visible.to(scores.dtype)


def attend_to_past(query: Tensor, entry: Tensor, past: Tensor, visible: Tensor) -> Tensor:
    """Attends to `past` and to `entry` without joining them, which would copy the whole cache.

    `query` is (rows, heads, depth), already scaled. `entry` is (rows, 2, heads, depth): a key and a
    value. `past` is (rows, 2, heads, slots, depth). `visible` is (rows, slots + 1), `entry` last.
    """
    query = query[:, :, None]
    old = query @ past[:, 0].transpose(-1, -2)
    new = (query * entry[:, 0, :, None]).sum(-1, keepdim=True)
    weights = attention_weights(torch.cat([old, new], -1), visible[:, None, None])
    mixed = weights[..., :-1] @ past[:, 1] + weights[..., -1:] * entry[:, 1, :, None]
    return mixed.flatten(1)


def filled_slots(age: Tensor, slots: int) -> Tensor:
    """Which of a ring's slots hold an entry after `age` steps, then True for the current entry."""
    index = torch.arange(slots + 1, device=age.device)
    return (index < age[:, None]) | (index == slots)


def remember(past: Tensor, entry: Tensor, age: Tensor) -> Tensor:
    """`past` with `entry` in place of its oldest."""
    slots = past.shape[-2]
    oldest = torch.arange(slots, device=age.device) == (age % slots)[:, None]
    return torch.where(oldest[:, None, None, :, None], entry[..., None, :], past)


class AttentionLayer(nn.Module):
    """Attention, then a feed-forward layer, each followed by a norm. No linear map has a bias."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, width // heads
        self.q_proj, self.k_proj, self.v_proj, self.proj = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 4 * width, bias=False)
        self.reduce = nn.Linear(4 * width, width, bias=False)
        self.output_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, memory: Tensor, visible: Tensor) -> Tensor:
        """Takes (..., queries, width), (..., keys, width) and (..., queries, keys)."""
        keys, values = (part.transpose(-2, -3) for part in self._keys_and_values(memory))
        scores = self._query(x).transpose(-2, -3) @ keys.transpose(-1, -2)
        mixed = attention_weights(scores, visible.unsqueeze(-3)) @ values
        return self._finish(x, mixed.transpose(-2, -3).flatten(-2))

    def step(
        self, x: Tensor, memory: Tensor, past: Tensor, visible: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One frame, (rows, width). Returns the output and the entry to remember in `past`."""
        entry = torch.stack(self._keys_and_values(memory), 1)
        return self._finish(x, attend_to_past(self._query(x), entry, past, visible)), entry

    def among(self, x: Tensor, peers: Tensor) -> Tensor:
        """Each row of `x` attends to the rows that its row of `peers` lists; -1 is padding."""
        keys, values = (part[peers.clamp(min=0)] for part in self._keys_and_values(x))
        scores = (self._query(x)[:, None] * keys).sum(-1).transpose(1, 2)
        weights = attention_weights(scores, (peers >= 0)[:, None]).transpose(1, 2)
        return self._finish(x, (weights[..., None] * values).sum(1).flatten(1))

    def _query(self, x: Tensor) -> Tensor:
        query: Tensor = self._split(self.q_proj(x)) * self.depth**-0.5
        return query

    def _keys_and_values(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self.k_proj(memory)), self._split(self.v_proj(memory))

    def _split(self, x: Tensor) -> Tensor:
        return x.reshape(*x.shape[:-1], self.heads, self.depth)

    def _finish(self, x: Tensor, mixed: Tensor) -> Tensor:
        x = self.attention_norm(x + self.proj(mixed))
        out: Tensor = self.output_norm(x + self.reduce(self.expand(x).relu()))
        return out
