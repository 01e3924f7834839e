"""The timeline of who spoke."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from floorcast.engine import Tick
from floorcast.errors import FloorcastError
from floorcast.floor.events import FaceEnded, SpeechEnded

_FORMATS = (".png", ".svg", ".pdf")
_VOICE = -1


class Plot:
    """A row for each participant and, under it, a thinner one for each face that spoke."""

    def __init__(self, path: Path, participants: Sequence[str]) -> None:
        if path.suffix.lower() not in _FORMATS:
            raise FloorcastError(f"cannot draw {path.name}: use one of {', '.join(_FORMATS)}")
        self._path = path
        self._spans: dict[str, dict[int, list[tuple[float, float]]]] = {
            participant: {_VOICE: []} for participant in participants
        }
        self._end = 1.0

    def write(self, tick: Tick) -> None:
        self._end = max(self._end, tick.time)
        for event in tick.events:
            if isinstance(event, SpeechEnded | FaceEnded) and event.reason != "rejected":
                face = event.face if isinstance(event, FaceEnded) else _VOICE
                row = self._spans[event.participant].setdefault(face, [])
                row.append((event.start, event.end - event.start))

    def finish(self) -> None:
        rows = sum(len(faces) for faces in self._spans.values())
        figure = Figure(figsize=(12, min(1.0 + 0.4 * rows, 100)), layout="constrained")
        axes = figure.subplots()
        labels: list[str] = []
        for colour, (participant, faces) in enumerate(self._spans.items()):
            for face, spans in sorted(faces.items()):
                height, alpha = (0.7, 1.0) if face == _VOICE else (0.45, 0.6)
                band = (len(labels) - height / 2, height)
                axes.broken_barh(spans, band, facecolor=f"C{colour}", alpha=alpha)
                labels.append(participant if face == _VOICE else f"face {face}")
        axes.set_yticks(range(rows), labels, parse_math=False)
        axes.set(xlim=(0, self._end), ylim=(rows - 0.4, -0.6), xlabel="seconds", axisbelow=True)
        axes.grid(axis="x", alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(self._path, dpi=120)
