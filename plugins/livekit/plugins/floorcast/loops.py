"""Hands results from a model's thread to the event loops that wait for them."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable

Delivery = tuple[asyncio.AbstractEventLoop, Callable[[], None]]


def deliver(deliveries: Iterable[Delivery]) -> None:
    """Wakes each loop once, however many of its streams were in the batch."""
    by_loop = defaultdict(list)
    for loop, callback in deliveries:
        by_loop[loop].append(callback)
    for loop, callbacks in by_loop.items():
        # A closed loop has nobody left to tell.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(_run_all, loop, callbacks)


def _run_all(loop: asyncio.AbstractEventLoop, callbacks: list[Callable[[], None]]) -> None:
    for callback in callbacks:
        try:
            callback()
        except Exception as error:
            loop.call_exception_handler({"message": "Floorcast callback", "exception": error})
