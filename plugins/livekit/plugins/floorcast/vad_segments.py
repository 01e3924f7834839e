"""Scored frames to LiveKit's VAD events."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from livekit import rtc
from livekit.agents.vad import VADEvent, VADEventType

from floorcast.errors import FloorcastError
from floorcast.floor.gate import GateOptions
from floorcast.floor.hysteresis import Hysteresis, Offset, Onset, SpeechOptions
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, HOP_SECONDS

from .speech_buffer import SpeechBuffer

UPDATE_INTERVAL = 0.05
_MAX_BUFFERED_SPEECH = 3600.0

VADEndReason = Literal["silence", "flushed", "stalled", "closed"]


@dataclass(frozen=True, kw_only=True)
class VADOptions(SpeechOptions):
    max_buffered_speech: float = 60.0
    matching: GateOptions = field(default_factory=GateOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.max_buffered_speech <= _MAX_BUFFERED_SPEECH:
            raise FloorcastError(
                f"max_buffered_speech must be above 0 and at most {_MAX_BUFFERED_SPEECH:g} seconds"
            )


@dataclass
class VADEndEvent(VADEvent):
    """The class of every END_OF_SPEECH event."""

    reason: VADEndReason = field(default="silence", kw_only=True)


class Segmenter:
    """Goes by `speech` and reports `target`. Times are seconds of the stream's audio."""

    def __init__(self, options: VADOptions) -> None:
        self._options = options
        self._speech = Hysteresis(options)
        self._buffer = SpeechBuffer()
        self._hops = 0
        self._start = 0.0
        self._last_end = 0.0
        self._last_silence = 0.0
        self._boundary = 0.0
        self._unreported: list[rtc.AudioFrame] = []
        self._reported = 0.0
        self._probability = 0.0

    @property
    def speaking(self) -> bool:
        return self._speech.speaking

    def set_options(self, options: VADOptions) -> None:
        self._options = self._speech.options = options

    def push(
        self, frame: rtc.AudioFrame, scores: VoiceScores, delay: float, latency: float
    ) -> list[VADEvent]:
        """`delay` is how long ago the frame arrived, and `latency` the model's part of that."""
        hysteresis, events = self._speech, []
        self._keep(frame)
        for speech, p in zip(scores.speech.tolist(), scores.target.tolist(), strict=True):
            start, end = self._hops * HOP_SECONDS, (self._hops + 1) * HOP_SECONDS
            self._hops += 1
            self._probability = p
            edge = hysteresis.update(speech, start, end)
            if hysteresis.last_speech < end:
                self._last_silence = end
            if isinstance(edge, Onset):
                events.append(self._started(edge, delay))
            elif edge:
                events.append(self._ended(edge, "silence", delay))
        self._unreported.append(frame)
        if self._buffer.end - self._reported > 0.9 * UPDATE_INTERVAL:
            events.append(self._progress(latency))
        return events

    def close(self, reason: VADEndReason, idle: float = 0.0) -> list[VADEvent]:
        """A hard boundary. `idle` is how long ago the audio stopped."""
        edge = self._speech.close()
        events = [self._ended(edge, reason, 0.0, idle)] if edge else []
        self._boundary = self._last_end = self._now
        return events

    @property
    def _now(self) -> float:
        return self._hops * HOP_SECONDS

    def _keep(self, frame: rtc.AudioFrame) -> None:
        if self.speaking:
            self._buffer.append(frame, self._start + self._options.max_buffered_speech)
            return
        onset = self._now if self._speech.start is None else self._speech.start
        self._buffer.forget_before(onset - self._options.prefix_padding_duration)
        self._buffer.append(frame, math.inf)

    def _started(self, onset: Onset, delay: float) -> VADEvent:
        self._start = onset.start
        return VADEvent(
            VADEventType.START_OF_SPEECH,
            speech_duration=self._now - self._start,
            silence_duration=0.0,
            frames=self._utterance(),
            **self._common(delay),
        )

    def _ended(
        self, offset: Offset, reason: VADEndReason, delay: float, idle: float = 0.0
    ) -> VADEvent:
        self._last_end = offset.end
        return VADEndEvent(
            VADEventType.END_OF_SPEECH,
            speech_duration=offset.end - self._start,
            silence_duration=self._now - offset.end + idle,
            frames=self._utterance(),
            reason=reason,
            **self._common(delay),
        )

    def _progress(self, delay: float) -> VADEvent:
        frames, self._unreported, self._reported = self._unreported, [], self._buffer.end
        speaking = self.speaking
        last_speech = self._speech.last_speech if speaking else self._last_end
        return VADEvent(
            VADEventType.INFERENCE_DONE,
            # Up to the last speech, so that the silence after one word cannot make it a barge-in.
            speech_duration=last_speech - self._start if speaking else 0.0,
            silence_duration=0.0 if speaking else self._now - last_speech,
            frames=frames,
            raw_accumulated_speech=self._now - self._last_silence if speaking else 0.0,
            raw_accumulated_silence=self._now - last_speech,
            **self._common(delay),
        )

    def _utterance(self) -> list[rtc.AudioFrame]:
        start = max(self._start - self._options.prefix_padding_duration, self._boundary)
        end = min(self._now, self._start + self._options.max_buffered_speech)
        return self._buffer.read(start, end)

    def _common(self, delay: float) -> dict[str, Any]:
        return {
            "samples_index": self._hops * HOP_SAMPLES,
            "timestamp": self._now,
            "probability": self._probability,
            "inference_duration": delay,
            "speaking": self.speaking,
        }
