"""Reads float32 checkpoints from before PyTorch 1.6, which torch loads only by running them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from floorcast.errors import FloorcastError


class _Mapping(dict[Any, Any]):
    """Stands in for OrderedDict, whose pickle sets attributes."""


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing: a tensor comes out as (storage key, offset, shape, strides)."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return _Mapping
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *layout: layout[:4]
            case "torch", "FloatStorage":
                return name
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed in a checkpoint")

    def persistent_load(self, pid: Any) -> Any:
        return pid[2]


def read_old_checkpoint(path: Path, entry: str) -> dict[str, Tensor]:
    """The state dict stored under `entry`."""
    try:
        return _read(path, entry)
    except (OSError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise FloorcastError(f"cannot read the checkpoint {path}: {error}") from error


def _read(path: Path, entry: str) -> dict[str, Tensor]:
    with path.open("rb") as file:
        # A magic number, a version and a description of the system come first.
        *_, contents, keys = (_InertUnpickler(file).load() for _ in range(5))
        storages = {}
        for key in keys:
            count = int.from_bytes(file.read(8), "little")
            storages[key] = torch.tensor(np.frombuffer(file.read(4 * count), "<f4"))
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, (key, offset, shape, strides) in contents[entry].items()
    }
