"""Muon (Keller Jordan and others, 2024): momentum with its singular values evened out.

On short runs it gets much further than Adam. Unlike torch's own, this one takes convolutions.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from floorcast_lab.voice.precision import low_precision

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Sequence[Tensor], decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for weight in group["params"]:
            mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
            mean.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalise(weight.grad.lerp(mean, _MOMENTUM).flatten(1))
            # The size of a typical Adam update, so that the two can share a rate.
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-9)
    with low_precision(matrix.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(
                x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
    return x
