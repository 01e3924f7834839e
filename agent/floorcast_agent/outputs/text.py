"""Events, scores and RTTM."""

import json
from collections.abc import Sequence
from typing import TextIO

from floorcast.engine import Tick
from floorcast.errors import FloorcastError
from floorcast.floor.events import SpeechEnded
from floorcast.units import HOP_SECONDS


class _Lines:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def finish(self) -> None:
        self._file.flush()


class EventLines(_Lines):
    def write(self, tick: Tick) -> None:
        self._file.writelines(event.model_dump_json() + "\n" for event in tick.events)


class ScoreLines(_Lines):
    def write(self, tick: Tick) -> None:
        for participant, runs in tick.voices.items():
            name = json.dumps(participant)
            for start, scores in runs:
                self._file.writelines(
                    f'{{"participant": {name}, "t": {round(start + hop * HOP_SECONDS, 3)}, '
                    f'"voice": {p:.6f}}}\n'
                    for hop, p in enumerate(scores.target.tolist(), start=1)
                )
        for participant, frames in tick.frames.items():
            for frame in frames:
                for face in frame.faces:
                    line = {
                        "participant": participant,
                        "t": round(frame.time, 3),
                        "face": face.face,
                        "box": [round(edge, 4) for edge in face.box],
                        "p": round(face.p, 6),
                    }
                    self._file.write(json.dumps(line) + "\n")


class Rttm(_Lines):
    """The recording is named after the first participant."""

    def __init__(self, file: TextIO, participants: Sequence[str]) -> None:
        super().__init__(file)
        self._labels = {participant: _field(participant) for participant in participants}
        if len(set(self._labels.values())) < len(participants):
            raise FloorcastError("RTTM has no spaces in names, and two files differ only by those")
        self._recording = self._labels[participants[0]]
        self._segments: list[SpeechEnded] = []

    def write(self, tick: Tick) -> None:
        self._segments += [
            event
            for event in tick.events
            if isinstance(event, SpeechEnded) and event.reason != "rejected"
        ]

    def finish(self) -> None:
        self._file.writelines(
            f"SPEAKER {self._recording} 1 {segment.start:.3f} {segment.end - segment.start:.3f} "
            f"<NA> <NA> {self._labels[segment.participant]} <NA> <NA>\n"
            for segment in sorted(self._segments, key=lambda segment: segment.start)
        )
        super().finish()


def _field(name: str) -> str:
    return "".join(char if char.isprintable() and not char.isspace() else "_" for char in name)
