"""Decodes, labels and packs folders of audio. The only part of training that needs PyAV."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from floorcast.errors import FloorcastError
from floorcast.media.audio import read_audio
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples
from floorcast_lab.voice.corpus import PACKED_LEVEL, ROOM_SAMPLES, Corpus, pack, unpack
from floorcast_lab.voice.silero import Silero
from floorcast_lab.voice.sources import Recording, audio_files, find_speakers
from floorcast_lab.voice.teachers import Resemblyzer, label_speech

Utterance = tuple[NDArray[np.int16], NDArray[np.bool_]]

MIN_SPEAKERS = 4
_MIN_SPEAKER_HOPS = 100
# More of one voice teaches little, and some corpora have hours of one.
_MAX_SPEAKER_HOPS = 9000
_MARGIN_HOPS = 12
_NOISE_CLIP = 5 * SAMPLE_RATE


def prepare(
    speech: Sequence[Path],
    noise: Sequence[Path],
    rooms: Sequence[Path],
    silero: Silero,
    teacher: Resemblyzer | None,
) -> Corpus:
    voices: dict[str, tuple[int, list[Recording]]] = {}
    for index, source in enumerate(speech):
        for name, recordings in find_speakers(source).items():
            voices.setdefault(name, (index, []))[1].extend(recordings)
    noise_files = [file for path in noise for file in audio_files(path)]
    room_files = [file for path in rooms for file in audio_files(path)]

    utterances: list[Utterance] = []
    speakers: list[int] = []
    sources: list[int] = []
    embeddings = []
    for index, recordings in track(voices.values(), "Labelling speakers"):
        own = _speaker(recordings, silero)
        if sum(labels.sum() for _, labels in own) < _MIN_SPEAKER_HOPS:
            continue
        utterances += own
        speakers += [len(sources)] * len(own)
        sources.append(index)
        spoken = np.concatenate([audio[labels.repeat(HOP_SAMPLES)] for audio, labels in own])
        embeddings.append(teacher.embed(unpack(spoken)) if teacher else np.zeros(0, np.float32))
    if len(sources) < MIN_SPEAKERS:
        raise FloorcastError(
            f"training needs {MIN_SPEAKERS} speakers with a second of speech; found {len(sources)}"
        )

    clips = [clip for file in noise_files for clip in _noise_clips(read_audio(file))]
    responses = [_room(read_audio(file)) for file in room_files]
    return Corpus(
        speech=np.concatenate([audio for audio, _ in utterances]),
        labels=np.concatenate([labels for _, labels in utterances]),
        utterances=np.column_stack([speakers, _spans([len(labels) for _, labels in utterances])]),
        sources=np.array(sources),
        teacher=np.stack(embeddings),
        noise=np.concatenate([np.zeros(0, np.int16), *clips]),
        noise_clips=_spans([len(clip) for clip in clips]),
        rooms=np.array(responses, np.float32).reshape(-1, ROOM_SAMPLES),
    )


def _spans(lengths: Sequence[int]) -> NDArray[np.int64]:
    edges = np.cumsum([0, *lengths])
    return np.stack([edges[:-1], edges[1:]], 1)


def _speaker(recordings: Sequence[Recording], silero: Silero) -> list[Utterance]:
    own: list[Utterance] = []
    for recording in recordings:
        own += _utterances(recording, silero)
        if sum(len(labels) for _, labels in own) >= _MAX_SPEAKER_HOPS:
            break
    return own


def _utterances(recording: Recording, silero: Silero) -> Iterator[Utterance]:
    """Trimmed to their speech and brought to one level."""
    samples = read_audio(recording.path)
    hops = samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    if not hops.any():
        return
    if recording.speech:
        labels = np.zeros(len(hops), bool)
        for start, end in recording.speech:
            labels[start:end] = True
    else:
        labels = label_speech(silero, samples * np.float32(0.5 / np.abs(samples).max()))
    for start, end in recording.utterances or [(0, len(hops))]:
        spoken = start + np.flatnonzero(labels[start:end])
        if hops[spoken].any():
            kept = slice(max(start, spoken[0] - _MARGIN_HOPS), min(end, spoken[-1] + _MARGIN_HOPS))
            gain = PACKED_LEVEL / np.sqrt(np.mean(hops[spoken] ** 2))
            yield pack(hops[kept].ravel() * gain), labels[kept]


def _noise_clips(samples: Samples) -> Iterator[NDArray[np.int16]]:
    for clip in np.array_split(samples, max(1, round(len(samples) / _NOISE_CLIP))):
        if clip.any() and (level := np.sqrt(np.mean(clip**2))) > 1e-4:
            yield pack(clip * PACKED_LEVEL / level)


def _room(samples: Samples) -> Floats:
    direct = int(np.argmax(np.abs(samples) >= 0.5 * np.abs(samples).max()))
    response = samples[max(0, direct - 4) :][:ROOM_SAMPLES]
    return np.pad(response, (0, ROOM_SAMPLES - len(response)))
