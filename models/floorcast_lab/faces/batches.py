"""Turns scripts into what the network sees and hears."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.signal import lfilter
from torch import Tensor
from torch.nn import functional

from floorcast.asd.bundled import MEL
from floorcast.asd.motion import GRID_SIZE
from floorcast.units import HOP_SAMPLES, Floats
from floorcast_lab.faces.corpus import Corpus
from floorcast_lab.faces.encoders import HOPS
from floorcast_lab.faces.network import EARLIEST, LATEST
from floorcast_lab.faces.script import Actor, Playwright
from floorcast_lab.voice.corpus import PACKED_LEVEL, unpack

FRAMES = 416
_SCENES_BY_FACES = {1: 12, 2: 9, 3: 7, 4: 5, 6: 4}
_FACE_ODDS = (0.22, 0.22, 0.24, 0.2, 0.12)


class Batch(NamedTuple):
    faces: int
    """How many each scene has."""
    audio: Tensor
    motion: Tensor
    speaking: Tensor
    """(faces, frames): this face speaks, and is heard now or a moment apart."""
    audible: Tensor
    """(faces, frames): the same, on the sound's clock."""
    talking: Tensor
    """(faces, frames): its lips talk, heard or not."""
    offset: Tensor
    """(faces,): frames by which its sound lags its lips."""
    speech: Tensor
    """(scenes, frames): anybody is heard."""
    voice: Tensor
    """(scenes, frames): which voice is heard, or -1 for none or several."""


