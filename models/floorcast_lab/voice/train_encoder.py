"""Teaches the speaker encoder to tell voices apart, whatever the room and microphone."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, Samples
from floorcast_lab.checkpoints import read_checkpoint
from floorcast_lab.voice import channels
from floorcast_lab.voice.corpus import Corpus
from floorcast_lab.voice.encoder import EMBEDDING, Encoder
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.precision import low_precision

_CROP_HOPS = 160
_SOURCE_HOPS = (160, 147, 175, 135, 189)
"""Each speaker is also played slower and faster, as four more speakers."""
_SPEED_SHARES = (0.36, 0.2, 0.2, 0.12, 0.12)
_PAIRS = 48
_CHANNELS = 10


class Crops:
    """Pairs of crops of one voice. A batch shares a few channels among all of its crops, so the
    same channel usually means another speaker, and the same speaker another channel."""

    def __init__(self, corpus: Corpus, speakers: NDArray[np.int64], speeds: int) -> None:
        self.corpus = corpus
        self.speakers = speakers
        self._shares = np.divide(_SPEED_SHARES[:speeds], sum(_SPEED_SHARES[:speeds]))
        self._weights = np.cumsum(np.minimum(corpus.speech_hops[speakers], 4000) ** 0.6)

    def draw(self, rng: Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Log-mel of every first crop and then every second; each pair's speaker and speed."""
        # Neighbours share a corpus and a language, so that neither tells speakers apart.
        places = rng.random(_PAIRS // 6).repeat(6) + rng.normal(0, 0.012, _PAIRS)
        chosen = np.searchsorted(self._weights, places % 1 * self._weights[-1])
        speeds = rng.choice(len(self._shares), _PAIRS // 6, p=self._shares).repeat(6)
        length = _CROP_HOPS * HOP_SAMPLES
        spectra = np.empty((2, _PAIRS, length // 2 + 1), np.complex64)
        for speed in np.unique(speeds):
            pairs = [self._pair(rng, i, _SOURCE_HOPS[speed]) for i in chosen[speeds == speed]]
            spectra[:, speeds == speed] = channels.sped_spectrum(np.stack(pairs, 1), length)
        voices = spectra.reshape(2 * _PAIRS, -1)
        for i in np.flatnonzero(rng.random(len(voices)) < 0.08):
            voices[i] += voices[rng.integers(len(voices))] * channels.decibels(rng.uniform(-22, -9))
        shared = [self._channel(rng, length) for _ in range(_CHANNELS)]
        for voice in voices:
            response, noise = shared[rng.integers(_CHANNELS)]
            voice *= response
            voice += noise * channels.decibels(rng.uniform(-5, 5))
        return log_mel(fft.irfft(voices)), torch.from_numpy(chosen), torch.from_numpy(speeds)

    def _pair(self, rng: Generator, index: int, hops: int) -> Samples:
        """Two crops far apart, so that they share as few words as possible."""
        first, end = self.corpus.spans[self.speakers[index]]
        starts = (rng.random() + np.array([0, rng.uniform(0.35, 0.65)])) * (end - first)
        rows = first + (starts.astype(int)[:, None] + np.arange(hops)) % (end - first)
        return self.corpus.hops(rows).reshape(2, -1)

    def _channel(self, rng: Generator, length: int) -> tuple[channels.Spectrum, channels.Spectrum]:
        response = np.ones(length // 2 + 1, np.complex64)
        if rng.random() < 0.85:
            response *= channels.microphone(rng, length)
        snr = rng.uniform(5, 22) if rng.random() < 0.5 else rng.uniform(22, 50)
        noise = fft.rfft(channels.noise(rng, self.corpus, length)) * channels.decibels(-snr)
        noise *= response
        if rng.random() < 0.6:
            response *= fft.rfft(channels.room(rng, self.corpus), length)
        return response, noise


class _Student(nn.Module):
    """The encoder with the parts that only training needs."""

    def __init__(self, classes: int, teacher_size: int) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.centres = nn.Parameter(0.03 * torch.randn(classes, EMBEDDING))
        self.to_teacher = nn.Parameter(0.1 * torch.randn(EMBEDDING, teacher_size))


def train_encoder(
    corpus: Corpus, speakers: NDArray[np.int64], checkpoint: Path, steps: int, device: torch.device
) -> Encoder:
    speed_count = _speed_count(checkpoint, len(speakers))
    crops = Crops(corpus, speakers, speed_count)
    teacher = torch.tensor(corpus.teacher[speakers], device=device)
    teacher = F.normalize(teacher - teacher.mean(0))
    student = _Student(len(speakers) * speed_count, teacher.shape[1]).to(device)

    def losses(rng: Generator, done: float) -> dict[str, Tensor]:
        mel, chosen, speeds = (part.to(device) for part in crops.draw(rng))
        with low_precision(device):
            evidence = student.encoder.whole(mel)
        whole = F.normalize(evidence.sum(1))
        brief = F.normalize((evidence * _brief_spans(rng, evidence)).sum(1))
        classes = (chosen * speed_count + speeds).repeat(2)
        margin = 0.2 * min(1, 2 * done)
        with low_precision(device):
            cosines = torch.cat([whole, brief]) @ F.normalize(student.centres).T
        to_whole, to_brief = cosines.float().chunk(2)
        parts = {
            "speaker": 0.5 * _margin_loss(to_whole, classes, margin, 28),
            "brief speaker": 0.25 * _margin_loss(to_brief, classes, 0.0, 22),
            "pair": _pair_loss(whole, whole, classes, 16),
            "brief pair": 0.5 * _pair_loss(brief, whole, classes, 16),
        }
        if teacher.numel():
            agreement = F.cosine_similarity(
                whole @ student.to_teacher, teacher[chosen].repeat(2, 1)
            )
            parts["teacher"] = 6 * ((1 - agreement) * (speeds == 0).repeat(2)).mean()
        return parts

    fit(student, losses, checkpoint, steps, rate=4e-3, decay=0.08)
    return student.encoder


def _speed_count(checkpoint: Path, speakers: int) -> int:
    """A run keeps the classes that it began with. Those of 0.1.0 have three speeds."""
    if not checkpoint.exists():
        return len(_SOURCE_HOPS)
    return len(read_checkpoint(checkpoint)["parts"]["network"]["centres"]) // speakers


def _brief_spans(rng: Generator, evidence: Tensor) -> Tensor:
    """Masks of 0.2 to 0.6 s: the gate has to decide on that much."""
    crops, blocks, _ = evidence.shape
    lengths = rng.integers(4, 13, (crops, 1))
    offsets = np.arange(blocks) - rng.integers(blocks - lengths + 1)
    return torch.from_numpy((offsets >= 0) & (offsets < lengths)).to(evidence)[..., None]


def _margin_loss(cosines: Tensor, classes: Tensor, margin: float, scale: float) -> Tensor:
    own = classes[:, None]
    return F.cross_entropy(
        scale * cosines.scatter_add(1, own, cosines.new_full(own.shape, -margin)), classes
    )


def _pair_loss(queries: Tensor, keys: Tensor, classes: Tensor, scale: float) -> Tensor:
    """Each crop must find the other crop of its pair among those of other speakers."""
    partners = torch.arange(len(keys), device=keys.device).roll(len(keys) // 2)
    hidden = (classes[:, None] == classes).scatter(1, partners[:, None], False)
    return F.cross_entropy((scale * queries @ keys.T).masked_fill(hidden, -torch.inf), partners)
