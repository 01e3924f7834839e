"""Simulated calls: a few people take turns in one room, heard by one microphone."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast_lab.voice import channels
from floorcast_lab.voice.channels import decibels
from floorcast_lab.voice.corpus import Corpus


@dataclass(frozen=True)
class Voice:
    """One person's audio in rows of a hop, with its labels."""

    hops: Floats
    labels: NDArray[np.bool_]


@dataclass(frozen=True)
class Call:
    samples: Samples
    speaking: NDArray[np.bool_]
    """(voices, hops). A voice may never speak."""
    enrolments: list[Samples]


def simulate_call(
    rng: Generator, corpus: Corpus, speakers: NDArray[np.int64], hops: int, enrol: bool
) -> Call:
    """With `enrol`, some of each voice is kept out of the call as its enrolment."""
    length = hops * HOP_SAMPLES
    speed = rng.choice([1, 1, 0.9, 0.95, 1.05, 1.1])
    voices = [_voice(rng, corpus, speaker, speed) for speaker in _cast(rng, corpus, speakers)]
    kept = [min(len(v.labels) // 2, int(rng.uniform(200, 700))) * enrol for v in voices]
    spoken = [Voice(v.hops[k:], v.labels[k:]) for v, k in zip(voices, kept, strict=True)]
    tracks, speaking = _take_turns(rng, spoken, hops)

    # People share the room, and in half of the calls stand in different places in it.
    decay, apart = rng.uniform(0.15, 0.8), rng.random() < 0.5
    echoing = rng.random() < 0.6
    rooms = [channels.room(rng, corpus, decay if apart else None) for _ in voices[: 1 + 2 * apart]]
    spectrum = fft.rfft(tracks if echoing and apart else tracks.sum(0, keepdims=True))
    if echoing:
        spectrum *= fft.rfft(np.stack(rooms), length)
    microphone = channels.microphone(rng, length) if rng.random() < 0.75 else np.ones(1, np.float32)
    snr = rng.uniform(3, 20) if rng.random() < 0.5 else rng.uniform(20, 60)
    noise = channels.noise(rng, corpus, length) * decibels(-snr)
    samples = fft.irfft(spectrum.sum(0) * microphone) + noise

    enrolments = []
    for index, (voice, count) in enumerate(zip(voices, kept, strict=True)):
        if count:
            here = rooms[index % len(rooms)] if echoing else None
            enrolments.append(_enrolment(rng, corpus, voice, count, (here, microphone, noise)))
    return Call(_transmit(rng, samples, speaking.max(0)), speaking, enrolments)


def _cast(rng: Generator, corpus: Corpus, speakers: NDArray[np.int64]) -> NDArray[np.int64]:
    """Three people, usually from one corpus, and often with voices that the teacher finds alike."""
    first = rng.choice(speakers)
    others = rng.permutation(speakers[speakers != first])
    if rng.random() < 0.7:
        others = others[np.argsort(corpus.sources[others] != corpus.sources[first], kind="stable")]
    others = others[: rng.choice([2, 4, 8])]
    others = others[np.argsort(-corpus.teacher[others] @ corpus.teacher[first])]
    return rng.permutation(np.resize([first, *others[:2]], 3))


def _voice(rng: Generator, corpus: Corpus, speaker: int, speed: float) -> Voice:
    """Up to 25 s of a speaker, from a random place."""
    first, end = corpus.spans[speaker]
    count = _fast_length(min(end - first, 2500))
    rows = first + (rng.integers(end - first) + np.arange(count)) % (end - first)
    return _sped(Voice(corpus.hops(rows), corpus.labels[rows]), speed)


def _fast_length(hops: float) -> int:
    return int(fft.prev_fast_len(int(hops)))


def _sped(voice: Voice, speed: float) -> Voice:
    if speed == 1:
        return voice
    count = _fast_length(len(voice.labels) / speed)
    samples = fft.irfft(channels.sped_spectrum(voice.hops.ravel(), count * HOP_SAMPLES))
    labels = voice.labels[np.arange(count) * len(voice.labels) // count]
    return Voice(samples.reshape(count, -1), labels)


def _take_turns(rng: Generator, voices: list[Voice], hops: int) -> tuple[Floats, NDArray[np.bool_]]:
    tracks = np.zeros((len(voices), hops, HOP_SAMPLES), np.float32)
    speaking = np.zeros((len(voices), hops), bool)
    shares = rng.dirichlet(np.full(len(voices), rng.choice([0.3, 2, 5])))
    distances = rng.uniform(-8, 2, len(voices)) * rng.choice([0, 1, 1.5])
    cursors = [0] * len(voices)
    now = int(rng.uniform(0, 150)) * (rng.random() < 0.8)
    while now < hops - 20:
        who = rng.choice(len(voices), p=shares)
        voice = voices[who]
        length = int(rng.uniform(25, 100) if rng.random() < 0.2 else rng.uniform(100, 500))
        rows = (cursors[who] + np.arange(min(length, hops - now))) % len(voice.labels)
        cursors[who] += length
        turn = voice.hops[rows] * decibels(distances[who] + rng.normal(0, 2))
        turn[0] *= np.linspace(0, 1, HOP_SAMPLES)
        turn[-1] *= np.linspace(1, 0, HOP_SAMPLES)
        tracks[who, now : now + len(rows)] += turn
        speaking[who, now : now + len(rows)] |= voice.labels[rows]
        gaps = [rng.uniform(-min(100, length / 2), 0), rng.uniform(15, 130), rng.uniform(130, 500)]
        now += length + int(rng.choice(gaps, p=[0.2, 0.7, 0.1]))
    return tracks.reshape(len(voices), -1), speaking


def _enrolment(
    rng: Generator,
    corpus: Corpus,
    voice: Voice,
    count: int,
    call: tuple[Floats | None, Floats, Samples],
) -> Samples:
    """Recorded in the call's own room, or elsewhere, or clean; only its speech is kept."""
    count = _fast_length(count)
    voice = Voice(voice.hops[:count], voice.labels[:count])
    # People sound different from day to day, which one sitting of read speech does not show.
    voice = _sped(voice, rng.choice([1, 1, 0.975, 1.015]))
    samples, place = voice.hops.ravel(), rng.random()
    if place < 0.65:
        length = len(samples)
        if place < 0.35:
            room, microphone, noise = call
            gains = microphone[np.linspace(0, len(microphone) - 1, length // 2 + 1).astype(int)]
        else:
            room = channels.room(rng, corpus) if rng.random() < 0.5 else None
            gains = channels.microphone(rng, length)
            noise = channels.noise(rng, corpus, length) * decibels(-rng.uniform(12, 50))
        spectrum = fft.rfft(samples) * gains * (1 if room is None else fft.rfft(room, length))
        samples = fft.irfft(spectrum) + noise[-length:]
    speech = voice.labels if voice.labels.sum() >= 20 else slice(None)
    return np.asarray(samples.reshape(-1, HOP_SAMPLES)[speech].ravel(), np.float32)


def _transmit(rng: Generator, samples: Samples, speech: NDArray[np.bool_]) -> Samples:
    """Gain, gain control, a noise gate, clipping and 16-bit rounding."""
    hops = len(speech)
    gains = np.full(hops, rng.uniform(-24, 10))
    if rng.random() < 0.3:
        gains += np.interp(np.arange(hops), np.linspace(0, hops, 12), rng.normal(0, 4, 12))
    if rng.random() < 0.15:
        nearby = np.convolve(speech, np.hanning(rng.integers(7, 40)), "same")
        gains -= rng.choice([15, 30, 120]) * (1 - np.minimum(1, nearby))
    scaled = samples.reshape(hops, -1) * (32768 * 10 ** (gains[:, None] / 20)).astype(np.float32)
    return np.asarray(scaled.round().clip(-32768, 32767).ravel() / 32768, np.float32)
