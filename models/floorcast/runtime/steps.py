"""Steps many streams through one network, with their state left on the device.

A network's state is a set of tables shaped (rows, lanes, slots, depth), and each stream owns a row.
A step reads its rows and writes one (lanes, depth) entry to slot `age % slots` of each. So a table
with many slots is a ring, and a table with one slot is plainly replaced.
"""

import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from floorcast.units import Floats

Indices = NDArray[np.int64]
Inputs = Mapping[str, NDArray[Any]]


class Backend(Protocol):
    """What ONNX Runtime and torch each provide."""

    def grow(self, rows: int) -> None:
        """Extends every table to `rows` with zeros."""

    def clear(self, row: int) -> None:
        """Zeroes one row of every table."""

    def step(self, rows: Indices, ages: Indices, inputs: Inputs) -> Floats:
        """Runs the network on `inputs`, whose first axis follows `rows`, and updates the tables."""


@dataclass(eq=False)
class Row:
    """One stream's place in the tables. Dropping the last reference gives it back."""

    index: int
    age: int = 0


class Stepper:
    """Hands out a backend's rows. Threads may share it."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._free: list[int] = []
        self._used = 0
        self._capacity = 0

    def new_row(self) -> Row:
        with self._lock:
            if self._free:
                row = Row(self._free.pop())
                self._backend.clear(row.index)
            else:
                if self._used == self._capacity:
                    capacity = max(4, 2 * self._capacity)
                    self._backend.grow(capacity)
                    self._capacity = capacity
                row = Row(self._used)
                self._used += 1
        weakref.finalize(row, self._free.append, row.index)
        return row

    def step(self, rows: Sequence[Row], inputs: Inputs) -> Floats:
        indices = np.array([row.index for row in rows], np.int64)
        ages = np.array([row.age for row in rows], np.int64)
        with self._lock:
            output = self._backend.step(indices, ages, inputs)
        for row in rows:
            row.age += 1
        return output
