"""`floorcast download`, and the files that it must refuse."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from huggingface_hub import constants
from typer.testing import CliRunner

from floorcast.errors import FloorcastError
from floorcast.faces.yunet import YUNET
from floorcast.runtime.downloads import cached
from floorcast.runtime.onnx_backend import STEP_FILE
from floorcast.runtime.published import MODEL_FILE, cache_folder, install, installed, require
from floorcast.runtime.session import open_session
from floorcast_agent.cli import app

HEAD = "model.av_head.linear.weight"


def download(*arguments):
    return CliRunner().invoke(app, ["download", *map(str, arguments)])


@pytest.fixture
def checkpoint(makers_files):
    return torch.load(makers_files / "ava_cast.ckpt")


def refusal(checkpoint, path):
    torch.save(checkpoint, path)
    with pytest.raises(FloorcastError) as raised:
        install("cast", path)
    assert installed("cast") is None
    return str(raised.value)


def test_an_offline_checkpoint_is_refused_by_its_settings_or_its_name(checkpoint, tmp_path):
    assert "future frames" in refusal(checkpoint, tmp_path / "ava_cast_offline.ckpt")
    checkpoint["hyper_parameters"]["asd"]["causal"] = False
    assert "future frames" in refusal(checkpoint, tmp_path / "ava_cast.ckpt")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda tensors: tensors.pop(HEAD), f"lacks {HEAD}"),
        (lambda tensors: tensors.update({"model.extra": torch.ones(1)}), "adds model.extra"),
        (lambda tensors: tensors.update({HEAD: torch.ones(2, 256)}), f"wrong for {HEAD}"),
    ],
)
def test_keys_that_do_not_match_are_named(checkpoint, tmp_path, change, fault):
    change(checkpoint["state_dict"])
    assert fault in refusal(checkpoint, tmp_path / "ava_cast.ckpt")


def test_one_checkpoint_is_not_taken_for_the_other(tmp_path):
    assert "the file of cast-msdwild" in refusal({}, tmp_path / "msdwild_cast.ckpt")


def test_a_checkpoint_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    assert "could run code" in refusal({"state_dict": MakesAFolder()}, tmp_path / "ava_cast.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["cast", "mimi", "ecapa"])
@pytest.mark.parametrize("length", [0, 100_000])
def test_a_file_cut_short_is_refused(makers_files, tmp_path, name, length):
    (tmp_path / "part").write_bytes((makers_files / "ava_cast.ckpt").read_bytes()[:length])
    with pytest.raises(FloorcastError, match="part"):
        install(name, tmp_path / "part")


def test_a_failed_install_leaves_the_old_copy(makers_files, tmp_path):
    folder = install("firered", makers_files)
    (tmp_path / "pvad.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(FloorcastError, match=r"pvad\.onnx"):
        install("firered", tmp_path)
    assert installed("firered") == folder
    assert (folder / MODEL_FILE).read_bytes() == (makers_files / "pvad.onnx").read_bytes()


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b"x"), lambda path: path.unlink()]
)
@pytest.mark.parametrize("file", [MODEL_FILE, "checksums.json"])
def test_a_damaged_conversion_is_never_loaded(makers_files, hub, damage, file):
    damage(install("firered", makers_files) / file)
    with pytest.raises(FloorcastError, match="cannot download FireRedTeam"):
        require("firered")


@pytest.mark.parametrize(("name", "window"), [("cast", 250), ("cast-msdwild", 750)])
def test_each_checkpoint_gets_its_own_window(converted, name, window):
    shapes = {i.name: i.shape for i in open_session(converted(name) / STEP_FILE).get_inputs()}
    assert {shapes[f"table.{t}"][2] + 1 for t in ("seen", "heard", "fused", "cast")} == {window}


def test_download_converts_the_ava_checkpoint_once_and_states_the_terms(
    converted, makers_files, cache, request, monkeypatch
):
    mimi = converted("mimi")
    monkeypatch.setenv("FLOORCAST_CACHE", str(cache))
    shutil.copytree(mimi, cache_folder() / "mimi", copy_function=os.symlink)
    hub = request.getfixturevalue("hub")
    hub.files["ava_cast.ckpt"] = (makers_files / "ava_cast.ckpt").read_bytes()

    result = download()
    assert "cast: ready" in result.stdout
    assert "terms of its training set, AVA" in result.stdout
    assert "CC BY 4.0" in result.stdout
    assert "msdwild_cast.ckpt" not in hub.requests
    assert "pvad.onnx: the hub answered 403" in result.stderr
    assert str(result.exception) == "not ready: firered, yunet"

    written = (installed("cast") / STEP_FILE).stat().st_mtime_ns
    hub.requests.clear()
    assert download("cast").exit_code == 0
    assert (installed("cast") / STEP_FILE).stat().st_mtime_ns == written
    assert not hub.requests


def test_download_takes_what_a_folder_has_and_asks_the_hub_for_the_rest(
    makers_files, tmp_path, hub
):
    assert "has none of" in str(download("--from", tmp_path).exception)
    shutil.copy(makers_files / "pvad.onnx", tmp_path)
    result = download("--from", tmp_path)
    assert installed("firered")
    assert "embedding_model.ckpt: the hub answered 403" in result.stderr
    assert "pvad.onnx" not in hub.requests


def test_an_unknown_model_is_named():
    assert "no model 'talknet'" in str(download("talknet").exception)


def test_livekits_download_files_fetches_the_face_detector(hub, shared):
    hub.files[YUNET.name] = (shared / "models/yunet" / YUNET.name).read_bytes()
    settings = {"HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_CACHE": constants.HF_HUB_CACHE}
    command = [sys.executable, "-m", "livekit.agents", "download-files"]
    subprocess.run(command, env=os.environ | settings | {"HF_HUB_OFFLINE": "0"}, check=True)
    assert cached(YUNET).read_bytes() == hub.files[YUNET.name]
