"""Ends a command cleanly on Ctrl-C or SIGTERM."""

import asyncio
import contextlib
import signal
from collections.abc import Callable, Coroutine


def run_until_signal(
    main: Coroutine[object, object, None], on_terminate: Callable[[], object] | None = None
) -> None:
    """Ctrl-C cancels `main`. So does SIGTERM, unless `on_terminate` takes it, on the loop."""

    async def run() -> None:
        task = asyncio.create_task(main)
        loop = asyncio.get_running_loop()
        stop = on_terminate or task.cancel
        signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(stop))
        await task

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(run())
