import pytest
from typer.testing import CliRunner

from floorcast.runtime.published import MODEL_FILE, install
from floorcast_agent.cli import app


@pytest.fixture
def doctor(hub):
    def run():
        result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
        assert not hub.requests
        return result.exit_code, " ".join(result.stdout.split())

    return run


def test_a_new_install_is_sound_and_is_told_how_to_get_the_rest(doctor):
    code, report = doctor()
    assert code == 0
    assert "ok bundled" in report
    assert "missing cast not downloaded -> floorcast download cast" in report
    assert "missing server LIVEKIT_URL is not set" in report


def test_a_model_that_is_ready_and_one_that_is_damaged(doctor, makers_files):
    folder = install("firered", makers_files)
    assert f"ok firered {folder}" in doctor()[1]
    (folder / MODEL_FILE).write_bytes(b"")
    code, report = doctor()
    assert code == 1
    assert "BROKEN firered damaged" in report


def test_both_runtimes_installed(doctor, tmp_path, monkeypatch):
    package = tmp_path / "onnxruntime_gpu-1.32.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: onnxruntime-gpu\nVersion: 1.32.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    code, report = doctor()
    assert code == 1
    assert "onnxruntime-gpu 1.32.0 overwrite each other -> pip uninstall" in report


def test_a_gpu_that_nothing_can_use(doctor, monkeypatch):
    monkeypatch.setattr("floorcast.runtime.devices.gpu_names", lambda: ["NVIDIA H100"])
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert "H100; neither ONNX Runtime nor torch can use the GPU -> pip" in doctor()[1]


@pytest.mark.room
def test_the_server_and_its_key(doctor, livekit_server, monkeypatch):
    for name, value in livekit_server.environment.items():
        monkeypatch.setenv(name, value)
    code, report = doctor()
    assert code == 0
    assert "ok server" in report
    assert livekit_server.api_secret not in report
    monkeypatch.setenv("LIVEKIT_API_SECRET", "x" * 40)
    code, report = doctor()
    assert code == 1
    assert "refused LIVEKIT_API_KEY" in report
