"""Teaches the plain VAD where speech starts and stops."""

import copy
from dataclasses import replace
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
from floorcast_lab.voice.corpus import Corpus, unpack
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.silero import WINDOW, Silero
from floorcast_lab.voice.speech import CHANGE_HOPS, LOGIT_SCALE, HopNetwork, Listener

_HOPS = 600
_BATCH = 48
_NOISES = 14
_NOISE_WEIGHT = 2.0
_IMPOSTORS = 1
_NARROWBAND_SHARE = 0.2


class PlainVad(nn.Module):
    """Both speech networks over whole recordings."""

    def __init__(self, silero: Silero) -> None:
        super().__init__()
        self.listener = Listener(silero)
        self.hops = HopNetwork()

    def describe(self, samples: Tensor) -> Tensor:
        """What Silero's frozen layers make of each block."""
        windows = samples.reshape(len(samples), -1, BLOCK_SAMPLES)[..., -WINDOW:]
        return self.listener.silero.describe(windows)

    def context(self, described: Tensor) -> Tensor:
        """For each hop."""
        return held(self.listener.summarise(*_judge(self.listener.silero, described)))

    def forward(self, mel: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The probability of speech in each hop, and the hop network's own logit."""
        padded = F.pad(mel, (0, 0, CHANGE_HOPS, 0), value=SILENCE)
        speech, logit, _ = self.hops(padded, context, mel.new_zeros(len(mel), self.hops.state_size))
        return speech, logit

    def whole(self, samples: Tensor, mel: Tensor) -> Tensor:
        speech: Tensor = self(mel, self.context(self.describe(samples)))[0]
        return speech


def _judge(silero: Silero, described: Tensor) -> tuple[Tensor, Tensor]:
    return silero.judge(described, described.new_zeros(len(described), Listener.state_size))[:2]


def held(blocks: Tensor) -> Tensor:
    """Spreads (streams, blocks, n) over hops. A block's value holds from its own last hop."""
    hops = blocks.repeat_interleave(BLOCK_HOPS, 1)
    return F.pad(hops, (0, 0, BLOCK_HOPS - 1, 1 - BLOCK_HOPS))


def train_speech(corpus: Corpus, silero: Silero, checkpoint: Path, steps: int) -> PlainVad:
    network = PlainVad(copy.deepcopy(silero))
    # Silero's memory was trained on 32 ms steps, and learns here to take 50 ms ones.
    memory = list(network.listener.silero.lstm.requires_grad_().parameters())
    pool: list[Tensor] = []

    def losses(rng: Generator, _: float) -> dict[str, Tensor]:
        if not pool:
            pool.extend(_pool(corpus, silero, min(120, 1 + steps // 8)))
        rows = torch.from_numpy(rng.integers(len(pool[0]), size=_BATCH))
        mel, described, original, labels = (part[rows].float() for part in pool)
        context = network.context(described)
        judged = context[..., 0] * LOGIT_SCALE
        # A little speech comes with the context of a plain noise, and counts as none. So the hop
        # network starts on its own, but gives up unless Silero soon agrees.
        plain = original.mean(1).argmin()
        impostor = torch.arange(_BATCH)[:, None] < _IMPOSTORS
        # A random ripple keeps it from leaning on the sound of read speech.
        ripple = 0.7 * F.interpolate(torch.randn(_BATCH, 1, 8), mel.shape[2], mode="linear")
        inputs = mel + ripple, torch.where(impostor[..., None], context[plain].detach(), context)
        # In thirds, because a recurrent step costs much the same for many streams as for few.
        _, logits = network(*(part.reshape(3 * _BATCH, _HOPS // 3, -1) for part in inputs))
        # Speech found in mere noise is a false event, which is worse than a late edge.
        weights = torch.where(labels.any(1, keepdim=True), 1.0, _NOISE_WEIGHT)
        soft = _softened(labels, original)
        loss = F.binary_cross_entropy_with_logits
        return {
            "hops": loss(logits.view_as(labels), soft * ~impostor, weights),
            "blocks": loss(judged, torch.lerp(soft, original, 0.4 * (weights == 1)), weights),
        }

    fit(network, losses, checkpoint, steps, rate=5e-3, decay=0.2, pretrained=memory)
    return network


def _softened(labels: Tensor, original: Tensor) -> Tensor:
    """A pause just after speech, or a sound that Silero takes for speech, is less surely silence.

    That orders the low scores as people label conversation, and stays below every threshold.
    """
    hops = torch.arange(labels.shape[1])
    since = hops - torch.where(labels > 0, hops, -10 * _HOPS).cummax(1).values
    doubt = 0.1 * (-since / 40).exp() + 0.05 * original
    return torch.maximum(labels, doubt)


@torch.no_grad()
def _pool(corpus: Corpus, silero: Silero, batches: int) -> list[Tensor]:
    """Mel, Silero's descriptions, its original probabilities, and labels."""
    rng, network = np.random.default_rng(1), PlainVad(silero)
    everyone = np.arange(len(corpus.sources))
    # Most noise is easy, so the clips that Silero takes for speech come up more often.
    fooled = np.array([_fooled(network, unpack(corpus.noise[a:b])) for a, b in corpus.noise_clips])
    repeats = np.repeat(corpus.noise_clips, 1 + (30 * fooled).astype(int), axis=0)
    confusing = replace(corpus, noise_clips=repeats)
    examples = []
    for _ in range(batches):
        calls = [
            simulate_call(rng, corpus, everyone, _HOPS, False) for _ in range(_BATCH - _NOISES)
        ]
        noises = [_noise_alone(rng, confusing) for _ in range(_NOISES)]
        samples = np.stack([call.samples for call in calls] + noises)
        # The same sounds go under speech too, or hearing one would come to mean that nobody speaks.
        for mixed, noise in zip(samples, noises, strict=False):
            gain = channels.decibels(rng.uniform(-18, 0))
            mixed += noise * (gain * mixed.std() / (noise.std() + 1e-9))
        if rng.random() < _NARROWBAND_SHARE:
            samples = channels.narrowband(rng, samples)
        labels = torch.zeros(_BATCH, _HOPS)
        labels[: len(calls)] = torch.from_numpy(np.stack([call.speaking.any(0) for call in calls]))
        described = network.describe(torch.from_numpy(samples))
        original = held(_judge(silero, described)[0].sigmoid())[..., 0]
        examples.append([part.half() for part in (log_mel(samples), described, original, labels)])
    return list(map(torch.cat, zip(*examples, strict=True)))


def _fooled(network: PlainVad, noise: Samples) -> float:
    padded = F.pad(torch.from_numpy(noise), (-len(noise) % BLOCK_SAMPLES + BLOCK_SAMPLES, 0))
    logits, _ = _judge(network.listener.silero, network.describe(padded[None]))
    return float(logits.sigmoid().max() ** 2)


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
    if rng.random() < 0.4:
        spectrum *= fft.rfft(channels.room(rng, corpus), length)
    noise: Samples = np.roll(fft.irfft(spectrum), rng.integers(length))
    for start, end in np.sort(rng.integers(length, size=2 * rng.integers(3))).reshape(-1, 2):
        noise[start:end] *= rng.choice([0, 0, 0.01, 0.1])
    return noise * channels.decibels(rng.uniform(-30, 10))
