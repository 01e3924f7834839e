import pytest

from floorcast.voice.bundled import BundledVoice
from floorcast.voice.stage import VoiceStage
from tests.support.dev_voices import Voice


@pytest.fixture(scope="session")
def stage():
    return VoiceStage(BundledVoice())


@pytest.fixture(scope="session")
def user(shared):
    return Voice(shared, "ls1688")


@pytest.fixture(scope="session")
def stranger(shared):
    """Of the user's sex and corpus."""
    return Voice(shared, "ls2033")


@pytest.fixture(scope="session")
def profile(stage, user):
    return stage.enroll(user.enrolment)


@pytest.fixture(scope="session")
def score(stage):
    def score(samples, profile=None):
        stream = stage.new_stream(profile)
        return stage.process({stream: samples})[stream]

    return score
