import contextlib

import pytest
from livekit.plugins import floorcast

from floorcast.models import ModelOptions, load_voice
from floorcast.voice.stage import VoiceStage
from tests.support.assistant import Assistant
from tests.support.dev_voices import Voice


# Steady, clearly different voices: these tests are of the logic. benchmarks/turns.py has hard ones.
@pytest.fixture(scope="session")
def user(shared):
    return Voice(shared, "so9607")


@pytest.fixture(scope="session")
def bystander(shared):
    return Voice(shared, "ls3005")


@pytest.fixture(scope="session")
def narrator(shared):
    """The assistant's voice."""
    return Voice(shared, "ls1688")


@pytest.fixture
def stage():
    """The bundled model on a stage, and so a thread, that a test may break."""
    return VoiceStage(load_voice(ModelOptions()).model)


@pytest.fixture
async def start(narrator):
    """Starts an assistant; `gate` holds the TurnGate's arguments, or is None for no gate."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(gate, vad=None, kind="streaming", rate=16000, agent=None, **room):
            assistant = Assistant(vad or floorcast.VAD.load(), narrator.say(30), kind, rate)
            await assistant.start(agent, **room)
            assistant.enrolments, assistant.errors = [], []
            if gate is not None:
                assistant.gate = floorcast.TurnGate(assistant.session, **gate)
                assistant.gate.on("enrolled", lambda event: assistant.enrolments.append(event))
                assistant.gate.on("error", lambda error: assistant.errors.append(error))
                await assistant.gate.start()
                stack.push_async_callback(assistant.gate.aclose)
            stack.push_async_callback(assistant.close)
            return assistant

        yield start