class Studio:
    """Mixes sound as mel power, which is fast, unless the network wants `samples`."""

    def __init__(self, corpus: Corpus, samples: bool = False) -> None:
        self._corpus, self._samples = corpus, samples
        self._playwright = Playwright(corpus, FRAMES, vary_pace=not samples)
        self._motion = torch.from_numpy(corpus.motion)
        self._hops = unpack(corpus.sound).reshape(-1, HOP_SAMPLES)
        if not samples:
            parts = np.array_split(self._hops, 1 + len(self._hops) // 20_000)
            self._hops = np.exp(np.concatenate([MEL.whole(part.ravel()) for part in parts]))

    def batch(self, rng: Generator) -> Batch:
        faces = int(rng.choice(list(_SCENES_BY_FACES), p=_FACE_ODDS))
        scenes = [self._playwright.scene(rng, faces) for _ in range(_SCENES_BY_FACES[faces])]
        seen = [actor for actors in scenes for actor in actors[:faces]]
        heard = [np.array([self._speaking(actor) for actor in actors]) for actors in scenes]
        voices = [
            np.where(who.sum(0) == 1, np.array([a.voice for a in actors])[who.argmax(0)], -1)
            for who, actors in zip(heard, scenes, strict=True)
        ]
        # Each camera is a little out of sync. Then the network may delay or advance the sound,
        # which does not change when the face spoke.
        own = rng.normal(1.3, 1.7, (len(scenes), faces))
        own = np.where(rng.random((len(scenes), 1)) < 0.7, own, own[:, :1])
        transit = (
            rng.normal(*rng.choice([(0.3, 0.6), (1.5, 3.2)], len(scenes)).T).round().repeat(faces)
        )
        offsets = (own.ravel() + transit).clip(EARLIEST + 0.5, LATEST - 0.5)
        audible = np.concatenate([who[:faces] for who in heard])
        when = (np.arange(FRAMES) + transit[:, None]).clip(0, FRAMES - 1).astype(int)
        motion, talking = self._film(rng, seen, offsets)
        return Batch(
            faces,
            torch.from_numpy(np.stack([self._mix(rng, actors) for actors in scenes])),
            _through_slow_cameras(rng, motion, faces),
            torch.from_numpy(np.take_along_axis(audible, when, 1)),
            torch.from_numpy(audible),
            talking,
            torch.from_numpy(offsets).float(),
            torch.from_numpy(np.stack([who.any(0) for who in heard])),
            torch.from_numpy(np.stack(voices)),
        )

    def _speaking(self, actor: Actor) -> Floats:
        frames = self._corpus.voices[actor.voice, 0] + (actor.heard + 0.5).astype(int)
        speech = self._corpus.speech.take(frames, mode="clip")
        return np.asarray((actor.heard >= 0) & speech)

    def _film(self, rng: Generator, actors: list[Actor], offsets: Floats) -> tuple[Tensor, Tensor]:
        """Each face's motion, and when it talks."""
        rows, weights, talking = [], [], []
        time = np.arange(FRAMES)
        for actor, offset in zip(actors, offsets, strict=True):
            start, end = self._corpus.voices[actor.person]
            look = rng.choice(self._corpus.looks[self._corpus.looks[:, 0] == actor.person, 1])
            when = (time + round(offset)).clip(0, FRAMES - 1)
            place = (actor.shown[when] + offset - round(offset)).clip(0, end - start - 1.001)
            frame, part = place.astype(int), place % 1
            size = np.exp(rng.normal(-0.15, 0.35))
            gain = size * actor.gain[when]
            # Slowed footage of other people stands for the faces that people pull as they go.
            stray = rng.integers(len(self._motion)) + rng.uniform(0.15, 0.9) * time
            bursts = np.interp(time, time[::16], rng.random(len(time[::16])) ** 2)
            strays = size * rng.choice([0, 0.4, 1.0]) * rng.choice([-1, 1]) * bursts
            strays[rng.integers(FRAMES, size=rng.integers(4))] = rng.normal(0, 6)
            row = look + frame
            rows.append([row, row + 1, stray.astype(int) % len(self._motion)])
            weights.append([gain * (1 - part), gain * part, strays])
            talking.append(self._corpus.speech[start + frame] & (actor.gain[when] == actor.pace))
        index = torch.from_numpy(np.array(rows)).transpose(1, 2).reshape(-1, 3)
        shares = torch.from_numpy(np.array(weights)).transpose(1, 2).reshape(-1, 3).half()
        motion = functional.embedding_bag(
            index, self._motion, per_sample_weights=shares, mode="sum"
        )
        motion = motion.float().reshape(len(actors), FRAMES, -1)
        motion[..., :GRID_SIZE] *= (0.25 * torch.randn(len(actors), 1, GRID_SIZE)).exp()
        return motion, torch.from_numpy(np.array(talking))

    def _mix(self, rng: Generator, actors: list[Actor]) -> Floats:
        power = 1 if self._samples else 2
        mix = np.zeros((FRAMES * HOPS, self._hops.shape[1]), np.float32)
        one_room = rng.random() < 0.4
        for actor in actors:
            if not len(frames := np.flatnonzero(actor.heard >= 0)):
                continue
            places = self._corpus.voices[actor.voice, 0] + actor.heard[frames, None]
            hops = (HOPS * places + actor.pace * np.arange(HOPS)).round().astype(int).ravel()
            sound = self._hops.take(hops, axis=0, mode="clip") * _gain(rng.normal(0, 4)) ** power
            if not self._samples:
                bands = np.arange(MEL.bands) + rng.integers(-2, 3)
                sound = sound.take(bands, axis=1, mode="clip") * _tilt(rng, 1 if one_room else 4)
            mix[(HOPS * frames[:, None] + np.arange(HOPS)).ravel()] += sound
        if not self._samples and rng.random() < 0.4:
            kept = rng.uniform(0.6, 0.9)
            mix += lfilter([0, (1 - kept) * rng.uniform(0.05, 0.8)], [1, -kept], mix, axis=0)
        if len(self._corpus.noises) and rng.random() < 0.4:
            first = HOPS * rng.integers(*rng.choice(self._corpus.noises))
            noise = self._hops[first : first + len(mix)]
            mix[: len(noise)] += noise * _gain(-rng.uniform(4, 35)) ** power
        hiss = (PACKED_LEVEL * _gain(-rng.uniform(10, 62))) ** power
        level = _gain(rng.uniform(-26, 10)) ** power
        if self._samples:
            mix += hiss * rng.standard_normal(mix.shape, np.float32)
            return np.pad(mix.ravel() * level, (MEL.history, 0))
        mix += hiss * _tilt(rng, 5) * (0.4 + 1.2 * rng.random(mix.shape, np.float32))
        return np.log(mix * (level * _tilt(rng, 3)) + np.float32(1e-11))


def _gain(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def _tilt(rng: Generator, spread: float) -> Floats:
    """A random equaliser, as powers for each band."""
    knots = rng.normal(0, spread, 6)
    decibels = np.interp(np.linspace(0, 5, MEL.bands), np.arange(6), knots)
    return np.asarray(10 ** (decibels / 10), np.float32)


def _through_slow_cameras(rng: Generator, motion: Tensor, faces: int) -> Tensor:
    """Adds the last feature, and gives some scenes' motion as `MouthReader` does under 25 fps."""
    motion = functional.pad(motion, (0, 1), value=1)
    time = np.arange(FRAMES)
    for scene in torch.split(motion, faces):
        if rng.random() > 0.3:
            continue
        rate = rng.choice([5, 8, 12, 15, 15, 15, 20, 22])
        fresh = np.diff(np.floor(time * rate / 25 + rng.random()), prepend=-1) > 0
        arrivals = np.flatnonzero(fresh)
        latest = np.cumsum(fresh) - 1
        gaps = torch.from_numpy(np.diff(arrivals, prepend=-1))[:, None].float()
        sums = scene.cumsum(1)[:, arrivals].diff(dim=1, prepend=torch.zeros_like(scene[:, :1]))
        if rate >= 12 and rng.random() < 0.35:
            # A slow camera recorded at a faster rate: its repeats look like new, still pictures.
            scene[:] = sums[:, latest] * torch.from_numpy(fresh)[:, None]
            scene[..., -1] = 1
        else:
            scene[:] = (sums / gaps)[:, latest]
            scene[..., -1] = gaps[latest, 0]
    return motion
