"""Two savings that reach into LiveKit's client. If it changes, they do nothing; tests tell."""

import contextlib
import os
import sys
from pathlib import Path

from livekit import rtc

_NICENESS = 5


def receive_own_frames_only(stream: rtc.AudioStream | rtc.VideoStream) -> None:
    """The client wakes every stream of the process for each frame, and lets them sort it out.

    That is quadratic, and half the cost of a large room. This moves the same test ahead of it.
    """
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        source = rtc._ffi_client.FfiClient.instance.queue
        with source._lock:
            source._subscribers[:] = [
                (queue, loop, stream._is_event if queue is stream._ffi_queue else accepts)
                for queue, loop, accepts in source._subscribers
            ]


def demote_video_decoders() -> None:
    """Makes them give way to voices. Under root they are real-time, and starve all of Python."""
    if sys.platform != "linux":
        return
    niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
    for thread in Path("/proc/self/task").iterdir():
        # A thread may end meanwhile, and a sandbox may refuse.
        with contextlib.suppress(OSError):
            if (thread / "comm").read_bytes().startswith(b"VideoDecoder"):
                os.sched_setscheduler(int(thread.name), os.SCHED_OTHER, os.sched_param(0))
                os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)
