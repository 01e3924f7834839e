"""Training loops that survive being stopped."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import torch


class Stateful(Protocol):
    """A torch module, optimiser or scheduler."""

    def state_dict(self) -> Mapping[str, Any]: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


def resumable_steps(
    path: Path, steps: int, parts: Mapping[str, Stateful], save_every: float = 60.0
) -> Iterator[int]:
    """Yields the steps still to do, after restoring `parts` from `path` if it exists.

    Saves every `save_every` seconds and after the last step. Seed each step's data from its
    number, and a resumed run equals an unbroken one.
    """
    done = restore(path, parts) if path.exists() else 0
    saved = time.monotonic()
    for step in range(done, steps):
        yield step
        if step == steps - 1 or time.monotonic() - saved >= save_every:
            _save(path, step + 1, parts)
            saved = time.monotonic()


def read_checkpoint(path: Path) -> Any:
    return torch.load(path, map_location="cpu", weights_only=True)


def restore(path: Path, parts: Mapping[str, Stateful]) -> int:
    """Loads the named parts of a checkpoint, and returns how many steps it had done."""
    checkpoint = read_checkpoint(path)
    for name, part in parts.items():
        part.load_state_dict(checkpoint["parts"][name])
    torch.set_rng_state(checkpoint["random"])
    return int(checkpoint["done"])


def _save(path: Path, done: int, parts: Mapping[str, Stateful]) -> None:
    states = {name: part.state_dict() for name, part in parts.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    # A kill in mid-write must leave the previous checkpoint whole.
    partial = path.with_suffix(".partial")
    torch.save({"done": done, "parts": states, "random": torch.get_rng_state()}, partial)
    partial.replace(path)
