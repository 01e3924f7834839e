"""Finds the speakers, noises and rooms in folders of audio."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from floorcast.errors import FloorcastError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".webm")


@dataclass(frozen=True)
class Recording:
    path: Path
    utterances: tuple[tuple[int, int], ...] = ()
    """Spans of hops, where a manifest gives them; otherwise the file is one utterance."""
    speech: tuple[tuple[int, int], ...] = ()


def audio_files(path: Path) -> list[Path]:
    """The file itself, or every audio file under the folder."""
    found = [path] if path.is_file() else sorted(path.rglob("*"))
    files = [f for f in found if f.suffix.lower() in AUDIO_SUFFIXES and not f.name.startswith(".")]
    if not files:
        raise FloorcastError(f"no audio files in {path}")
    return files


def find_speakers(source: Path) -> dict[str, list[Recording]]:
    """Reads a JSON Lines manifest, a Common Voice or Speech Commands tree, or speakers' folders."""
    if source.suffix == ".jsonl":
        found = _from_manifest(source)
    elif any(source.rglob("validated.tsv")):
        found = _from_common_voice(source)
    else:
        found = _from_folders(source)
    speakers = defaultdict(list)
    for speaker, recording in found:
        speakers[speaker].append(recording)
    return speakers


def _from_manifest(path: Path) -> Iterator[tuple[str, Recording]]:
    try:
        for row in map(json.loads, filter(str.strip, path.read_text("utf-8-sig").splitlines())):
            parts = row.get("utterances", [])
            spans = tuple((part["start"], part["end"]) for part in parts)
            speech = tuple((start, end) for part in parts for start, end in part["speech"])
            yield str(row["speaker"]), Recording(path.parent / row["file"], spans, speech)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FloorcastError(f"cannot read the manifest {path}: {error!r}") from error


def _from_common_voice(folder: Path) -> Iterator[tuple[str, Recording]]:
    # A misread sentence is still its reader's voice, so the rejected clips count too.
    for name in ("validated.tsv", "invalidated.tsv", "other.tsv"):
        for table in sorted(folder.rglob(name)):
            with table.open(encoding="utf-8-sig", newline="") as lines:
                for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
                    clip = table.parent / "clips" / row["path"]
                    if clip.is_file():
                        yield row["client_id"], Recording(clip)


def _from_folders(folder: Path) -> Iterator[tuple[str, Recording]]:
    files = audio_files(folder)
    commands = [file for file in files if "_nohash_" in file.name]
    for file in commands:
        yield file.name.partition("_nohash_")[0][-8:], Recording(file)
    if not commands:
        for file in files:
            yield (file.relative_to(folder).parts or (file.name,))[0], Recording(file)
