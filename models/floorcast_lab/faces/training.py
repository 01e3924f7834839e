"""One training run of the bundled detector."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils._pytree import tree_map_only

from floorcast.errors import FloorcastError
from floorcast_lab.checkpoints import read_checkpoint, restore
from floorcast_lab.faces.batches import Batch, Studio
from floorcast_lab.faces.losses import c3asd_losses, losses
from floorcast_lab.faces.network import Audio, Mixer, SpeakerNetwork
from floorcast_lab.faces.timeline import Whole
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.precision import low_precision


@dataclass(frozen=True, kw_only=True)
class Recipe:
    steps: int
    seed: int = 0
    mixer: Mixer = "cast"
    audio: Audio = "mel"
    c3asd: bool = False
    start_from: Path | None = None
    """The checkpoint of an earlier run with the same mixer and audio."""

    @property
    def name(self) -> str:
        """Differs between recipes, so that one never resumes from another's checkpoint."""
        extra = "-c3asd" if self.c3asd else ""
        extra += f"-from-{self.start_from.stem}" if self.start_from else ""
        return f"{self.mixer}-{self.audio}{extra}-{self.steps}-seed{self.seed}"


def train(recipe: Recipe, studio: Studio, folder: Path, device: str = "cpu") -> SpeakerNetwork:
    """Resumes from the recipe's checkpoint in `folder`, if there is one."""
    torch.manual_seed(recipe.seed)
    checkpoint = folder / f"{recipe.name}.pt"
    earlier = checkpoint if checkpoint.exists() else recipe.start_from
    network = _reopen(recipe, earlier) if earlier else SpeakerNetwork(recipe.mixer, recipe.audio)
    network.to(device)

    def step(rng: Generator, done: float) -> dict[str, Tensor]:
        faces, *tensors = studio.batch(
            np.random.default_rng([recipe.seed, int(rng.integers(2**32))])
        )
        batch = Batch(faces, *(tensor.to(device) for tensor in tensors))
        timeline = Whole(faces)
        with low_precision(torch.device(device)):
            out = network(batch.audio, batch.motion, timeline, timeline)
        out = tree_map_only(Tensor, Tensor.float, out)
        return losses(out, batch) | (c3asd_losses(out, batch) if recipe.c3asd else {})

    rate = 3e-3 if recipe.start_from else 6e-3
    fit(network, step, checkpoint, recipe.steps, rate=rate, decay=0.2)
    return network


def _reopen(recipe: Recipe, checkpoint: Path) -> SpeakerNetwork:
    """At the checkpoint's own width: those of 0.1.0 are narrower."""
    try:
        width = read_checkpoint(checkpoint)["parts"]["network"]["own_head.weight"].shape[1]
        network = SpeakerNetwork(recipe.mixer, recipe.audio, width)
        restore(checkpoint, {"network": network})
    except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise FloorcastError(f"{checkpoint} is no checkpoint of this network") from error
    return network
