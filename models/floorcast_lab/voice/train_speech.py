"""Teaches the hop network where speech starts and stops."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, Samples
from floorcast.voice.layout import BLOCK_HOPS, BLOCK_SAMPLES
from floorcast.voice.mel import SILENCE
from floorcast_lab.voice import channels
from floorcast_lab.voice.calls import simulate_call
from floorcast_lab.voice.corpus import Corpus
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.silero import WINDOW, Silero
from floorcast_lab.voice.speech import CHANGE_HOPS, HopNetwork, Listener

_HOPS = 600
_BATCH = 48
_NOISES = 12


class PlainVad(nn.Module):
    """Both speech networks over whole recordings."""

    def __init__(self, silero: Silero) -> None:
        super().__init__()
        self.listener = Listener(silero)
        self.hops = HopNetwork()

    def hear(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Silero's logits and features, which training does not change."""
        windows = samples.unflatten(1, (-1, BLOCK_SAMPLES))[..., -WINDOW:]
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
                _examples(corpus, network, seed) for seed in range(min(120, 1 + steps // 10))
            ]
            pool.extend(map(torch.cat, zip(*batches, strict=True)))
        rows = torch.from_numpy(rng.integers(len(pool[0]), size=2 * _BATCH))
        # A third of each example: a recurrent step costs the same for few streams as for many.
        third = int(rng.integers(3))
        mel, logit, features, labels = (part.chunk(3, 1)[third][rows].float() for part in pool)
        # A random spectral tilt and ripple keep it from leaning on the sound of read speech.
        ripple = F.interpolate(torch.randn(len(mel), 1, 8), mel.shape[2], mode="linear")
        _, logits = network(mel + 0.7 * ripple, logit, features)
        return {"speech": F.binary_cross_entropy_with_logits(logits, labels)}

    fit(network, losses, checkpoint, steps, rate=5e-3, decay=0.2)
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
    calls = [simulate_call(rng, corpus, everyone, _HOPS, False) for _ in range(_BATCH - _NOISES)]
    # Most noise is easy. Keep the kinds that Silero takes for speech, and a few others.
    noises = np.stack([_noise_alone(rng, corpus) for _ in range(3 * _NOISES)])
    fooled = network.hear(torch.from_numpy(noises))[0].sigmoid().mean((1, 2)).numpy()
    noises = noises[np.argsort(-fooled * rng.random(len(fooled)) ** 2)[:_NOISES]]
    samples = np.concatenate([[call.samples for call in calls], noises])
    # The same sounds go under speech too, or hearing one would come to mean that nobody speaks.
    for mixed, noise in zip(samples, noises, strict=False):
        mixed += noise * (
            mixed.std() / (noise.std() + 1e-9) * channels.decibels(rng.uniform(-15, 2))
        )
    labels = torch.zeros(_BATCH, _HOPS)
    labels[: len(calls)] = torch.from_numpy(np.stack([call.speaking.any(0) for call in calls]))
    logit, features = network.hear(torch.from_numpy(samples))
    return [part.half() for part in (log_mel(samples), logit, features, _softened(labels, logit))]


def _noise_alone(rng: Generator, corpus: Corpus) -> Samples:
    """As loud as speech, and often starting out of silence, as speech does."""
    length = _HOPS * HOP_SAMPLES
    played = int(length * rng.choice([0.625, 0.8, 1, 1, 1.25, 1.5]))
    source = channels.noise(rng, corpus, played)
    if rng.random() < 0.1:
        source = channels.melody(rng, played) + source * rng.choice([0.01, 0.3, 1])
    spectrum = channels.sped_spectrum(source, length)
    if rng.random() < 0.5:
        spectrum *= channels.microphone(rng, length)
    noise: Samples = fft.irfft(spectrum)
    noise[: max(0, rng.integers(-length // 2, length // 2))] *= rng.choice([0, 0.01, 0.1])
    return noise * channels.decibels(rng.uniform(-20, 10))
