"""Random rooms, microphones and noises."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from floorcast.units import SAMPLE_RATE, Floats, Samples
from floorcast_lab.voice.corpus import PACKED_LEVEL, ROOM_SAMPLES, Corpus, unpack

Spectrum = NDArray[np.complex64]

_DIRECT = 40
"""Samples of a room's response that count as the direct path."""
_TIMES = (np.arange(ROOM_SAMPLES) / SAMPLE_RATE).astype(np.float32)
_GRID = np.linspace(0, SAMPLE_RATE / 2, 1025)


def decibels(gain: float) -> float:
    return float(10 ** (gain / 20))


def room(rng: Generator, corpus: Corpus, decay: float | None = None) -> Floats:
    """A measured response, or a synthetic one with `decay` as its RT60, at a random distance."""
    if decay is None and len(corpus.rooms) and rng.random() < 0.4:
        response = corpus.rooms[rng.integers(len(corpus.rooms))] * np.exp(
            -_TIMES * rng.uniform(0, 10)
        )
    else:
        response = _synthetic_room(rng, decay or rng.uniform(0.15, 0.8))
    direct, tail = (np.linalg.norm(part) + 1e-9 for part in np.split(response, [_DIRECT]))
    response[_DIRECT:] *= direct / tail / decibels(rng.uniform(-6, 14))
    return np.asarray(response / np.linalg.norm(response), np.float32)


def _synthetic_room(rng: Generator, decay: float) -> Floats:
    # Echoes start sparse and thicken, and the highs die first.
    echoes = rng.standard_normal(ROOM_SAMPLES, np.float32)
    density = np.minimum(1, 0.01 + (_TIMES / rng.uniform(0.02, 0.1)) ** 2)
    echoes *= (rng.random(ROOM_SAMPLES) < density) / np.sqrt(density)
    lows = np.convolve(echoes, np.hanning(9) / 4, "same")
    highs_decay = decay * rng.uniform(0.5, 1)
    response = lows * 1e-3 ** (_TIMES / decay) + (echoes - lows) * 1e-3 ** (_TIMES / highs_decay)
    response[: rng.integers(_DIRECT, 4 * _DIRECT)] = 0
    response[0] = 1
    return np.asarray(response, np.float32)


def _smooth_gains(rng: Generator, spread: float) -> NDArray[np.float64]:
    """A random curve over _GRID, in dB."""
    knots = rng.normal(0, spread, rng.integers(3, 12))
    position = np.log1p(_GRID / 400) / np.log1p(_GRID[-1] / 400)
    return np.asarray(np.interp(position, np.linspace(0, 1, len(knots)), knots))


