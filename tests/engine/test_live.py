"""The live engine's threads, when a model fails or falls behind."""

import asyncio
import threading
from dataclasses import replace

import numpy as np
import pytest
from livekit.plugins.floorcast.live import LiveEngine
from livekit.plugins.floorcast.voice_thread import VoiceThread

from floorcast.asd.stage import VideoStage
from floorcast.media.audio import read_audio
from floorcast.models import ModelOptions, load_models
from floorcast.picture import Picture
from floorcast.voice.stage import VoiceStage
from tests.support.rooms import until

GREY = Picture.from_bgr(np.full((90, 160, 3), 128, np.uint8))


class Troubled:
    """A real stage whose first `process` calls run `trouble` first."""

    trouble = ()

    def process(self, batch):
        if self.trouble:
            self.trouble.pop(0)()
        return super().process(batch)


class TroubledVoice(Troubled, VoiceStage):
    pass


class TroubledVideo(Troubled, VideoStage):
    pass


@pytest.fixture
def models():
    real = load_models(ModelOptions(faces="none"))
    video = TroubledVideo(real.video.face_detector, real.video.speaker_detector)
    return replace(real, voice=TroubledVoice(real.voice.model), video=video)


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(scope="module")
def speech(shared):
    return read_audio(shared / "data/pvad-scenes/scene02.enrol.ogg")[:48000]


@pytest.fixture
async def live(models):
    events = []
    engine = LiveEngine(models, on_event=events.append)
    engine.types = lambda: [event.type for event in events if event.type.startswith("speech")]
    engine.start()
    engine.join("ana")
    yield engine
    await engine.aclose()


async def say(engine, samples):
    for frame in samples.reshape(-1, 640):
        engine.push_audio("ana", frame)
        engine.push_picture("ana", GREY)
        await asyncio.sleep(0.04)


async def test_a_voice_model_that_raises_is_reported_and_restarted(models, live, speech, caplog):
    models.voice.trouble = [lambda: 1 / 0]
    await say(live, speech)
    await until(lambda: "speech_ended" in live.types())
    assert live.stats.model_errors == 1
    assert "ZeroDivisionError" in caplog.text


async def test_a_stalled_video_stage_holds_up_no_voice_event(models, live, speech, release):
    models.video.trouble = [release.wait]
    await say(live, speech)
    await until(lambda: "speech_ended" in live.types())
    assert live.stats.pictures_dropped > 50


async def test_audio_that_cannot_be_scored_in_time_is_dropped_and_counted(models, live, release):
    models.voice.trouble = [release.wait]
    for _ in range(100):
        live.push_audio("ana", np.zeros(16000, np.float32))
    assert live.stats.audio_dropped == 97


async def test_each_hop_comes_back_once_and_in_order_across_a_stall(models, speech, release):
    models.voice.trouble = [lambda: None, release.wait]
    returned, errors = [], []

    def on_error(samples, error):
        returned.append(samples)
        errors.append(error)

    feed = VoiceThread(models.voice).open(lambda samples, _: returned.append(samples), on_error)
    for frame in np.array_split(speech, 37):
        feed.push(frame)
        await asyncio.sleep(0.1)
    await until(lambda: feed.backlog == 0)
    release.set()
    await asyncio.sleep(0.1)
    assert np.array_equal(np.concatenate(returned), speech)
    assert [type(error) for error in errors] == [TimeoutError]
