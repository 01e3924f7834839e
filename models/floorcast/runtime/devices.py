"""Finds out whether CUDA can be used, and through which runtime."""

import ctypes
import importlib.util
import logging
import sys
from enum import Enum

import onnxruntime as ort

from floorcast.errors import FloorcastError
from floorcast.runtime.session import CUDA_PROVIDER

GPU_INSTALL = (
    "pip uninstall -y onnxruntime onnxruntime-gpu && pip install 'onnxruntime-gpu[cuda,cudnn]'"
)

logger = logging.getLogger("floorcast")


class Device(Enum):
    CPU = "cpu"
    ONNX_CUDA = "cuda (onnxruntime)"
    TORCH_CUDA = "cuda (torch)"


def choose_device(wanted: str) -> Device:
    """`wanted` is "auto", "cpu" or "cuda". CUDA goes through ONNX Runtime if it can, else torch."""
    if wanted == "cpu":
        return Device.CPU
    if not gpu_names():
        if wanted == "cuda":
            raise FloorcastError("CUDA was asked for, but no NVIDIA GPU and driver were found")
        return Device.CPU
    if CUDA_PROVIDER in ort.get_available_providers():
        return Device.ONNX_CUDA
    if _torch_has_cuda():
        return Device.TORCH_CUDA
    fault = f"there is a GPU, but neither ONNX Runtime nor torch can use it: {GPU_INSTALL}"
    if wanted == "cuda":
        raise FloorcastError(fault)
    logger.warning("running on the CPU: %s", fault)
    return Device.CPU


def gpu_names() -> list[str]:
    """Asks the driver itself, so that a machine with no GPU never imports torch to find out."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    names = [ctypes.create_string_buffer(256) for _ in range(count.value)]
    for ordinal, name in enumerate(names):
        driver.cuDeviceGetName(name, len(name), ordinal)
    return [name.value.decode() for name in names]


def _torch_has_cuda() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    return bool(importlib.import_module("torch").cuda.is_available())
