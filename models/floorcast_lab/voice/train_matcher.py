"""Teaches the matcher on simulated calls between voices that the encoder never heard."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from floorcast.voice.layout import BLOCK_HOPS, QUIET_BLOCKS, QUIET_SPEECH
from floorcast.voice.mel import SILENCE
from floorcast_lab.voice.calls import Call, simulate_call
from floorcast_lab.voice.corpus import Corpus
from floorcast_lab.voice.encoder import EMBEDDING, Encoder, level_of, patches_of
from floorcast_lab.voice.features import log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.matcher import Matcher
from floorcast_lab.voice.precision import low_precision
from floorcast_lab.voice.train_speech import PlainVad

_PIECES, _PIECE_BLOCKS = 8, 64
"""A call is learned from in pieces, one a step, with the state carried between them."""
_HOPS = _PIECES * _PIECE_BLOCKS * BLOCK_HOPS
_CALLS, _GROUPS = 16, 10
_ENROLMENT_HOPS = 750
_PAUSE_HOPS = 30
_TARGET_WEIGHT = 1.4
"""Losing the user's words is worse than passing a bystander's."""


class Heard(NamedTuple):
    """What the matcher is given at run time, as (calls, blocks, n)."""

    evidence: Tensor
    speech: Tensor
    level: Tensor
    awake: Tensor


class HeardCalls(NamedTuple):
    heard: Heard
    targets: Tensor
    """(calls, voices, EMBEDDING)."""
    speaking: Tensor
    """(calls, voices, hops)."""


@dataclass
class _Group:
    """Calls under way."""

    pieces: list[tuple[Tensor, ...]]
    """For each step still to come: what is heard, the labels and their weights."""
    target: Tensor
    state: Tensor


@torch.no_grad()
def hear(samples: Tensor, vad: PlainVad, encoder: Encoder) -> Heard:
    mel = log_mel(samples.numpy())
    speech = vad.whole(samples, mel).reshape(len(samples), -1, BLOCK_HOPS)
    # A stream starts awake, as if speech had just ended.
    loudest = F.pad(speech.amax(2), (QUIET_BLOCKS, 0), value=1)
    awake = loudest.unfold(1, QUIET_BLOCKS + 1, 1).amax(2, keepdim=True) > QUIET_SPEECH
    evidence = _evidence(encoder, mel)
    return Heard(evidence, speech.mean(2, keepdim=True), level_of(patches_of(mel)), awake)


def _evidence(encoder: Encoder, mel: Tensor) -> Tensor:
    with low_precision(mel.device):
        return torch.cat([encoder.whole(part) for part in torch.split(mel, 4)])


@torch.no_grad()
def hear_calls(calls: list[Call], vad: PlainVad, encoder: Encoder) -> HeardCalls:
    mels = [log_mel(audio[None])[0] for call in calls for audio in call.enrolments]
    # One shape, because each new one costs a convolution plan.
    padded = torch.stack([F.pad(mel, (0, 0, 0, _ENROLMENT_HOPS - len(mel))) for mel in mels])
    sums = [
        e[: len(m) // BLOCK_HOPS].sum(0)
        for e, m in zip(_evidence(encoder, padded), mels, strict=True)
    ]
    return HeardCalls(
        hear(torch.from_numpy(np.stack([call.samples for call in calls])), vad, encoder),
        F.normalize(torch.stack(sums)).reshape(len(calls), -1, EMBEDDING),
        torch.from_numpy(np.stack([call.speaking for call in calls])),
    )


def match(matcher: Matcher, heard: Heard, target: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Logits for (calls, blocks), and the state after them, with the last logit appended."""
    logits = []
    for evidence, speech, level, awake in zip(*(part.unbind(1) for part in heard), strict=True):
        logit, advanced = matcher(evidence, speech, level, target, state[:, :-1])
        state = torch.where(awake, torch.cat([advanced, logit], 1), state)
        logits.append(state[:, -1])
    return torch.stack(logits, 1), state


