import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.programs import unavailable

# Before any test imports ONNX Runtime by itself.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Run in the background, the tests and the commands that they stop would inherit an ignored Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of recordings and reference outputs beside the checkout."""
    if not (SHARED / "data").is_dir():
        unavailable("needs the recordings in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def _no_livekit_cloud(monkeypatch):
    for name in [name for name in os.environ if name.startswith("LIVEKIT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def no_hub(monkeypatch):
    """Neither this process nor the commands that it starts ask the hub for YuNet."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture(scope="session")
def livekit_server():
    """A real livekit-server on loopback."""
    from floorcast_agent.local_server import LocalServer

    with LocalServer() as server:
        yield server


@pytest.fixture
async def call(livekit_server):
    """A fresh room on that server."""
    from tests.support.rooms import Call

    async with Call(livekit_server) as call:
        yield call


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    """Hypothesis reads every module's `__file__`, at which SpeechBrain's lazy stand-ins raise."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__ == "speechbrain.utils.importutils":
            del sys.modules[name]
