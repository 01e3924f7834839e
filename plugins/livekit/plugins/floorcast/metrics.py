"""Prometheus metrics, in the default registry, which a LiveKit worker serves."""

import threading
import time

from prometheus_client import Counter, Gauge, Histogram
from pydantic import BaseModel

# A room that has not reported for this long died with its process.
_STALE_SECONDS = 10.0


class RoomReport(BaseModel):
    """One room's last second. It holds no names, so neither do the metrics."""

    room: str
    """A random key."""
    closed: bool = False
    participants: int = 0
    faces: int = 0
    cameras_paused: int = 0
    delay: float = 0.0
    """The longest that audio waited, on the event loop and for the model."""
    video_load: float = 0.0
    process: int = 0
    process_cpu: float = 0.0
    """Cores in use by the whole process, which rooms on threads share."""
    events: dict[str, int] = {}
    drops: dict[str, float] = {}
    model_errors: int = 0


def _gauge(name: str, text: str) -> Gauge:
    return Gauge(f"floorcast_{name}", text, multiprocess_mode="livesum")


GATE_DECISIONS = Counter("floorcast_gate_decisions", "Turns judged by TurnGate.", ["decision"])
_EVENTS = Counter("floorcast_events", "Events decided.", ["type"])
_DROPS = Counter("floorcast_dropped", "Audio seconds, pictures and events dropped.", ["what"])
_MODEL_ERRORS = Counter("floorcast_model_errors", "Times that a model failed or stalled.")
_DELAY = Histogram(
    "floorcast_delay_seconds",
    "The longest wait of audio for its decision, in each second of each room.",
    buckets=(0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2),
)
_ROOMS = _gauge("rooms", "Rooms being served.")
_PARTICIPANTS = _gauge("participants", "Participants with a microphone or a camera.")
_FACES = _gauge("faces", "Faces being tracked.")
_PAUSED = _gauge("cameras_paused", "Cameras not being received, because of load.")
_VIDEO_LOAD = Gauge(
    "floorcast_video_load", "Busy share of the busiest video thread.", multiprocess_mode="livemax"
)

_lock = threading.Lock()
_latest: dict[str, tuple[float, RoomReport]] = {}


def record(report: RoomReport) -> None:
    for kind, count in report.events.items():
        _EVENTS.labels(kind).inc(count)
    for what, amount in report.drops.items():
        _DROPS.labels(what).inc(amount)
    _MODEL_ERRORS.inc(report.model_errors)
    _DELAY.observe(report.delay)
    with _lock:
        _latest[report.room] = (time.monotonic(), report)
    open_rooms()


def open_rooms() -> list[RoomReport]:
    """The latest report of each room that is still served. It also brings the gauges up to date."""
    with _lock:
        for room, (when, report) in list(_latest.items()):
            if report.closed or time.monotonic() - when > _STALE_SECONDS:
                del _latest[room]
        rooms = [report for _, report in _latest.values()]
    _ROOMS.set(len(rooms))
    _PARTICIPANTS.set(sum(room.participants for room in rooms))
    _FACES.set(sum(room.faces for room in rooms))
    _PAUSED.set(sum(room.cameras_paused for room in rooms))
    _VIDEO_LOAD.set(max((room.video_load for room in rooms), default=0.0))
    return rooms
