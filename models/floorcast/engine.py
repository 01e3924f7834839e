"""Samples and pixels in, events out: the three stages run in step, deterministically."""

from dataclasses import dataclass, field

import numpy as np

from floorcast.asd.stage import Scene
from floorcast.errors import FloorcastError
from floorcast.floor.events import Event
from floorcast.floor.floor import Floor, FloorOptions
from floorcast.models import Models
from floorcast.picture import Picture
from floorcast.scores import FrameScores, VoiceScores
from floorcast.units import (
    FRAME_RATE,
    HOP_SAMPLES,
    HOP_SECONDS,
    SAMPLE_RATE,
    TIME_TOLERANCE,
    Samples,
)
from floorcast.voice.stage import Profile, VoiceStream

__all__ = ["Engine", "FloorOptions", "Tick"]


@dataclass(slots=True)
class Tick:
    """What one call to `Engine.advance` found."""

    time: float = 0.0
    events: list[Event] = field(default_factory=list)
    voices: dict[str, list[tuple[float, VoiceScores]]] = field(default_factory=dict)
    """By participant: runs of hops, each with its start time."""
    frames: dict[str, list[FrameScores]] = field(default_factory=dict)


@dataclass(slots=True)
class _Inputs:
    stream: VoiceStream
    scene: Scene
    unscored: list[Samples] = field(default_factory=list)
    next_hop: float = 0.0
    audio_end: float = 0.0

    def take_hops(self) -> Samples:
        samples = np.concatenate([np.empty(0, np.float32), *self.unscored])
        whole = len(samples) - len(samples) % HOP_SAMPLES
        self.unscored = [samples[whole:]]
        return samples[:whole]


class Engine:
    """Push the media up to some time, then `advance` to it. Batches all participants."""

    def __init__(self, models: Models, options: FloorOptions | None = None) -> None:
        self.floor = Floor(options or FloorOptions(), models.names)
        self._models = models
        self._inputs: dict[str, _Inputs] = {}
        self._tick = Tick()
        self._next_frame: int | None = None

    def join(self, participant: str) -> None:
        self.floor.join(participant)
        if participant not in self._inputs:
            voice, video = self._models.voice, self._models.video
            self._inputs[participant] = _Inputs(voice.new_stream(), video.new_scene())

    def leave(self, participant: str) -> None:
        self._score_voices()
        self.floor.leave(participant)
        self._inputs.pop(participant, None)

    def set_muted(self, participant: str, muted: bool) -> None:
        self._score_voices()
        self.floor.set_muted(participant, muted)

    def enroll(self, participant: str, profile: Profile | None) -> None:
        """Narrows a participant to one voice, or with None widens them again."""
        self._of(participant).stream.profile = profile
        self.floor.set_enrolled(participant, "given" if profile else None)

    def push_audio(self, participant: str, samples: Samples, time: float) -> None:
        """`time` is that of the first sample."""
        inputs = self._of(participant)
        self._first_undecided(time)
        if (gap := time - inputs.audio_end) > HOP_SECONDS:
            self._score_voices()
            inputs.next_hop += gap
            inputs.audio_end = time
        inputs.unscored.append(samples)
        inputs.audio_end += len(samples) / SAMPLE_RATE
        inputs.scene.push_audio(samples, time)

    def push_picture(self, participant: str, picture: Picture, time: float) -> None:
        self._of(participant).scene.push_picture(picture, time)
        self._first_undecided(time)

    def advance(self, now: float) -> Tick:
        self._score_voices()
        scenes = self._models.video.process({inputs.scene: now for inputs in self._inputs.values()})
        for participant, inputs in self._inputs.items():
            if frames := scenes.get(inputs.scene):
                self.floor.add_frames(participant, frames)
                self._tick.frames[participant] = frames
        # Deciding on a fixed grid makes events independent of how the input was chunked.
        last_frame = int((now + TIME_TOLERANCE) * FRAME_RATE)
        for frame in range(self._first_undecided(now), last_frame + 1):
            self.floor.advance(frame / FRAME_RATE)
            self._next_frame = frame + 1
        return self._take(now)

    def close(self) -> Tick:
        """Ends all speech."""
        self._score_voices()
        self.floor.close()
        self._inputs.clear()
        return self._take(self.floor.now)

    def _first_undecided(self, time: float) -> int:
        # The caller's clock may start anywhere, Unix time included.
        if self._next_frame is None:
            self._next_frame = int((time + TIME_TOLERANCE) * FRAME_RATE) + 1
        return self._next_frame

    def _score_voices(self) -> None:
        chunks = {
            inputs.stream: hops
            for inputs in self._inputs.values()
            if len(hops := inputs.take_hops())
        }
        scored = self._models.voice.process(chunks)
        for participant, inputs in self._inputs.items():
            if scores := scored.get(inputs.stream):
                self.floor.add_voice(participant, inputs.next_hop, chunks[inputs.stream], scores)
                self._tick.voices.setdefault(participant, []).append((inputs.next_hop, scores))
                inputs.next_hop += len(scores) * HOP_SECONDS

    def _take(self, now: float) -> Tick:
        tick, self._tick = self._tick, Tick()
        tick.time, tick.events = now, self.floor.take_events()
        return tick

    def _of(self, participant: str) -> _Inputs:
        if participant not in self._inputs:
            raise FloorcastError(f"{participant!r} has not joined")
        return self._inputs[participant]
