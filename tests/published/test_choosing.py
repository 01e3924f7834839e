"""Options and devices."""

import subprocess
import sys

import pytest

from floorcast.errors import FloorcastError
from floorcast.models import ModelOptions, load_models, load_voice
from floorcast.runtime import devices
from floorcast.runtime.devices import Device, choose_device
from floorcast.runtime.published import import_lab
from floorcast.runtime.session import BUNDLED_WEIGHTS, CUDA_PROVIDER, open_session


@pytest.mark.parametrize(
    ("options", "voice", "asd"),
    [
        ({}, "bundled", "bundled"),
        ({"models": "published"}, "firered", "cast"),
        ({"asd": "cast"}, "bundled", "cast"),
        ({"voice": "firered"}, "firered", "bundled"),
        ({"models": "published", "voice": "bundled"}, "bundled", "cast"),
    ],
)
def test_each_row_can_be_chosen_alone(options, voice, asd):
    chosen = ModelOptions(**options)
    assert (chosen.voice_name, chosen.asd_name) == (voice, asd)


@pytest.mark.parametrize("option", ["models", "voice", "asd", "device", "verifier"])
def test_a_typo_is_named(option):
    with pytest.raises(FloorcastError, match=f"{option} must be .*'gpu'"):
        load_voice(ModelOptions(**{option: "gpu"}))


@pytest.mark.parametrize("choice", [{"asd": "cast"}, {"voice": "firered"}, {"verifier": "ecapa"}])
def test_a_model_that_cannot_be_had_is_an_error(hub, choice):
    with pytest.raises(FloorcastError, match=r"cannot download.*403.*floorcast download .*--from"):
        load_models(ModelOptions(**choice))


def test_options_that_name_the_same_voice_model_share_it():
    assert load_voice(ModelOptions(faces="mtcnn")) is load_voice(ModelOptions(voice="bundled"))


def test_weights_that_the_user_trained():
    asd = BUNDLED_WEIGHTS / "asd.onnx"
    models = load_models(ModelOptions(voice=str(BUNDLED_WEIGHTS), asd=str(asd), faces="mtcnn"))
    assert models.names["asd"] == "asd.onnx"
    assert not models.on_gpu


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr("floorcast.models._chosen_device", choose_device)

    def describe(gpu, onnx, torch):
        monkeypatch.setattr(devices, "gpu_names", lambda: ["H100"] * gpu)
        monkeypatch.setattr(devices.ort, "get_available_providers", lambda: [CUDA_PROVIDER] * onnx)
        monkeypatch.setattr("torch.cuda.is_available", lambda: torch)

    return describe


@pytest.mark.parametrize(
    ("has", "expected"),
    [
        ((True, True, True), Device.ONNX_CUDA),
        ((True, False, True), Device.TORCH_CUDA),
        ((True, False, False), "onnxruntime-gpu"),
        ((False, True, False), "no NVIDIA GPU"),
    ],
)
def test_cuda_is_used_where_it_works_and_is_an_error_where_it_does_not(host, has, expected):
    host(*has)
    assert choose_device("cpu") is Device.CPU
    if isinstance(expected, Device):
        assert choose_device("auto") is choose_device("cuda") is expected
    else:
        assert choose_device("auto") is Device.CPU
        with pytest.raises(FloorcastError, match=expected):
            load_voice(ModelOptions(device="cuda"))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtime_may_not_fall_back_to_the_cpu(makers_files, monkeypatch):
    monkeypatch.setattr("onnxruntime.InferenceSession.get_providers", lambda _: ["CPU"])
    with pytest.raises(FloorcastError, match="could not start CUDA"):
        open_session(makers_files / "pvad.onnx", cuda=True)


def test_converting_without_torch_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "floorcast_lab.published.torch_backend", raising=False)
    with pytest.raises(FloorcastError, match=r"needs torch.*\[published\]"):
        import_lab("torch_backend", "this")


def test_serving_the_published_models_needs_no_torch(converted):
    for name in ("cast", "mimi", "firered", "ecapa"):
        converted(name)
    script = """
import sys
sys.modules["torch"] = sys.modules["onnx"] = None
from floorcast.models import ModelOptions, load_models
options = ModelOptions(models="published", faces="mtcnn", verifier="ecapa", device="cpu")
print(*load_models(options).names.values())
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["firered", "cast", "mtcnn", "ecapa"]


def test_onnx_runtime_reports_nothing_to_its_makers(tmp_path):
    """With its telemetry on, it makes a device id and a queue of events in the home folder."""
    script = "from floorcast.models import *; load_models(ModelOptions(faces='mtcnn'))"
    subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, check=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
