"""The form in which a streaming network is written once, for ONNX Runtime and for torch."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

State = Mapping[str, Tensor]


class Table(NamedTuple):
    """The shape of one row of state, as `floorcast.runtime.steps` describes it."""

    lanes: int
    slots: int
    depth: int


class StepModule(nn.Module):
    """A pure step: `forward(ages, state, **inputs)` returns the output and each table's entry."""

    tables: dict[str, Table]

    def example_inputs(self) -> dict[str, Tensor]:
        """Inputs for a batch of three."""
        raise NotImplementedError


class CausalConv(nn.Module):
    """A convolution over (rows, time, channels) whose left padding is the previous input.

    It is a matrix product, which is faster than a convolution with so few output columns.
    """

    def __init__(
        self, channels: int, out: int, kernel: int, stride: int = 1, bias: bool = True
    ) -> None:
        super().__init__()
        self.stride, self.spans = stride, kernel // stride
        self.table = Table(kernel - stride, 1, channels)
        self.weight = nn.Parameter(torch.randn(out, kernel, channels) * (kernel * channels) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(out)) if bias else None

    def forward(self, x: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the output and the next history."""
        joined = torch.cat([history[:, :, 0], x], 1)
        columns = x.shape[1] // self.stride
        groups = joined.reshape(-1, columns + self.spans - 1, self.stride * x.shape[2])
        windows = torch.cat([groups[:, span : span + columns] for span in range(self.spans)], 2)
        out = nn.functional.linear(windows, self.weight.flatten(1), self.bias)
        return out, joined[:, x.shape[1] :]
