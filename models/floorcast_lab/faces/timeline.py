"""The operations that look at the past or at other faces, so that the network is written once.

`Whole` does them over entire sequences, for training. `Step` does them for one frame against
explicit state, for export. Tensors are (rows, frames, ...), where a row is a scene or a face.
"""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from floorcast_lab.cast_block import CastBlock

_CAST_CHUNK = 32


@cache
def _decay_matrix(frames: int, spans: tuple[float, ...], device: torch.device) -> Tensor:
    """(spans, now, then): how much of a past frame is left."""
    age = torch.arange(frames, device=device)[:, None] - torch.arange(frames, device=device)
    exponent = age / torch.tensor(spans, device=device)[:, None, None]
    return torch.where((age >= 0) & (exponent < 30), torch.exp(-exponent), 0)


class Whole:
    """Sequences that start from nothing. Every scene has `faces` faces, listed together."""

    def __init__(self, faces: int) -> None:
        self._faces = faces

    def window(self, x: Tensor, frames: int) -> Tensor:
        """The latest `frames` frames at each frame, oldest first: (rows, time, frames, width)."""
        padded = functional.pad(x, (0, 0, frames - 1, 0))
        return torch.stack([padded[:, i : i + x.shape[1]] for i in range(frames)], 2)

    def convolve(self, layer: nn.Conv1d, x: Tensor) -> Tensor:
        out: Tensor = layer(functional.pad(x.transpose(1, 2), (layer.kernel_size[0] - 1, 0)))
        return out.transpose(1, 2)

    def decayed(self, x: Tensor, spans: tuple[float, ...]) -> Tensor:
        """Sums over the past that fade with each time constant: (rows, time, spans, width)."""
        return torch.einsum("snt,rtw->rnsw", _decay_matrix(x.shape[1], spans, x.device), x)

    def recur(self, layer: nn.LSTM, x: Tensor) -> Tensor:
        out: Tensor = layer(x)[0]
        return out

    def recall(self, query: Tensor, key: Tensor, x: Tensor, spans: tuple[float, ...]) -> Tensor:
        """Like `decayed`, each past frame weighted by its scene's `key` times today's `query`."""
        weights = (query @ key.transpose(1, 2))[:, None] * _decay_matrix(
            x.shape[1], spans, x.device
        )
        return torch.einsum("bsnt,bftw->bfnsw", weights, self._by_scene(x)).flatten(0, 1)

    def to_faces(self, x: Tensor) -> Tensor:
        return x.repeat_interleave(self._faces, 0)

    def scene_sum(self, x: Tensor) -> Tensor:
        return self.to_faces(self._by_scene(x).sum(1))

    def others(self, x: Tensor, count: int) -> Tensor:
        """The scene's first `count` other faces side by side, with zeros where it has fewer."""
        padded = functional.pad(self._by_scene(x), (0, 0, 0, 0, 0, count))
        slot = torch.arange(count)
        rows = slot + (slot >= torch.arange(self._faces)[:, None])
        return padded[:, rows].transpose(2, 3).flatten(3).flatten(0, 1)

    def cast(self, block: CastBlock, x: Tensor) -> Tensor:
        # Overlapping chunks give the same result without attention over the whole length.
        frames, lead = x.shape[1], block.window - 1
        marked = functional.pad(self._by_scene(x), (0, 1), value=1)
        padded = functional.pad(marked, (0, 0, lead, -frames % _CAST_CHUNK))
        chunks = padded.unfold(2, lead + _CAST_CHUNK, _CAST_CHUNK).permute(0, 2, 1, 4, 3)
        flat = chunks.flatten(0, 1)
        out: Tensor = block(flat[..., :-1], flat[..., -1] > 0)[:, :, lead:]
        out = torch.unflatten(out, 0, chunks.shape[:2]).transpose(1, 2)
        return out.flatten(2, 3).flatten(0, 1)[:, :frames]

    def _by_scene(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, 0, (-1, self._faces))


