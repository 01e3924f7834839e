"""Mimi's encoder as a step: 80 ms of 16 kHz audio in, one latent out, before the quantiser."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, gelu

from floorcast.asd.cast_network import CHUNK_SAMPLES, LATENT_WIDTH
from floorcast_lab.attention import attention_weights
from floorcast_lab.published.step_module import CausalConv, State, StepModule, Table

_HEADS, _DEPTH, _LAYERS, _CONTEXT = 8, 64, 8, 250
_STRIDES = (4, 5, 6, 8)
_POSITIONS = 2
"""The transformer runs at 25 Hz, so a step brings two positions, and a slot holds both."""
_SLOTS = _CONTEXT // _POSITIONS


class Upsampler(CausalConv):
    """16 to 24 kHz with the filter and the 1 ms delay that CAST-ASD was trained with."""

    def __init__(self) -> None:
        super().__init__(1, 3, kernel=24, stride=2, bias=False)
        u = 0.99 * (torch.arange(24.0).double() - 6 - torch.arange(3.0).double()[:, None] * 2 / 3)
        taps = 0.99 * u.sinc() * (math.pi * u / 12).cos() ** 2 * (u.abs() < 6)
        self.weight = nn.Parameter(taps.float()[..., None])


class TransformerLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        width = LATENT_WIDTH
        self.input_layernorm = nn.LayerNorm(width)
        self.post_attention_layernorm = nn.LayerNorm(width)
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.fc1 = nn.Linear(width, 4 * width, bias=False)
        self.fc2 = nn.Linear(4 * width, width, bias=False)
        self.self_attn_layer_scale = nn.Parameter(torch.full((width,), 0.01))
        self.mlp_layer_scale = nn.Parameter(torch.full((width,), 0.01))

    def forward(
        self, x: Tensor, turn: tuple[Tensor, Tensor], past: tuple[Tensor, Tensor], visible: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the output, and the keys and values of `x`. `visible` lists `past`, then `x`."""
        normed = self.input_layernorm(x)
        query, key, value = (
            project(normed).reshape(-1, x.shape[1], _HEADS, _DEPTH).transpose(1, 2)
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        query, key = _rotate(query, *turn) * _DEPTH**-0.5, _rotate(key, *turn)
        keys, values = past
        scores = torch.cat([query @ keys.transpose(2, 3), query @ key.transpose(2, 3)], 3)
        weights = attention_weights(scores, visible)
        mixed = weights[..., : keys.shape[2]] @ values + weights[..., keys.shape[2] :] @ value
        x = x + self.self_attn_layer_scale * self.o_proj(mixed.transpose(1, 2).flatten(2))
        x = x + self.mlp_layer_scale * self.fc2(gelu(self.fc1(self.post_attention_layernorm(x))))
        return x, key, value


class MimiStep(StepModule):
    def __init__(self) -> None:
        super().__init__()
        convs: dict[str, CausalConv] = {"upsample": Upsampler(), "first": CausalConv(1, 64, 7)}
        self.widen = nn.ModuleList()
        for stage, stride in enumerate(_STRIDES):
            width = 64 << stage
            convs[f"narrow{stage}"] = CausalConv(width, width // 2, 3)
            self.widen.append(nn.Linear(width // 2, width))
            convs[f"stride{stage}"] = CausalConv(width, 2 * width, 2 * stride, stride)
        convs["last"] = CausalConv(1024, LATENT_WIDTH, 3)
        convs["downsample"] = CausalConv(LATENT_WIDTH, LATENT_WIDTH, 4, 2, bias=False)
        self.convs = nn.ModuleDict(convs)
        self.layers = nn.ModuleList(TransformerLayer() for _ in range(_LAYERS))
        ring = Table(_HEADS, _SLOTS, _POSITIONS * _DEPTH)
        self.tables = {name: conv.table for name, conv in convs.items()} | {
            f"{kind}{layer}": ring for layer in range(_LAYERS) for kind in ("keys", "values")
        }

    def example_inputs(self) -> dict[str, Tensor]:
        return {"samples": torch.zeros(3, CHUNK_SAMPLES)}

    def forward(self, ages: Tensor, state: State, samples: Tensor) -> tuple[Tensor, State]:
        x, entries = self.convolve(samples, state)
        turn = rotary(_POSITIONS * ages[:, None] + torch.arange(_POSITIONS, device=ages.device), x)
        visible = _visible(ages)
        for index, layer in enumerate(self.layers):
            keys, values = f"keys{index}", f"values{index}"
            past = [state[name].reshape(-1, _HEADS, _CONTEXT, _DEPTH) for name in (keys, values)]
            x, entries[keys], entries[values] = layer(x, turn, past, visible)
        # This convolution alone starts from copies of its first input, not from zeros.
        first = (ages == 0)[:, None, None, None]
        history = torch.where(first, x[:, :1, None], state["downsample"])
        latent, entries["downsample"] = self.convs["downsample"](x, history)
        return latent[:, 0], entries

    def convolve(self, samples: Tensor, state: State) -> tuple[Tensor, dict[str, Tensor]]:
        """The layers before the transformer, for any whole number of chunks."""
        entries: dict[str, Tensor] = {}

        def conv(name: str, x: Tensor) -> Tensor:
            convolved: tuple[Tensor, Tensor] = self.convs[name](x, state[name])
            out, entries[name] = convolved
            return out

        x = conv("first", conv("upsample", samples[..., None]).flatten(1)[..., None])
        for stage, widen in enumerate(self.widen):
            x = x + widen(elu(conv(f"narrow{stage}", elu(x))))
            x = conv(f"stride{stage}", elu(x))
        return conv("last", elu(x)), entries


def rotary(positions: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """Cosines and sines for (rows, positions). Positions grow for hours, hence the float64."""
    pair = torch.arange(0, _DEPTH, 2, device=positions.device).double()
    rates = (pair * (-math.log(10000) / _DEPTH)).exp() / math.tau
    turns = positions[:, None, :, None].double() * rates
    angles = (turns - turns.long()).float() * math.tau
    return angles.cos().to(like.dtype), angles.sin().to(like.dtype)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x[..., : _DEPTH // 2], x[..., _DEPTH // 2 :]
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def _visible(ages: Tensor) -> Tensor:
    """Which of the ring's positions and this step's own each of its two queries may see."""
    key = torch.arange(_CONTEXT + _POSITIONS, device=ages.device)
    slot, ages = key // _POSITIONS, ages[:, None]
    steps_ago = ((ages + _SLOTS - 1 - slot) % _SLOTS + 1) * (slot < _SLOTS)
    query = torch.arange(_POSITIONS, device=ages.device)[:, None]
    lag = (_POSITIONS * steps_ago - key % _POSITIONS)[:, None] + query
    return ((lag >= 0) & (lag < _CONTEXT) & (steps_ago <= ages)[:, None])[:, None]
