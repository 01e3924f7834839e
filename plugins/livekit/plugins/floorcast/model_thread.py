"""A thread for model calls, which neither keeps the process alive nor crashes its exit."""

import atexit
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

_EXIT_WAIT = 5.0

InModel = AbstractContextManager[object]


class ModelThread(threading.Thread):
    """`run` is given a lock, which it must hold around each call of a model."""

    def __init__(self, name: str, run: Callable[[InModel], None]) -> None:
        self.in_model = threading.Lock()
        super().__init__(target=run, args=(self.in_model,), name=name, daemon=True)


@atexit.register
def _keep_out_of_models() -> None:
    """At exit Python ends daemon threads wherever they are, which inside C++ aborts the process."""
    for thread in threading.enumerate():
        if isinstance(thread, ModelThread):
            thread.in_model.acquire(timeout=_EXIT_WAIT)
