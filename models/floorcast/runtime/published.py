"""The published models: where each comes from, and its converted copy in the user's cache."""

import importlib
import json
import logging
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from filelock import FileLock
from platformdirs import user_cache_path

from floorcast.errors import FloorcastError
from floorcast.runtime.downloads import DownloadError, HubFile, fetch, sha256_of

MODEL_FILE = "model.onnx"
INSTALL_EXTRA = "pip install '.[published]'"
_FORMAT = "v1"
"""Change this when a conversion changes, so that old copies are not loaded."""
_MANIFEST = "checksums.json"

logger = logging.getLogger("floorcast")


@dataclass(frozen=True, slots=True)
class Published:
    file: HubFile
    terms: str
    converter: str | None
    """The module of `floorcast_lab.published` that makes ONNX of the file, if it is not yet."""
    needs: str | None = None
    """The model that this one cannot run without."""


PUBLISHED = {
    "cast": Published(
        HubFile("prathamg007/CAST-ASD", "ava_cast.ckpt"),
        "MIT; its authors ask you to respect the terms of its training set, AVA",
        converter="convert",
        needs="mimi",
    ),
    "cast-msdwild": Published(
        HubFile("prathamg007/CAST-ASD", "msdwild_cast.ckpt"),
        "MIT, but its training set, MSDWild, is licensed for research only",
        converter="convert",
        needs="mimi",
    ),
    "mimi": Published(
        HubFile(
            "kyutai/mimi",
            "model.safetensors",
            revision="89091b3e466eb6a9d11e537bf26b144f194978f7",
            sha256="bac7e85083dcded655d24eaadde7e6eea34c0da1b35fa2d284e641bd2b942a5e",
        ),
        "CC BY 4.0, by Kyutai",
        converter="convert",
    ),
    "firered": Published(
        HubFile(
            "FireRedTeam/FireRedChat-pvad",
            "pvad.onnx",
            sha256="2114fd3c3fa87b560eaf4cad6a6e1a0a73aefba08da05521a27bfe2382ef4bdd",
        ),
        "Apache-2.0, by FireRedTeam",
        converter=None,
        needs="ecapa",
    ),
    "ecapa": Published(
        HubFile("FireRedTeam/FireRedChat-pvad", "spkrec-ecapa-voxceleb/embedding_model.ckpt"),
        "Apache-2.0, by SpeechBrain; trained on VoxCeleb",
        converter="ecapa",
    ),
}


def cache_folder() -> Path:
    return Path(os.environ.get("FLOORCAST_CACHE") or user_cache_path("floorcast")) / _FORMAT


def installed(name: str) -> Path | None:
    """The model's folder, if every file in it is as it was written."""
    folder = cache_folder() / name
    try:
        checksums = json.loads((folder / _MANIFEST).read_bytes())
        return folder if checksums == _checksums(folder) else None
    except (OSError, ValueError):
        return None


def require(name: str) -> Path:
    """The model's folder. The first use downloads and converts it."""
    try:
        return installed(name) or install(name)
    except DownloadError as error:
        advice = f"with a copy at hand, run `floorcast download {name} --from FOLDER`"
        raise FloorcastError(f"{error}; {advice}") from error


def install(name: str, source: Path | None = None) -> Path:
    """Converts the model from the hub, or anew from the user's `source`, into the cache."""
    model, folder = PUBLISHED[name], cache_folder() / name
    path = fetch(model.file, source)
    for other, candidate in PUBLISHED.items():
        if other != name and path.name == candidate.file.name:
            raise FloorcastError(f"{path.name} is the file of {other}, not of {name}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # A worker's processes all start at once, and only one of them should convert.
    with FileLock(folder.with_suffix(".lock")):
        if source is None and installed(name):
            return folder
        logger.info("preparing %s, once (%s)", name, model.terms)
        # Written aside and then moved, so that a failed run leaves the old copy as it was.
        with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
            fresh = Path(aside, name)
            fresh.mkdir()
            _convert(name, path, fresh)
            (fresh / _MANIFEST).write_text(json.dumps(_checksums(fresh)))
            shutil.rmtree(folder, ignore_errors=True)
            fresh.rename(folder)
    return folder


def import_lab(module: str, purpose: str) -> ModuleType:
    """The core's only way to torch. Nothing that serves through ONNX Runtime takes it."""
    try:
        return importlib.import_module(f"floorcast_lab.published.{module}")
    except ModuleNotFoundError as error:
        raise FloorcastError(f"{purpose} needs {error.name}: {INSTALL_EXTRA}") from error


def _convert(name: str, path: Path, folder: Path) -> None:
    if converter := PUBLISHED[name].converter:
        import_lab(converter, f"converting {name}").convert(name, path, folder)
        return
    # Imported here so that `doctor` can list the models when ONNX Runtime is broken.
    from floorcast.runtime.session import open_session

    open_session(path)  # Refuses what is not ONNX, such as a Git LFS pointer.
    shutil.copyfile(path, folder / MODEL_FILE)


def _checksums(folder: Path) -> dict[str, str]:
    return {path.name: sha256_of(path) for path in folder.iterdir() if path.name != _MANIFEST}
