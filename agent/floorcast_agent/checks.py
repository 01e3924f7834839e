"""What `floorcast doctor` looks at. No check downloads or builds anything."""

import importlib
import os
import shutil
from collections.abc import Iterator
from enum import Enum
from importlib import metadata
from typing import NamedTuple

from floorcast.errors import FloorcastError
from floorcast.runtime.downloads import cached
from floorcast.runtime.published import INSTALL_EXTRA, PUBLISHED, cache_folder, installed
from floorcast_agent.connection import LiveKitServer

_RUNTIMES = ("onnxruntime", "onnxruntime-gpu")


class Status(Enum):
    OK = "ok"
    MISSING = "missing"
    """Something optional."""
    BROKEN = "BROKEN"


class Finding(NamedTuple):
    status: Status
    subject: str
    detail: str
    advice: str = ""


def run_checks() -> Iterator[Finding]:
    runtime = _runtime()
    yield runtime
    if runtime.status is Status.OK:
        yield _device()
        yield _bundled()
        yield _faces()
    yield from (_published(name) for name in PUBLISHED)
    yield _converter()
    yield _server()
    yield _demo_server()


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _runtime() -> Finding:
    found = [f"{name} {version}" for name in _RUNTIMES if (version := _version(name))]
    advice = f"pip uninstall -y {' '.join(_RUNTIMES)}, then install only one of them"
    if len(found) > 1:
        return Finding(
            Status.BROKEN, "runtime", f"{' and '.join(found)} overwrite each other", advice
        )
    try:
        # Uninstalling one of the two also deletes the files of the other.
        importlib.import_module("onnxruntime").get_available_providers()
    except (ImportError, AttributeError) as error:
        return Finding(Status.BROKEN, "runtime", f"ONNX Runtime does not load: {error}", advice)
    return Finding(Status.OK, "runtime", "".join(found) or "onnxruntime")


def _device() -> Finding:
    from floorcast.runtime import devices
    from floorcast.runtime.session import BUNDLED_WEIGHTS, open_session

    cores = f"{os.cpu_count()} CPU cores"
    if not (gpus := devices.gpu_names()):
        return Finding(
            Status.OK, "device", f"{cores}; no NVIDIA GPU (the bundled models need none)"
        )
    hardware = f"{cores}, {', '.join(gpus)}"
    try:
        device = devices.choose_device("cuda")
    except FloorcastError:
        detail = f"{hardware}; neither ONNX Runtime nor torch can use the GPU"
        return Finding(Status.MISSING, "device", detail, devices.GPU_INSTALL)
    if device is devices.Device.ONNX_CUDA:
        try:
            open_session(max(BUNDLED_WEIGHTS.glob("*.onnx"), key=os.path.getsize), cuda=True)
        except FloorcastError:
            detail = f"{hardware}; ONNX Runtime cannot load CUDA or cuDNN"
            return Finding(Status.BROKEN, "device", detail, devices.GPU_INSTALL)
    return Finding(Status.OK, "device", f"{hardware}; published models run on {device.value}")


def _bundled() -> Finding:
    from floorcast.models import ModelOptions, load_models

    try:
        load_models(ModelOptions(faces="mtcnn"))
    except (FloorcastError, OSError) as error:
        return Finding(Status.BROKEN, "bundled", str(error), "reinstall Floorcast")
    return Finding(Status.OK, "bundled", "the voice, speaker and MTCNN face models load and run")


def _faces() -> Finding:
    from floorcast.faces.yunet import YUNET

    if path := cached(YUNET):
        return Finding(Status.OK, "yunet", str(path))
    detail = "not downloaded; MTCNN finds faces if it cannot be had"
    return Finding(Status.MISSING, "yunet", detail, "floorcast download yunet")


def _published(name: str) -> Finding:
    if folder := installed(name):
        return Finding(Status.OK, name, str(folder))
    advice = f"floorcast download {name}"
    if (cache_folder() / name).exists():
        return Finding(Status.BROKEN, name, "damaged: its checksums do not match", advice)
    return Finding(Status.MISSING, name, "not downloaded", advice)


def _converter() -> Finding:
    if absent := [name for name in ("torch", "onnxscript", "speechbrain") if not _version(name)]:
        detail = f"`floorcast download` needs {', '.join(absent)} to convert; serving does not"
        return Finding(Status.MISSING, "converter", detail, INSTALL_EXTRA)
    return Finding(Status.OK, "converter", f"torch {_version('torch')}")


def _server() -> Finding:
    advice = "join and worker need LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET"
    if not os.environ.get("LIVEKIT_URL"):
        return Finding(Status.MISSING, "server", "LIVEKIT_URL is not set", advice)
    try:
        LiveKitServer.from_environment().check()
    except FloorcastError as error:
        return Finding(Status.BROKEN, "server", str(error), advice)
    return Finding(Status.OK, "server", "LIVEKIT_URL answers and accepts the key")


def _demo_server() -> Finding:
    if path := shutil.which("livekit-server"):
        return Finding(Status.OK, "livekit-server", path)
    if shutil.which("go"):
        return Finding(Status.OK, "livekit-server", "not on PATH; the demo builds one with Go")
    advice = "to run a room on this machine: https://github.com/livekit/livekit#install"
    return Finding(Status.MISSING, "livekit-server", "not on PATH", advice)
