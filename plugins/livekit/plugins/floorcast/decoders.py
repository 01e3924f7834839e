"""Makes WebRTC's video decoders give way to voices when the CPU runs short."""

import contextlib
import os
import sys
from pathlib import Path

_NICENESS = 5


def demote_video_decoders() -> None:
    """With the right to, as root has, they run at real-time priority and starve all of Python."""
    if sys.platform != "linux":
        return
    niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
    for thread in Path("/proc/self/task").iterdir():
        # A thread may end meanwhile, and a sandbox may refuse.
        with contextlib.suppress(OSError):
            if (thread / "comm").read_bytes().startswith(b"VideoDecoder"):
                os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))
                os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)
