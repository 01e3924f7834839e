"""Conversions take a minute in all, so pytest's cache keeps them until their code changes."""

import shutil

import numpy as np
import pytest
import torch

from floorcast.runtime.published import install, installed
from tests.support.cast_weights import synthetic_checkpoint
from tests.support.hub import local_hub
from tests.support.published import conversion_key, write_ecapa, write_pvad


@pytest.fixture(scope="session")
def kept(pytestconfig):
    root = pytestconfig.cache.mkdir("published")
    folder = root / conversion_key()
    for stale in set(root.iterdir()) - {folder}:
        shutil.rmtree(stale)
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def makers_files(kept, shared):
    folder, aside = kept / "makers", kept / "aside"
    if not folder.exists():
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir()
        torch.save(synthetic_checkpoint(shared), aside / "ava_cast.ckpt")
        (aside / "msdwild_cast.ckpt").hardlink_to(aside / "ava_cast.ckpt")
        write_pvad(aside / "pvad.onnx")
        write_ecapa(aside / "spkrec-ecapa-voxceleb")
        aside.rename(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No test sees the user's own models."""
    monkeypatch.setenv("FLOORCAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with local_hub(monkeypatch, tmp_path / "hub") as server:
        yield server


@pytest.fixture
def converted(kept, makers_files, monkeypatch, cache):
    """Gives a model's folder, converted by the code that `floorcast download` runs."""
    monkeypatch.setenv("FLOORCAST_CACHE", str(kept))
    return lambda name: installed(name) or install(name, None if name == "mimi" else makers_files)


@pytest.fixture(scope="session")
def golden(shared):
    arrays = dict(np.load(shared / "oracles/cast-asd/golden.npz"))
    return arrays | {"audio": arrays["pcm16k"].astype(np.float32) / 32768}