def train_matcher(
    corpus: Corpus,
    speakers: NDArray[np.int64],
    vad: PlainVad,
    encoder: Encoder,
    checkpoint: Path,
    steps: int,
) -> Matcher:
    def simulate(seed: int) -> HeardCalls:
        rng = np.random.default_rng([2, seed])
        calls = [simulate_call(rng, corpus, speakers, _HOPS, enrol=True) for _ in range(_CALLS)]
        return hear_calls(calls, vad, encoder)

    pool = [simulate(0)]
    matcher = Matcher(1 / pool[0].heard.evidence.norm(dim=2).quantile(0.75).item())
    running: list[_Group] = []

    def losses(rng: Generator, _: float) -> dict[str, Tensor]:
        pool.extend(simulate(seed) for seed in range(len(pool), min(120, steps // 8)))
        if len(running) < _GROUPS:
            *sequences, target = _trial(rng, pool[rng.integers(len(pool))])
            pieces = list(zip(*(part.chunk(_PIECES, 1) for part in sequences), strict=True))
            state = torch.zeros(_CALLS, matcher.state_size + 1)
            # Some calls go round again and again, to show what its own mistakes do in a long one.
            running.append(_Group(pieces * int(rng.choice([1, 1, 1, 1, 4])), target, state))
        due = [(*group.pieces.pop(0), group.target, group.state) for group in running]
        *heard, labels, weights, target, state = map(torch.cat, zip(*due, strict=True))
        logits, state = match(matcher, Heard(*heard), target, state)
        for group, after in zip(running, torch.split(state.detach(), _CALLS), strict=True):
            group.state = after
        running[:] = [group for group in running if group.pieces]
        loss = F.binary_cross_entropy_with_logits(logits, labels, weights, reduction="sum")
        return {"match": loss / (weights.sum() + 1)}

    fit(matcher, losses, checkpoint, steps, rate=6e-3, decay=0.05)
    return matcher


def _trial(rng: Generator, calls: HeardCalls) -> list[Tensor]:
    """Picks each call's target: the inputs, the labels and their weights, and the target."""
    rows = torch.arange(len(calls.targets))
    who = torch.from_numpy(rng.integers(calls.targets.shape[1], size=len(rows)))
    # The user is often, but far from always, the one nearest the microphone or who talks most.
    talking = calls.speaking[..., ::BLOCK_HOPS].float()
    loudness = (talking @ (calls.heard.level - SILENCE))[..., 0] / (talking.sum(2) + 1)
    chance = torch.from_numpy(rng.random(len(rows)))
    who = torch.where(chance < 0.3, loudness.argmax(1), who)
    who = torch.where(chance > 0.85, talking.sum(2).argmax(1), who)

    def nuisance(chance: float, most: float) -> Tensor:
        """The direction of a voice from another call, at a random strength."""
        strengths = rng.uniform(0, most, (len(rows), 1)) * (rng.random((len(rows), 1)) < chance)
        voices = calls.targets.roll(int(rng.integers(1, len(rows))), 0)[:, rng.integers(3)]
        return torch.from_numpy(strengths).float() * voices

    # Real channels and moods move embeddings further than simulated ones. One shift is shared by
    # everything heard in the call, one wanders as it goes on, and one falls on the enrolment alone.
    # Without the wandering, a user whose manner changes is taken for a second person from then on.
    shared, evidence = nuisance(0.3, 0.7), calls.heard.evidence
    moods = torch.stack([nuisance(0.25, 1.4) for _ in range(_PIECES // 2)], 2)
    wandering = F.interpolate(moods, evidence.shape[1], mode="linear").transpose(1, 2)
    shift = shared[:, None] + wandering
    evidence = evidence + 0.5 * evidence.norm(dim=2, keepdim=True) * shift
    target = F.normalize(calls.targets[rows, who] + shared + nuisance(0.35, 0.9))
    return [evidence, *calls.heard[1:], *_labels(calls.speaking, who), target]


def _labels(speaking: Tensor, who: Tensor) -> tuple[Tensor, Tensor]:
    """For each block, the target's share of the speech that its logit holds for, and how much."""
    anybody, hops = speaking.any(1), torch.arange(speaking.shape[2])
    # A short pause still belongs to whoever spoke last, though it counts for little.
    latest = (anybody * hops).cummax(1).values
    own = speaking[torch.arange(len(who)), who].gather(1, latest)
    weights = torch.where(anybody, 1.0, 0.15 * (hops - latest < _PAUSE_HOPS))
    weights = weights * torch.where(own, _TARGET_WEIGHT, 1)
    held = F.pad(torch.stack([weights * own, weights]), (1 - BLOCK_HOPS, BLOCK_HOPS - 1))
    own_weight, weight = held.reshape(2, len(who), -1, BLOCK_HOPS).sum(3)
    return own_weight / (weight + 1e-6), weight
