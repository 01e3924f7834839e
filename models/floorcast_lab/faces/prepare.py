"""Decodes, labels and packs videos and audio. The only part of training that needs PyAV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from rich.progress import track

from floorcast.errors import FloorcastError
from floorcast.faces.model import FaceDetector
from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.units import FRAME_RATE, FRAME_SAMPLES, HOP_SECONDS, Floats, Samples
from floorcast_lab.faces.alignment import sound_lags
from floorcast_lab.faces.cameras import film
from floorcast_lab.faces.corpus import Corpus
from floorcast_lab.faces.dubbing import describe, dub
from floorcast_lab.faces.footage import Clip, Spans, find_people, frames_within, read_shots
from floorcast_lab.voice.corpus import PACKED_LEVEL, pack
from floorcast_lab.voice.sources import Recording, audio_files, find_speakers

Voice = tuple[Samples, NDArray[np.bool_]]
"""Frames of sound, and which of them are speech."""

# A person is filmed again until there are about this many frames of them.
_FRAMES_PER_PERSON = 6000
_MOST_FRAMES_OF_PERSON = 600 * FRAME_RATE
_MOST_FRAMES_OF_VOICE = 20 * FRAME_RATE
_DUB_CHOICES = 1000
_DUBS_PER_VOICE = 3


def prepare(
    videos: Sequence[Path],
    speech: Sequence[Path],
    noise: Sequence[Path],
    detector: FaceDetector,
    most_looks: int,
) -> Corpus:
    people: dict[str, list[Clip]] = defaultdict(list)
    for source in videos:
        for name, clips in find_people(source).items():
            people[name] += clips
    speakers = [found for source in speech for found in find_speakers(source).values()]
    noise_files = [file for source in noise for file in audio_files(source)]
    rng = np.random.default_rng(0)

    voices: list[Voice] = []
    looks: list[tuple[int, Floats]] = []
    for clips in track(people.values(), "Filming faces"):
        for voice, own_looks in _person(rng, clips, detector, most_looks):
            looks += [(len(voices), look) for look in own_looks]
            voices.append(voice)
    filmed = len(voices)
    if filmed < 2:
        raise FloorcastError(
            f"training needs two people seen both talking and quiet; found {filmed}"
        )
    voices += [voice for files in track(speakers, "Reading voices") for voice in _speaker(files)]
    described = [describe(sound.ravel(), speaking) for sound, speaking in voices]
    lags = sound_lags(list(dict(looks).values()), described[:filmed])
    looks = [(person, np.roll(look, lags[person], axis=0)) for person, look in looks]
    dubs = list(_dubs(rng, described, filmed))
    noises = [
        _levelled(x, np.count_nonzero(x, axis=1) > 0) for x in map(_frames, noise_files) if x.any()
    ]

    sounds = [sound for sound, _ in voices] + noises
    starts = _starts(sounds)
    spans = np.column_stack([starts, starts + [len(sound) for sound in sounds]])
    labels = [speaking for _, speaking in voices] + [np.zeros(len(x), bool) for x in noises]
    return Corpus(
        sound=np.concatenate([pack(sound) for sound in sounds]),
        speech=np.concatenate(labels),
        voices=spans[: len(voices)],
        noises=spans[len(voices) :],
        motion=np.concatenate([look for _, look in looks], dtype=np.float16),
        looks=np.column_stack([[person for person, _ in looks], _starts([x for _, x in looks])]),
        dubs=np.column_stack([[pair for pair, _ in dubs], _starts([path for _, path in dubs])]),
        dub_frames=np.concatenate([path for _, path in dubs]),
    )


def _starts(arrays: Sequence[NDArray[np.generic]]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, arrays[:-1])])


def _frames(path: Path) -> Samples:
    samples = read_audio(path)
    return samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)


def _levelled(sound: Samples, loud: NDArray[np.bool_]) -> Samples:
    return sound * np.float32(PACKED_LEVEL / (sound[loud].std() + 1e-6)) if loud.any() else sound


def _label(sound: Samples, spans: Spans | None, first: int = 0) -> NDArray[np.bool_]:
    """By the given spans, or else by the bundled voice model."""
    if spans is not None:
        return frames_within(spans, len(sound), first)
    from floorcast.models import ModelOptions, load_voice

    stage = load_voice(ModelOptions())
    stream = stage.new_stream()
    speech = stage.process({stream: sound.ravel()})[stream].speech
    return np.asarray(speech.reshape(len(sound), -1).mean(axis=1) > 0.5)


def _person(
    rng: Generator, clips: Sequence[Clip], detector: FaceDetector, most_looks: int
) -> Iterator[tuple[Voice, list[Floats]]]:
    """Nothing, if they are not seen both talking and quiet."""
    frames = FRAME_RATE * sum(MediaFile(clip.path).duration or 0 for clip in clips)
    count = int(np.clip(_FRAMES_PER_PERSON // (frames + 1), 1, most_looks))
    sounds, labels, filmed = [], [], []
    for clip, shot in ((c, shot) for c in clips for shot in read_shots(c.path, detector)):
        labels.append(_label(shot.sound, clip.speaking, shot.first))
        sounds.append(_levelled(shot.sound, labels[-1]))
        filmed.append([film(rng, shot.greys, shot.places) for _ in range(count)])
        if sum(map(len, labels)) >= _MOST_FRAMES_OF_PERSON:
            break
    if labels and FRAME_RATE <= (speaking := np.concatenate(labels)).sum() < len(speaking):
        looks = [np.concatenate(parts) for parts in zip(*filmed, strict=True)]
        yield (np.concatenate(sounds), speaking), looks


def _speaker(recordings: Sequence[Recording]) -> Iterator[Voice]:
    sounds, labels = [], []
    for recording in recordings:
        if len(sound := _frames(recording.path)[:_MOST_FRAMES_OF_VOICE]):
            spans = [(a * HOP_SECONDS, b * HOP_SECONDS) for a, b in recording.speech]
            labels.append(_label(sound, spans or None))
            sounds.append(_levelled(sound, labels[-1]))
        if sum(map(len, labels)) >= _MOST_FRAMES_OF_VOICE:
            break
    if sum(speaking.sum() for speaking in labels) >= FRAME_RATE:
        yield np.concatenate(sounds), np.concatenate(labels)


def _dubs(
    rng: Generator, described: Sequence[Floats], filmed: int
) -> Iterator[tuple[tuple[int, int], NDArray[np.int32]]]:
    odds = np.minimum([len(footage) for footage in described[:filmed]], _DUB_CHOICES) ** 0.5
    for voice in track(range(len(described)), "Dubbing"):
        for person in rng.choice(filmed, _DUBS_PER_VOICE, p=odds / odds.sum()).tolist():
            first = int(rng.integers(max(1, len(described[person]) - _DUB_CHOICES)))
            path = dub(described[voice], described[person][first : first + _DUB_CHOICES])
            yield (voice, person), path + first
