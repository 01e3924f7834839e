"""A program may end while the models are at work."""

import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, sys, threading, time
from livekit.plugins.floorcast.live import LiveEngine
from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast_agent.sample import CAMERAS

models = load_models(ModelOptions(faces="mtcnn"))
stage, working = getattr(models, sys.argv[1]), threading.Event()
process = stage.process

def process_for_a_second(batch):
    working.set()
    end = time.monotonic() + 1
    while time.monotonic() < end:
        if sys.argv[1] == "video":
            stage.face_detector.scan(picture)
        else:
            process(batch)
    print("finished", flush=True)
    return process(batch)

async def main():
    engine = LiveEngine(models, on_event=lambda _: None)
    engine.join("ana")
    engine.push_picture("ana", picture)
    engine.push_audio("ana", read_audio(CAMERAS["studio"]))
    await asyncio.to_thread(working.wait)
    await engine.aclose()

picture = next(MediaFile(CAMERAS["studio"]).video()).picture
stage.process = process_for_a_second
asyncio.run(main())
"""


@pytest.mark.parametrize("stage", ["voice", "video"])
def test_exit_waits_for_a_model_call_and_does_not_abort(stage):
    done = subprocess.run([sys.executable, "-c", PROGRAM, stage], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "finished\n", "")