def _on_bins(curve: NDArray[np.float64], length: int) -> Floats:
    """A curve over _GRID as gains for the spectrum of `length` samples."""
    bins = length // 2 + 1
    return curve.astype(np.float32)[np.arange(bins) * (len(curve) - 1) // (bins - 1)]


def microphone(rng: Generator, length: int) -> Floats:
    """Gains of an uneven, band-limited microphone; one in seven is a telephone line."""
    gains = 10 ** (_smooth_gains(rng, rng.uniform(1, 6)) / 20)
    if rng.random() < 0.14:
        low, high, order = rng.uniform(100, 320), rng.uniform(3300, 3900), 30
    else:
        low, high, order = 40 * 8 ** rng.random(), rng.uniform(3500, 12000), int(rng.integers(2, 9))
    gains /= np.sqrt(1 + (low / (_GRID + 1)) ** (2 * rng.integers(1, 5)))
    gains /= np.sqrt(1 + (_GRID / high) ** (2 * order))
    return _on_bins(gains / np.sqrt(np.mean(gains[25:200] ** 2)), length)


def narrowband(rng: Generator, samples: Samples) -> Samples:
    """As if sampled at 8 kHz. Unlike a poor microphone, that leaves not even noise above 4 kHz."""
    length = samples.shape[-1]
    gains = 1 / np.sqrt(1 + (_GRID / rng.uniform(3400, 3950)) ** 80)
    narrow = fft.irfft(fft.rfft(samples) * _on_bins(gains, length))
    return np.asarray(
        np.round(narrow * 32768) / 32768 if rng.random() < 0.5 else narrow, np.float32
    )


def noise(rng: Generator, corpus: Corpus, length: int) -> Samples:
    """Recorded or synthetic noise at the level of the packed speech."""
    kind = rng.random()
    if len(corpus.noise_clips) and kind < 0.6:
        pieces: list[Samples] = []
        clip = rng.integers(len(corpus.noise_clips))
        while sum(map(len, pieces)) < length:
            start, end = corpus.noise_clips[(clip + len(pieces)) % len(corpus.noise_clips)]
            skipped = 0 if pieces else rng.integers(max(1, end - start - length // 2))
            pieces.append(unpack(corpus.noise[start + skipped : end][:length]))
        return np.concatenate(pieces)[:length]
    source = rng.standard_normal(length, np.float32)
    if kind > 0.93:
        source *= _keystrokes(rng, length)
    spectrum = fft.rfft(source)
    if 0.85 < kind <= 0.93:
        # A fan or mains hum: harmonics above the hiss.
        pitch = max(1, int(rng.uniform(45, 240) * length / SAMPLE_RATE))
        harmonics = spectrum[pitch : pitch * 12 : pitch]
        harmonics *= rng.uniform(0, 0.1 * np.sqrt(length), len(harmonics))
    slope = rng.uniform(-7, 1) * np.log2(1 + _GRID / 80)
    coloured = fft.irfft(spectrum * _on_bins(10 ** ((slope + _smooth_gains(rng, 4)) / 20), length))
    return np.asarray(coloured * (PACKED_LEVEL / (coloured.std() + 1e-9)), np.float32)


def melody(rng: Generator, length: int) -> Samples:
    """Notes from one made-up instrument, from a bass to a ringing phone."""
    harmonics = np.arange(1, 13)
    strengths = rng.random(len(harmonics)) ** 2 / harmonics ** rng.uniform(0.5, 2.5)
    cycle = np.sin(2 * np.pi * np.arange(512)[:, None] / 512 * harmonics) @ strengths
    lowest, beat, fade = 55 * 10 ** rng.random(), rng.integers(1500, 5000), rng.uniform(0, 10)
    notes: list[NDArray[np.float64]] = []
    while sum(map(len, notes)) < length:
        time = np.arange(beat * rng.choice([1, 1, 2, 3])) / SAMPLE_RATE
        phase = lowest * 2 ** (rng.integers(15) / 12) * time
        envelope = np.minimum(1, 100 * np.minimum(time, time[::-1])) * np.exp(-fade * time)
        notes.append(cycle[(phase * 512).astype(int) % 512] * envelope * rng.choice([0.02, 1, 1]))
    tune = np.concatenate(notes)[:length]
    return np.asarray(tune * (PACKED_LEVEL / tune.std()), np.float32)


def _keystrokes(rng: Generator, length: int) -> Floats:
    envelope = np.zeros(length, np.float32)
    click = np.exp(-_TIMES[:1600] / rng.uniform(0.002, 0.02))
    for start in rng.integers(length, size=1 + int(rng.uniform(2, 14) * length / SAMPLE_RATE)):
        envelope[start : start + len(click)] += click[: length - start] * rng.uniform(0.2, 1)
    return envelope


def sped_spectrum(samples: Samples, length: int) -> Spectrum:
    """The spectrum of `samples` played in `length` samples, which shifts pitch and formants."""
    spectrum = fft.rfft(samples)[..., : length // 2 + 1]
    missing = length // 2 + 1 - spectrum.shape[-1]
    if missing:
        # Slowed speech has no top band. Mirror one in, or its absence would name the speaker.
        spectrum = np.concatenate([spectrum, spectrum[..., : -missing - 1 : -1]], -1)
    return np.asarray(spectrum * np.float32(length / samples.shape[-1]), np.complex64)
