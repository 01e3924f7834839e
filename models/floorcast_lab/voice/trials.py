"""Labelled recordings for evaluation: scene folders, speech spans and RTTM."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from floorcast.errors import FloorcastError
from floorcast.media.audio import read_audio
from floorcast.units import HOP_SAMPLES, HOP_SECONDS, Samples
from floorcast_lab.turn_metrics import Mask, Turn
from floorcast_lab.voice.rttm import Segment, read_rttm
from floorcast_lab.voice.sources import AUDIO_SUFFIXES

_MEDIA_SUFFIXES = (*AUDIO_SUFFIXES, ".mp4", ".mkv", ".mov")
_MIN_ENROLMENT_HOPS, _ENROLMENT_HOPS = 200, 500


@dataclass(frozen=True)
class Trial:
    """One recording, and either one voice to find in it or, with no enrolment, any."""

    name: str
    recording: Path
    samples: Samples
    target: Mask
    others: Mask
    scored: Mask
    """False where the enrolment was cut from the recording itself."""
    enrolment: Samples | None = None
    turns: list[Turn] = field(default_factory=list)


def find_label_files(path: Path) -> dict[Path, list[Path]]:
    """The label files at or under `path`, by folder."""
    if not path.exists():
        raise FloorcastError(f"no such file or folder: {path}")
    folders = defaultdict(list)
    for file in [path] if path.is_file() else sorted(path.rglob("*")):
        suffix = file.suffix.lower()
        if suffix == ".rttm" or (suffix == ".json" and _is_scene(file)):
            folders[file.parent].append(file)
    if not folders:
        raise FloorcastError(f"no RTTM files or labelled scenes in {path}")
    return folders


def read_trials(labels: Path, audio: Path | None = None) -> Iterator[Trial]:
    """Recordings are sought beside `labels`, or in the folder `audio`."""
    folder = audio or labels.parent
    if labels.suffix.lower() != ".json":
        recordings = read_rttm(labels)
        # Tools often leave a placeholder as the name of a file's only recording.
        own_name = [labels.stem] if len(recordings) == 1 else []
        for name, segments in recordings.items():
            yield from _meeting(_require(folder, name, *own_name), segments)
        return
    try:
        yield _scene(labels, folder)
    except (KeyError, TypeError, ValueError) as error:
        raise FloorcastError(f"{labels} is not a valid scene: {error!r}") from error


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise FloorcastError(f"cannot read {path}: {error}") from error


def _is_scene(path: Path) -> bool:
    content = _read_json(path)
    return isinstance(content, dict) and bool({"labels", "target", "speech_s"} & content.keys())


def _find(folder: Path, *names: str) -> Path | None:
    endings = [*_MEDIA_SUFFIXES, *map(str.upper, _MEDIA_SUFFIXES)]
    paths = [folder / f"{name}{ending}" for name in names for ending in [*endings, ""]]
    return next((p for p in paths if p.suffix in endings and p.is_file()), None)


def _require(folder: Path, *names: str) -> Path:
    if found := _find(folder, *names):
        return found
    raise FloorcastError(f"no recording named {names[0]} in {folder}")


def _mask(spans: Iterable[tuple[float, float]], hops: int, unit: float = 1.0) -> Mask:
    """`unit` is the number of hops in one of the spans' own units."""
    mask = np.zeros(hops, bool)
    for start, end in spans:
        mask[max(0, round(start * unit)) : max(0, round(end * unit))] = True
    return mask


def _scene(path: Path, folder: Path) -> Trial:
    scene = _read_json(path)
    recording = _require(folder, f"{path.stem}.mix", path.stem)
    samples = read_audio(recording)
    hops = len(samples) // HOP_SAMPLES
    everything = np.ones(hops, bool)
    if "speech_s" in scene:
        speech = _mask(scene["speech_s"], hops, 1 / HOP_SECONDS)
        return Trial(path.stem, recording, samples, speech, ~everything, everything)
    unit = scene.get("frame_ms", 10) / 10
    scored = everything
    if "labels" in scene:
        digits = np.array(list(scene["labels"]), int)
        frames = (np.arange(hops) / unit).astype(int)
        scored = frames < len(digits)
        digits = np.append(digits, 0)[np.minimum(frames, len(digits))]
        target, others = digits % 2 == 1, digits >= 2
    else:
        target, others = (_mask(scene.get(who, []), hops, unit) for who in ("target", "other"))
    turns = [
        (round(turn["start"] * unit), round(turn["end"] * unit), bool(turn["is_target"]))
        for turn in scene.get("turns", [])
    ]
    enrolment = read_audio(_require(folder, f"{path.stem}.enrol", f"{path.stem}.enroll"))
    return Trial(path.stem, recording, samples, target, others, scored, enrolment, turns)


def _meeting(recording: Path, segments: list[Segment]) -> Iterator[Trial]:
    """A plain trial, then one for each speaker who has a file, or enough solo speech, to enrol."""
    samples = read_audio(recording)
    hops = len(samples) // HOP_SAMPLES
    spans = [
        (s.speaker, round(s.start / HOP_SECONDS), round(s.end / HOP_SECONDS)) for s in segments
    ]
    everything = np.ones(hops, bool)
    speech = _mask([span[1:] for span in spans], hops)
    yield Trial(recording.stem, recording, samples, speech, ~everything, everything)
    for speaker in sorted({segment.speaker for segment in segments}):
        target = _mask([(start, end) for who, start, end in spans if who == speaker], hops)
        others = _mask([(start, end) for who, start, end in spans if who != speaker], hops)
        scored = everything.copy()
        if given := _find(recording.parent, f"{speaker}.enrol", f"{speaker}.enroll"):
            enrolment = read_audio(given)
        else:
            solo = np.flatnonzero(target & ~others)[:_ENROLMENT_HOPS]
            if len(solo) < _MIN_ENROLMENT_HOPS:
                continue
            enrolment = samples[: hops * HOP_SAMPLES].reshape(hops, -1)[solo].ravel()
            scored[solo] = False
        turns = [
            (start, end, who == speaker) for who, start, end in spans if scored[start:end].all()
        ]
        name = f"{recording.stem}, {speaker}"
        yield Trial(name, recording, samples, target, others, scored, enrolment, turns)
