"""One participant's voice and faces, fused into their speech and face events."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from floorcast.floor.crosstalk import Microphone
from floorcast.floor.events import (
    EndReason,
    EnrolmentSource,
    Event,
    Evidence,
    FaceEnded,
    FaceStarted,
    FaceState,
    ParticipantState,
    SpeechEnded,
    SpeechStarted,
)
from floorcast.floor.hysteresis import Hysteresis, Offset, Onset, SpeechOptions
from floorcast.scores import FaceScore, FrameScores, VoiceScores
from floorcast.units import FRAME_SECONDS, HOP_SAMPLES, HOP_SECONDS, TIME_TOLERANCE, Box, Samples

# Scores that stop for this long end what was being said.
_STALL = 0.7
# A camera that has given nothing for this long is off.
CAMERA_OFF = 2.0
# A face speaks only within this time of sound on its microphone; it covers the A/V offset.
_LIP_SLACK = 0.2
# A segment this short, whose speech goes on as somebody else's, was theirs all along.
_FALSE_START = 1.0


@dataclass(slots=True)
class _Face:
    score: FaceScore
    hysteresis: Hysteresis

    @property
    def box(self) -> Box:
        x, y, width, height = self.score.box
        return round(x, 4), round(y, 4), round(width, 4), round(height, 4)


class Seat:
    def __init__(self, name: str, options: SpeechOptions, emit: Callable[[Event], None]) -> None:
        self.name = name
        self.muted = False
        self.enrolled: EnrolmentSource | None = None
        self.microphone = Microphone()
        self._options = options
        self._emit = emit
        self._voice = Hysteresis(options)
        self._faces: dict[int, _Face] = {}
        self._hops: deque[tuple[float, float, float, Samples]] = deque()
        self._frames: deque[FrameScores] = deque()
        self._p = 0.0
        self._aspect: float | None = None
        self._now = 0.0
        # When scores last came in, on the caller's clock.
        self._hop_arrival = self._frame_arrival = -math.inf
        # Media times.
        self._last_hop = self._last_frame = self._last_heard = self._last_quiet = -math.inf
        self._last_end = 0.0

    def add_voice(self, start: float, samples: Samples, scores: VoiceScores) -> None:
        times = [start + hop * HOP_SECONDS for hop in range(len(scores))]
        columns = scores.speech.tolist(), scores.target.tolist(), samples.reshape(-1, HOP_SAMPLES)
        self._hops.extend(zip(times, *columns, strict=True))

    def add_frame(self, frame: FrameScores) -> None:
        self._frames.append(frame)

    def advance(self, now: float) -> None:
        """Decides on the scores that end by `now`."""
        self._now = now
        while self._hops and self._hops[0][0] + HOP_SECONDS <= now + TIME_TOLERANCE:
            self._hear(*self._hops.popleft())
            self._hop_arrival = now
        while self._frames and self._frames[0].time + FRAME_SECONDS <= now + TIME_TOLERANCE:
            self._see(self._frames.popleft())
            self._frame_arrival = now
        if now - self._hop_arrival > _STALL:
            self._end_voice("stalled")
        if now - self._frame_arrival > _STALL:
            self._end_faces("stalled")
        if now - self._frame_arrival > CAMERA_OFF:
            self._faces, self._aspect = {}, None

    def end(self, now: float, reason: EndReason) -> None:
        """Ends whatever is being said, once every score so far has counted."""
        last = self._hops[-1][0] + HOP_SECONDS if self._hops else now
        self.advance(max(now, last))
        self._end_faces(reason)
        self._end_voice(reason)

    def state(self) -> ParticipantState:
        faces = [
            FaceState(
                face=number,
                box=face.box,
                p=round(face.score.p, 3),
                since=_rounded(face.hysteresis.since),
            )
            for number, face in self._faces.items()
        ]
        since = self._voice.since
        return ParticipantState(
            participant=self.name,
            p=round(self._p, 3),
            since=None if since is None else self._start(since),
            muted=self.muted,
            enrolled=self.enrolled,
            aspect=_rounded(self._aspect),
            faces=tuple(faces),
        )

    def _hear(self, start: float, speech: float, target: float, hop: Samples) -> None:
        if self.muted:
            return
        options, end = self._options, start + HOP_SECONDS
        if start - self._last_hop > _STALL:
            self._end_voice("stalled")
        self._last_hop = end
        seen = self._best_face() if start - self._last_frame < _STALL else 0.0
        # Several people may share a microphone, so only a given enrolment narrows it.
        voice = target if self.enrolled == "given" else speech
        p = max(voice, min(speech, seen))
        self.microphone.hear(
            hop,
            voiced=p >= options.stop_threshold,
            support=max(seen, target if self.enrolled else 0.0),
        )
        self._p = 0.0 if self.microphone.overhearing else p
        if speech < options.stop_threshold:
            self._last_quiet = end
        elif not self.microphone.overhearing:
            self._last_heard = end

        edge = self._voice.update(self._p, start, end)
        if isinstance(edge, Onset):
            sources: dict[Evidence, float] = {"voice": voice, "face": seen}
            evidence = tuple(name for name, p in sources.items() if p >= options.stop_threshold)
            self._emit(self._started(edge, self._start(edge.start), evidence))
        elif edge:
            false_start = edge.end - edge.start < _FALSE_START and self._last_quiet <= edge.end
            self._voice_ended(edge, "rejected" if false_start else "silence")

    def _see(self, frame: FrameScores) -> None:
        self._aspect, self._last_frame = frame.aspect, frame.time
        for number in sorted(self._faces.keys() - {score.face for score in frame.faces}):
            face = self._faces.pop(number)
            self._face_ended(face, face.hysteresis.close(), "left")
        audible = not self.muted and frame.time <= self._last_heard + _LIP_SLACK
        for score in frame.faces:
            if score.face not in self._faces:
                self._faces[score.face] = _Face(score, Hysteresis(self._options))
            face = self._faces[score.face]
            face.score = score
            p = score.p if audible else 0.0
            edge = face.hysteresis.update(p, frame.time, frame.time + FRAME_SECONDS)
            if isinstance(edge, Onset):
                started = self._started(edge, round(edge.start, 3), ("voice", "face"))
                fields = started.model_dump(exclude={"type"})
                self._emit(FaceStarted(**fields, face=score.face, box=face.box))
            else:
                self._face_ended(face, edge, "silence")

    def _best_face(self) -> float:
        return max([face.score.p for face in self._faces.values()], default=0.0)

    def _start(self, start: float) -> float:
        # A live clock steps back when late audio catches up; segments must not overlap.
        return max(round(start, 3), self._last_end)

    def _started(self, edge: Onset, start: float, evidence: tuple[Evidence, ...]) -> SpeechStarted:
        return SpeechStarted(
            time=round(self._now, 3),
            participant=self.name,
            start=start,
            padded_start=round(max(0.0, start - self._options.prefix_padding_duration), 3),
            confidence=round(edge.confidence, 3),
            evidence=evidence,
        )

    def _ended(self, edge: Offset, start: float, reason: EndReason) -> SpeechEnded:
        return SpeechEnded(
            time=round(self._now, 3),
            participant=self.name,
            start=start,
            end=max(start, round(edge.end, 3)),
            reason=reason,
        )

    def _end_voice(self, reason: EndReason) -> None:
        self._p = 0.0
        self.microphone.reset()
        if edge := self._voice.close():
            self._voice_ended(edge, reason)

    def _voice_ended(self, edge: Offset, reason: EndReason) -> None:
        ended = self._ended(edge, self._start(edge.start), reason)
        self._last_end = ended.end
        self._emit(ended)

    def _end_faces(self, reason: EndReason) -> None:
        for face in self._faces.values():
            self._face_ended(face, face.hysteresis.close(), reason)

    def _face_ended(self, face: _Face, edge: Offset | None, reason: EndReason) -> None:
        if edge:
            fields = self._ended(edge, round(edge.start, 3), reason).model_dump(exclude={"type"})
            self._emit(FaceEnded(**fields, face=face.score.face, box=face.box))


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
