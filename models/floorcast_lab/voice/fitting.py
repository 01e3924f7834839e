"""The optimisation loop that the three training stages share."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from floorcast_lab.checkpoints import resumable_steps
from floorcast_lab.voice.muon import Muon

Losses = Callable[[Generator, float], Mapping[str, Tensor]]
"""Takes a step's random numbers and the share of training done; its values are summed."""


def fit(
    network: nn.Module,
    losses: Losses,
    checkpoint: Path,
    steps: int,
    rate: float,
    decay: float,
    pretrained: Sequence[Tensor] = (),
) -> None:
    """Trains with a warm-up and a linear fall of `rate`, resuming from `checkpoint`.

    The weights in `pretrained` move at a tenth of the rate.
    """
    trained = [p for p in network.parameters() if p.requires_grad and p not in set(pretrained)]
    layers = [m for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    matrices = {m.weight: None for m in layers if m.weight.requires_grad and len(m.weight) > 8}
    optimisers: dict[str, torch.optim.Optimizer] = {
        "muon": Muon(list(matrices), decay),
        "adam": torch.optim.AdamW(
            [p for p in trained if p not in matrices], weight_decay=0.01, fused=True
        ),
    }
    if pretrained:
        optimisers["gentle"] = torch.optim.Adam(list(pretrained), fused=True)
    recent = defaultdict(list)
    network.train()
    for step in resumable_steps(checkpoint, steps, {"network": network, **optimisers}):
        done = step / steps
        parts = losses(np.random.default_rng(step), done)
        network.zero_grad()
        torch.autograd.backward(torch.stack(list(parts.values())).sum())
        nn.utils.clip_grad_norm_(network.parameters(), 3.0)
        share = min((step + 1) / min(50, 0.1 * steps), 1, (1 - done) / 0.7)
        for name, optimiser in optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * share * (0.1 if name == "gentle" else 1)
            optimiser.step()
        for name, value in parts.items():
            recent[name].append(value.item())
        if (step + 1) % 100 == 0 or step + 1 == steps:
            report = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            cpu = time.process_time()
            print(f"{checkpoint.stem} {step + 1}/{steps}: {report} ({cpu:.0f} s CPU)", flush=True)
            recent.clear()
    network.eval()