class Step:
    """One frame. Each operation takes the next columns of `state`; None stands for all zeros."""

    def __init__(self, state: Tensor | None, scene: Tensor, peers: Tensor) -> None:
        self._state, self._scene, self._peers = state, scene, peers
        self._column = 0
        self._written: list[Tensor] = []

    def next_state(self) -> Tensor:
        return torch.cat(self._written, 1)

    def window(self, x: Tensor, frames: int) -> Tensor:
        return self._slide(x, frames).reshape(-1, 1, frames, x.shape[2])

    def convolve(self, layer: nn.Conv1d, x: Tensor) -> Tensor:
        recent = self._slide(x, layer.kernel_size[0])
        return functional.linear(recent, layer.weight.transpose(1, 2).flatten(1), layer.bias)[
            :, None
        ]

    def decayed(self, x: Tensor, spans: tuple[float, ...]) -> Tensor:
        total = self._read(x, 1, len(spans), x.shape[2]) * _kept(spans)[:, None] + x[:, None]
        self._write(total)
        return total

    def recur(self, layer: nn.LSTM, x: Tensor) -> Tensor:
        hidden, cell = self._read(x, layer.hidden_size), self._read(x, layer.hidden_size)
        input_weight, hidden_weight, *biases = layer.parameters()
        weight = torch.cat([input_weight, hidden_weight], 1)
        gates = functional.linear(torch.cat([x[:, 0], hidden], 1), weight, biases[0] + biases[1])
        admit, keep, _, show = gates.sigmoid().chunk(4, 1)
        cell = keep * cell + admit * gates.chunk(4, 1)[2].tanh()
        hidden = show * cell.tanh()
        self._write(hidden, cell)
        return hidden[:, None]

    def recall(self, query: Tensor, key: Tensor, x: Tensor, spans: tuple[float, ...]) -> Tensor:
        old = self._read(x, len(spans), key.shape[2], x.shape[2])
        entry = self.to_faces(key).transpose(1, 2) * x
        total = old * _kept(spans)[:, None, None] + entry[:, None]
        self._write(total)
        return (self.to_faces(query)[:, None] @ total).transpose(1, 2)

    def to_faces(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._scene)

    def scene_sum(self, x: Tensor) -> Tensor:
        return (self._scene[:, None] == self._scene).to(x.dtype).mm(x[:, 0])[:, None]

    def others(self, x: Tensor, count: int) -> Tensor:
        peers = functional.pad(self._peers, (0, count), value=-1)
        before = peers[:, :count] < torch.arange(x.shape[0])[:, None]
        rows = torch.where(before, peers[:, :count], peers[:, 1 : count + 1])
        return (x[rows.clamp(min=0), 0] * (rows >= 0)[..., None]).flatten(1)[:, None]

    def cast(self, block: CastBlock, x: Tensor) -> Tensor:
        past, age = self._read(x, *block.past_shape), self._read(x, 1)
        out, entry = block.step(x[:, 0], self._peers, past, age[:, 0].long())
        newest_first = torch.cat([entry[..., None, :], past[..., :-1, :]], -2)
        self._write(newest_first, (age + 1).clamp(max=block.window))
        return out[:, None]

    def _slide(self, x: Tensor, frames: int) -> Tensor:
        recent = torch.cat([self._read(x, (frames - 1) * x.shape[2]), x[:, 0]], 1)
        self._write(recent[:, x.shape[2] :])
        return recent

    def _read(self, rows: Tensor, *shape: int) -> Tensor:
        if self._state is None:
            return rows.new_zeros(rows.shape[0], *shape)
        start, self._column = self._column, self._column + math.prod(shape)
        return self._state[:, start : self._column].reshape(-1, *shape)

    def _write(self, *parts: Tensor) -> None:
        self._written += [part.reshape(-1, math.prod(part.shape[1:])) for part in parts]


def _kept(spans: Sequence[float]) -> Tensor:
    return torch.tensor([math.exp(-1 / span) for span in spans])


Timeline = Whole | Step
