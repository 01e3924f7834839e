"""Teaches the matcher on simulated calls between voices that the encoder never heard."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES
from floorcast.voice.layout import BLOCK_HOPS
from floorcast.voice.level import hop_levels
from floorcast_lab.voice.calls import Call, simulate_call
from floorcast_lab.voice.corpus import Corpus
from floorcast_lab.voice.encoder import Encoder
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.matcher import Matcher
from floorcast_lab.voice.precision import low_precision
from floorcast_lab.voice.train_speech import PlainVad, held

_HOPS = 2500
_BATCH = 16
_PAUSE_HOPS = 40
_TARGET_WEIGHT = 1.5
"""Losing the user's words is worse than passing a bystander's."""


@dataclass(frozen=True)
class HeardCalls:
    evidence: Tensor
    heard: Tensor
    targets: Tensor
    """(calls, voices, EMBEDDING)."""
    speaking: Tensor
    """(calls, voices, hops)."""


@torch.no_grad()
def hear_calls(calls: list[Call], vad: PlainVad, encoder: Encoder) -> HeardCalls:
    """Everything that the matcher is given at run time."""
    samples = np.stack([call.samples for call in calls])
    mel = log_mel(samples)
    speech, _ = vad(mel, *vad.hear(torch.from_numpy(samples)))
    level = torch.from_numpy(hop_levels(samples.reshape(len(calls), -1, HOP_SAMPLES)))
    heard = torch.stack([speech, speech * level], 2).unflatten(1, (-1, BLOCK_HOPS)).mean(2)
    enrolments = [log_mel(audio[None])[0] for call in calls for audio in call.enrolments]
    blocks = torch.tensor([len(frames) // BLOCK_HOPS for frames in enrolments])
    # Few distinct shapes, because each one costs a new convolution plan.
    padded = torch.stack([F.pad(frames, (0, 0, 0, 750 - len(frames))) for frames in enrolments])
    with low_precision(mel.device):
        evidence = torch.cat([encoder.whole(part) for part in mel.split(4)])
        enrolled = torch.cat([encoder.whole(part) for part in padded.split(12)])
    within = torch.arange(enrolled.shape[1]) < blocks[:, None]
    targets = F.normalize((enrolled * within[..., None]).sum(1)).unflatten(0, (len(calls), -1))
    speaking = torch.from_numpy(np.stack([call.speaking for call in calls]))
    return HeardCalls(evidence, heard, targets, speaking)


def train_matcher(
    corpus: Corpus,
    speakers: NDArray[np.int64],
    vad: PlainVad,
    encoder: Encoder,
    checkpoint: Path,
    steps: int,
) -> Matcher:
    def batch(seed: int) -> HeardCalls:
        rng = np.random.default_rng([2, seed])
        calls = [simulate_call(rng, corpus, speakers, _HOPS, enrol=True) for _ in range(_BATCH)]
        return hear_calls(calls, vad, encoder)

    pool = [batch(0)]
    typical = pool[0].evidence.norm(dim=2).quantile(0.75).item()
    matcher = Matcher(evidence_scale=1 / typical)

    def losses(rng: Generator, _: float) -> dict[str, Tensor]:
        pool.extend(batch(seed) for seed in range(len(pool), min(120, 1 + steps // 8)))
        return matcher_losses(matcher, pool[rng.integers(len(pool))], rng)

    fit(matcher, losses, checkpoint, steps, rate=6e-3, decay=0.05)
    return matcher


def matcher_losses(matcher: Matcher, calls: HeardCalls, rng: Generator) -> dict[str, Tensor]:
    rows = torch.arange(len(calls.evidence))
    who = torch.from_numpy(rng.integers(calls.targets.shape[1], size=len(rows)))
    state = torch.zeros(len(rows), matcher.state_size)
    second, first, _ = matcher(calls.evidence, calls.heard, calls.targets[rows, who], state)
    # A short pause still belongs to whoever spoke last, though it counts for little.
    anybody, hops = calls.speaking.any(1), torch.arange(calls.speaking.shape[2])
    latest = (anybody * hops).cummax(1).values
    labels = calls.speaking[rows, who].gather(1, latest).float()
    weights = torch.where(anybody, 1.0, 0.15 * (hops - latest < _PAUSE_HOPS))
    weights = weights * (1 + (_TARGET_WEIGHT - 1) * labels)
    weights = weights / weights.mean()

    def loss(logits: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(held(logits[..., None])[..., 0], labels, weights)

    return {"second look": loss(second), "first look": 0.5 * loss(first)}
