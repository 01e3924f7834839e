"""Measures one room: how late it runs, what it drops and what it costs."""

import asyncio
import os
import time
import uuid
from collections import Counter

from floorcast.floor.events import Event

from .live import LiveEngine
from .metrics import RoomReport

_REPORT_SECONDS = 1.0
_PROBE_SECONDS = 0.1


class Meter:
    def __init__(self, engine: LiveEngine) -> None:
        self._engine = engine
        self._key = uuid.uuid4().hex
        self._events: Counter[str] = Counter()
        self._delay = 0.0
        self._totals = {"wall": time.monotonic(), "cpu": time.process_time()}

    def count(self, event: Event) -> None:
        self._events[event.type] += 1

    async def watch(self) -> None:
        """Takes a second. Media is stamped on the loop, so the loop's own lag is added."""
        end = time.monotonic() + _REPORT_SECONDS
        while time.monotonic() < end:
            due = time.monotonic() + _PROBE_SECONDS
            await asyncio.sleep(_PROBE_SECONDS)
            lag = time.monotonic() - due
            self._delay = max(self._delay, lag + self._engine.stats.voice_delay)
            # Or a room that has fallen silent would stay as late as its last audio.
            self._engine.stats.voice_delay = 0.0

    def report(self, events_dropped: int, cameras_paused: int) -> RoomReport:
        """What has happened since the last report."""
        stats, participants = self._engine.stats, self._engine.floor.participants()
        drops = {
            "audio_seconds": stats.audio_dropped,
            "pictures": stats.pictures_dropped,
            "events": events_dropped,
        }
        wall = self._growth("wall", time.monotonic())
        report = RoomReport(
            room=self._key,
            participants=len(participants),
            faces=sum(len(participant.faces) for participant in participants),
            cameras_paused=cameras_paused,
            delay=self._delay,
            video_load=stats.video_load,
            process=os.getpid(),
            process_cpu=self._growth("cpu", time.process_time()) / max(wall, _PROBE_SECONDS),
            events=self._events,
            drops={what: self._growth(what, total) for what, total in drops.items()},
            model_errors=round(self._growth("errors", stats.model_errors)),
        )
        self._events, self._delay = Counter(), 0.0
        return report

    def _growth(self, name: str, total: float) -> float:
        before, self._totals[name] = self._totals.get(name, 0.0), total
        return total - before
