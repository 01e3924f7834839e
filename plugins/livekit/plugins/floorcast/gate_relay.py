"""Joins several people's gated microphones into the one stream that a session hears."""

import math
from collections import deque
from collections.abc import Callable

from livekit import rtc

from floorcast.floor.crosstalk import Microphone, credit
from floorcast.floor.hysteresis import Hysteresis, SpeechOptions
from floorcast.units import HOP_SAMPLES, HOP_SECONDS

from .gate_lane import GateNote, GateStats

# Short enough for "no".
_SPEECH = SpeechOptions(min_speech_duration=0.1)
_PREFIX = 0.3
_MAX_BACKLOG = 30.0
# Speech that outlasts the holder's by less than this is a murmur of assent, or their own voice.
_OUTLAST = 0.25
# The holder's last words are credited to whoever has the floor when their transcript comes.
_TRANSCRIPT_WAIT = 1.0
# Silence this long has done its work for endpointing.
_SPARE_SILENCE = 1.5


class _Seat:
    def __init__(self, participant: str) -> None:
        self.participant = participant
        self.speech = Hysteresis(_SPEECH)
        self.microphone = Microphone()
        self.backlog: deque[rtc.AudioFrame] = deque()
        self.backlog_seconds = 0.0
        self.voiced_at = -math.inf
        self.in_line = False
        self._time = 0.0

    def hear(self, note: GateNote) -> None:
        hops = note.samples.reshape(-1, HOP_SAMPLES)
        for p, hop in zip(note.scores.target.tolist(), hops, strict=True):
            start, self._time = self._time, self._time + HOP_SECONDS
            self.speech.update(p, start, self._time)
            voiced = self.speech.last_speech == self._time
            self.microphone.hear(hop, voiced=voiced, support=0.0)
            if voiced and self.speech.speaking:
                self.voiced_at = note.arrived

    def keep(self, frame: rtc.AudioFrame) -> None:
        self.backlog.append(frame)
        self.backlog_seconds += frame.duration

    def trim(self, seconds: float) -> float:
        """Keeps the newest `seconds`, and says how much went."""
        before = self.backlog_seconds
        while self.backlog and self.backlog_seconds - self.backlog[0].duration >= seconds:
            self.backlog_seconds -= self.backlog.popleft().duration
        return before - self.backlog_seconds


class Relay:
    """One participant at a time holds the floor, and their audio flows with no delay.

    Somebody who speaks on after the holder has finished gets the floor, from their first word.
    Silence is then skipped until the stream is level with the clock again.
    """

    def __init__(
        self,
        stats: GateStats,
        on_frame: Callable[[rtc.AudioFrame], None],
        on_speaker: Callable[[str], None],
    ) -> None:
        self._stats = stats
        self._on_frame = on_frame
        self._on_speaker = on_speaker
        self._seats: dict[str, _Seat] = {}
        self._holder: _Seat | None = None
        self._line: deque[_Seat] = deque()
        self._ahead = 0.0
        self._transcribed_at = -math.inf

    def push(self, participant: str, frame: rtc.AudioFrame, note: GateNote) -> None:
        arrived = note.arrived
        if (seat := self._seats.get(participant)) is None:
            seat = self._seats[participant] = _Seat(participant)
        holder = self._holder = self._holder or seat
        was_speaking = seat.speech.speaking
        seat.hear(note)
        seat.keep(frame)
        if seat is holder:
            credit(other.microphone for other in self._seats.values())
            self._forward(seat, arrived)
        else:
            self._wait(seat, holder, was_speaking)
        if self._line and self._finished(holder, arrived):
            self._holder = self._line[0]
            self._forward(self._holder, arrived)
        elif self._seats.get(holder.participant) is not holder and self._finished(holder, arrived):
            self._holder = seat

    def transcribed(self, time: float) -> None:
        """The STT has given a final transcript."""
        self._transcribed_at = time

    def remove(self, participant: str, silence: rtc.AudioFrame) -> None:
        """Their microphone has gone. Words of theirs that are in line are still passed on."""
        if (seat := self._seats.pop(participant, None)) is None:
            return
        seat.speech.close()
        seat.microphone.reset()
        seat.keep(silence)
        if seat is self._holder:
            self._send(seat)

    def _forward(self, seat: _Seat, now: float) -> None:
        if seat.in_line:
            seat.in_line = False
            self._line.remove(seat)
            self._ahead += seat.backlog_seconds
            self._on_speaker(seat.participant)
        elif seat.speech.speaking and not seat.microphone.overhearing:
            self._on_speaker(seat.participant)
        elif (
            self._ahead > 0 and seat.speech.start is None and now - seat.voiced_at > _SPARE_SILENCE
        ):
            self._ahead -= seat.trim(_PREFIX)
            return
        self._send(seat)

    def _send(self, seat: _Seat) -> None:
        seat.backlog_seconds = 0.0
        while seat.backlog:
            self._on_frame(seat.backlog.popleft())

    def _wait(self, seat: _Seat, holder: _Seat, was_speaking: bool) -> None:
        own_voice = seat.speech.speaking and not seat.microphone.overhearing
        if own_voice and not seat.in_line:
            if holder.microphone.overhearing:
                # The session has had these words through the wrong microphone.
                seat.trim(_PREFIX)
            if holder.microphone.overhearing or seat.voiced_at > holder.voiced_at + _OUTLAST:
                seat.in_line = True
                self._line.append(seat)
        if seat.microphone.overhearing and not seat.in_line:
            seat.trim(_PREFIX)
            return
        wanted = seat.in_line or seat.speech.start is not None
        dropped = seat.trim(_MAX_BACKLOG if wanted else _PREFIX)
        if wanted or was_speaking:
            self._stats.overlap_dropped += dropped

    def _finished(self, holder: _Seat, now: float) -> bool:
        if holder.microphone.overhearing or now - holder.voiced_at >= _TRANSCRIPT_WAIT:
            return True
        return not holder.speech.speaking and self._transcribed_at > holder.voiced_at
