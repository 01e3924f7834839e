"""The engine on the wall clock: models on their own threads, decisions on the event loop."""

import asyncio
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from floorcast.engine import Tick
from floorcast.floor.events import Event
from floorcast.floor.floor import Floor, FloorOptions
from floorcast.floor.seat import CAMERA_OFF
from floorcast.models import Models
from floorcast.picture import Picture
from floorcast.scores import FrameScores, VoiceScores
from floorcast.units import FRAME_SECONDS, SAMPLE_RATE, Samples
from floorcast.voice.stage import Profile

from .clock import AudioClock, now
from .video_thread import VideoFeed, video_thread
from .voice_thread import VoiceFeed, voice_thread

logger = logging.getLogger("floorcast")

# Late events are of no use to a call, so audio that would wait longer than this is dropped.
_MAX_BACKLOG = 2.0
_ERROR_LOG_INTERVAL = 10.0


@dataclass(slots=True)
class LiveStats:
    audio_dropped: float = 0.0
    """Seconds, over all participants."""
    pictures_dropped: int = 0
    model_errors: int = 0
    voice_delay: float = 0.0
    """Seconds from the latest audio's arrival to its decision."""
    video_load: float = 0.0
    """The share of the time that the video thread is busy."""


@dataclass(slots=True)
class _Inputs:
    voice: VoiceFeed
    clock: AudioClock = field(default_factory=AudioClock)
    video: VideoFeed | None = None
    last_picture: float = 0.0

    def close(self) -> None:
        self.voice.close()
        if self.video:
            self.video.close()


class LiveEngine:
    """Use from one event loop. Media from somebody who has not joined, or has left, is ignored."""

    def __init__(
        self,
        models: Models,
        options: FloorOptions | None = None,
        *,
        on_event: Callable[[Event], None],
        on_tick: Callable[[Tick], None] | None = None,
    ) -> None:
        """`on_tick` gets the scores and events of each 40 ms."""
        self.floor = Floor(options or FloorOptions(), models.names)
        self.stats = LiveStats()
        self.pictures: dict[str, Picture] = {}
        """The latest of each camera that is on."""
        self._models = models
        self._on_event = on_event
        self.on_tick = on_tick
        self._inputs: dict[str, _Inputs] = {}
        self._tick = Tick()
        self._timer: asyncio.TimerHandle | None = None
        self._last_error_log = -math.inf
        self.floor.now = now()

    def start(self) -> None:
        if self._timer is None:
            self._on_timer()

    async def aclose(self) -> None:
        """Ends all speech."""
        if self._timer:
            self._timer.cancel()
        for inputs in self._inputs.values():
            inputs.close()
        self._inputs.clear()
        self.pictures.clear()
        self.floor.close()
        self._flush()

    def join(self, participant: str) -> None:
        self.floor.join(participant)
        if participant not in self._inputs:
            feed = voice_thread(self._models.voice).open(
                partial(self._on_voice, participant), lambda _, error: self._on_error(error)
            )
            self._inputs[participant] = _Inputs(feed)

    def leave(self, participant: str) -> None:
        if inputs := self._inputs.pop(participant, None):
            inputs.close()
            self.pictures.pop(participant, None)
            self.floor.advance(now(), only=participant)
            self.floor.leave(participant)
            self._flush()

    def set_muted(self, participant: str, muted: bool) -> None:
        if participant in self._inputs:
            self.floor.advance(now(), only=participant)
            self.floor.set_muted(participant, muted)
            self._flush()

    def set_profile(self, participant: str, profile: Profile | None) -> None:
        """Narrows a participant to one voice, or with None widens them again."""
        self.floor.set_enrolled(participant, "given" if profile else None)
        self._inputs[participant].voice.profile = profile
        self._flush()

    def push_audio(self, participant: str, samples: Samples) -> None:
        if not (inputs := self._inputs.get(participant)):
            return
        time = inputs.clock.stamp(len(samples), now())
        if inputs.video:
            inputs.video.push_audio(samples, time)
        if inputs.voice.backlog > _MAX_BACKLOG:
            self.stats.audio_dropped += len(samples) / SAMPLE_RATE
        else:
            inputs.voice.push(samples)

    def push_picture(self, participant: str, picture: Picture) -> None:
        if not (inputs := self._inputs.get(participant)):
            return
        if inputs.video is None:
            inputs.video = video_thread(self._models.video).open(
                partial(self._on_frames, participant), self._on_error
            )
        inputs.video.speaking = self.floor.seat(participant).microphone.voiced
        self.pictures[participant], inputs.last_picture = picture, now()
        if not inputs.video.push_picture(picture, inputs.last_picture):
            self.stats.pictures_dropped += 1

    def publish_state(self) -> None:
        self.floor.announce_state()
        self._flush()

    def _on_voice(self, participant: str, samples: Samples, scores: VoiceScores) -> None:
        inputs, time = self._inputs[participant], now()
        end = inputs.clock.end - inputs.voice.backlog
        start = end - len(samples) / SAMPLE_RATE
        self.stats.voice_delay = time - end
        self.floor.add_voice(participant, start, samples, scores)
        self._tick.voices.setdefault(participant, []).append((start, scores))
        self.floor.advance(time, only=participant)
        self._flush()

    def _on_frames(self, participant: str, frames: list[FrameScores]) -> None:
        self.floor.add_frames(participant, frames)
        self._tick.frames.setdefault(participant, []).extend(frames)

    def _on_error(self, error: Exception) -> None:
        self.stats.model_errors += 1
        if now() - self._last_error_log >= _ERROR_LOG_INTERVAL:
            self._last_error_log = now()
            logger.error("a model failed and was restarted", exc_info=error)

    def _on_timer(self) -> None:
        time = now()
        # Set first, so that a callback that raises does not stop the engine.
        delay = FRAME_SECONDS - time % FRAME_SECONDS + 0.001
        self._timer = asyncio.get_running_loop().call_later(delay, self._on_timer)
        self.stats.video_load = video_thread(self._models.video).load
        for participant in list(self.pictures):
            if time - self._inputs[participant].last_picture > CAMERA_OFF:
                del self.pictures[participant]
        self.floor.advance(time)
        self._flush()
        tick, self._tick = self._tick, Tick()
        tick.time = time
        if self.on_tick:
            self.on_tick(tick)

    def _flush(self) -> None:
        for event in self.floor.take_events():
            self._tick.events.append(event)
            self._on_event(event)
