"""Teaches the hop network where speech starts and stops."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.layout import BLOCK_HOPS, CHANGE_HOPS, SILERO_WINDOW
from floorcast.voice.mel import SILENCE
from floorcast_lab.voice import channels
from floorcast_lab.voice.calls import simulate_call
from floorcast_lab.voice.corpus import Corpus
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.silero import Silero
from floorcast_lab.voice.speech import HopNetwork, Listener

_HOPS = 600
_BATCH = 48
_BLOCK = BLOCK_HOPS * HOP_SAMPLES


class PlainVad(nn.Module):
    """Both speech networks over whole recordings."""

    def __init__(self, silero: Silero) -> None:
        super().__init__()
        self.listener = Listener(silero)
        self.hops = HopNetwork()

    def hear(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Silero's logits and features, which training does not change."""
        windows = samples.unflatten(1, (-1, _BLOCK))[..., -SILERO_WINDOW:]
        state = samples.new_zeros(len(samples), Listener.state_size)
        logit, features, _ = self.listener.silero(windows, state)
        return logit, features

    def forward(self, mel: Tensor, logit: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The probability of speech in each hop, and the hop network's own logit."""
        context = held(self.listener.summarise(logit, features))
        padded = F.pad(mel, (0, 0, CHANGE_HOPS, 0), value=SILENCE)
        speech, own_logit, _ = self.hops(
            padded, context, mel.new_zeros(len(mel), self.hops.state_size)
        )
        return speech, own_logit


def held(blocks: Tensor) -> Tensor:
    """Spreads (streams, blocks, n) over hops. A block's value holds from its own last hop."""
    hops = blocks.repeat_interleave(BLOCK_HOPS, 1)
    return F.pad(hops, (0, 0, BLOCK_HOPS - 1, 1 - BLOCK_HOPS))


def train_speech(corpus: Corpus, silero: Silero, checkpoint: Path, steps: int) -> PlainVad:
    network = PlainVad(silero)
    pool: list[Tensor] = []

    def losses(rng: Generator, _: float) -> dict[str, Tensor]:
        if not pool:
            batches = [
                _examples(corpus, network, seed) for seed in range(min(100, 1 + steps // 12))
            ]
            pool.extend(map(torch.cat, zip(*batches, strict=True)))
        rows = torch.from_numpy(rng.integers(len(pool[0]), size=_BATCH))
        mel, logit, features, labels = (part[rows].float() for part in pool)
        _, logits = network(mel, logit, features)
        return {"speech": F.binary_cross_entropy_with_logits(logits, _softened(labels, logit))}

    fit(network, losses, checkpoint, steps, rate=6e-3, decay=0.05)
    return network


def _softened(labels: Tensor, silero_logit: Tensor) -> Tensor:
    """A pause just after speech, or a sound that Silero takes for speech, is less surely silence.

    That orders the low scores as people label conversation, and stays below every threshold.
    """
    hops = torch.arange(labels.shape[1])
    since = hops - torch.where(labels > 0, hops, -10 * _HOPS).cummax(1).values
    doubt = 0.1 * (-since / 40).exp() + 0.1 * held(silero_logit.sigmoid())[..., 0]
    return torch.maximum(labels, doubt)


@torch.no_grad()
def _examples(corpus: Corpus, network: PlainVad, seed: int) -> list[Tensor]:
    rng = np.random.default_rng([1, seed])
    everyone = np.arange(len(corpus.sources))
    calls = [
        simulate_call(rng, corpus, everyone, _HOPS, enrol=False) for _ in range(_BATCH * 3 // 4)
    ]
    noises = [_noise_alone(rng, corpus) for _ in range(_BATCH - len(calls))]
    samples = np.stack([call.samples for call in calls] + noises)
    labels = np.stack(
        [call.speaking.any(0) for call in calls] + [np.zeros(_HOPS, bool)] * len(noises)
    )
    parts = [log_mel(samples), *network.hear(torch.from_numpy(samples)), torch.from_numpy(labels)]
    return [part.half() for part in parts]


def _noise_alone(rng: Generator, corpus: Corpus) -> Samples:
    """As loud as speech, and often starting out of silence, as speech does."""
    noise = channels.noise(rng, corpus, _HOPS * HOP_SAMPLES)
    noise[: max(0, rng.integers(-len(noise) // 2, len(noise) // 2))] *= rng.choice([0, 0.01, 0.1])
    return noise * channels.decibels(rng.uniform(-20, 10))
