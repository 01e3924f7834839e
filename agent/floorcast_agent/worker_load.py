"""How full a worker is, from what its rooms report."""

import contextlib
import socket
import statistics
from collections.abc import Sequence

from livekit.plugins.floorcast import metrics
from livekit.plugins.floorcast.metrics import RoomReport

# A room is dispatched empty and fills up later, so for a while it is counted at a guess.
_NEW_ROOM_SECONDS = 15.0
_NEW_ROOM_CORES = 0.1
_DELAY_BUDGET = 0.3
_MAX_REPORT_BYTES = 4096


def worker_load(
    rooms: Sequence[RoomReport], ages: Sequence[float], cores: float, shared_models: bool
) -> float:
    """The scarcest of CPU, time and the shared video thread, from 0 to 1.

    CPU alone would miss a busy GPU, a busy neighbour, and threads that wait for each other.
    """
    in_use = sum({room.process: room.process_cpu for room in rooms}.values())
    promised = _NEW_ROOM_CORES * sum(age < _NEW_ROOM_SECONDS for age in ages)
    loads = [(in_use + promised) / cores]
    if rooms:
        loads.append(statistics.median_low(room.delay for room in rooms) / _DELAY_BUDGET)
    if rooms and shared_models:
        loads.append(max(room.video_load for room in rooms))
    return min(1.0, max(loads))


class ReportChannel:
    """Carries reports from jobs to their worker. A job that dies or a full buffer blocks nobody.

    Prometheus's own multiprocess mode would leave files behind for every room ever served.
    """

    def __init__(self) -> None:
        self._inbox, self._outbox = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        for end in (self._inbox, self._outbox):
            end.bind(("127.0.0.1", 0))
            end.setblocking(False)
        # Connected, each end hears only the other.
        self._inbox.connect(self._outbox.getsockname())
        self._outbox.connect(self._inbox.getsockname())

    def send(self, report: RoomReport) -> None:
        with contextlib.suppress(OSError):
            self._outbox.send(report.model_dump_json().encode())

    def collect(self) -> list[RoomReport]:
        """Records what has arrived in the metrics, and gives each open room's latest report."""
        with contextlib.suppress(BlockingIOError):
            while True:
                metrics.record(RoomReport.model_validate_json(self._inbox.recv(_MAX_REPORT_BYTES)))
        return metrics.open_rooms()
