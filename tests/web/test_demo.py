"""`floorcast demo`, `floorcast serve` and the sample call."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import aiohttp
import numpy as np
import psutil
import pytest

from floorcast.engine import Engine, FloorOptions
from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast.replay import replay
from floorcast_agent.sample import CAMERAS, ENROLMENTS
from floorcast_agent.sample.call import direct
from floorcast_agent.web.server import Page, PageOptions
from floorcast_lab.sample.__main__ import BYSTANDER, LAPTOP, LEFT, SCRIPT
from tests.support.rooms import until

FLOORCAST = [sys.executable, "-m", "floorcast_agent"]
FLAGS = ["--port", "0", "--faces", "mtcnn"]


def test_the_sample_is_small():
    assert sum(path.stat().st_size for path in [*CAMERAS.values(), *ENROLMENTS.values()]) < 2e6


@pytest.mark.parametrize("detector", ["mtcnn", "yunet"])
def test_the_sample_is_directed_as_its_script_says(detector, request):
    if detector == "yunet":
        detector = str(request.getfixturevalue("shared") / "models" / "yunet")
    models = load_models(ModelOptions(faces=detector))
    engine = Engine(models)
    for name in CAMERAS:
        engine.join(name)
    for name, path in ENROLMENTS.items():
        engine.enroll(name, models.voice.enroll(read_audio(path)))
    files = {name: MediaFile(path) for name, path in CAMERAS.items()}
    events = [event for tick in replay(engine, files) for event in tick.events]
    cuts = [event for event in events if event.type == "focus_changed"]

    def on_air(time):
        focus = [cut for cut in cuts if cut.time <= time][-1]
        return focus.shot, [(s.participant, s.crop[0] + s.crop[2] / 2) for s in focus.subjects]

    for start, voice, _ in SCRIPT[:5]:
        shot, [(name, centre)] = on_air(start + 1.5)
        assert shot == "close"
        assert name == ("laptop" if voice == LAPTOP else "studio")
        if voice == BYSTANDER:
            starts = [event.start for event in events if event.type == "speech_started"]
            assert not [time for time in starts if start - 0.2 < time < start + 2]
        elif name == "studio":
            assert (centre < 0.5) == (voice == LEFT)
    assert on_air(SCRIPT[-1][0])[0] == "pair"


def run_demo(**environment):
    command = [*FLOORCAST, "demo", "--seconds", "8", *FLAGS]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    for line in ("speech_started +studio", "speech_ended +studio", "speech_started +laptop"):
        assert re.search(line, done.stdout), done.stdout
    assert "focus_changed" in done.stdout and "synthetic" in done.stdout
    return done.stderr.splitlines()


@pytest.mark.room
def test_the_demo_goes_through_a_real_server(livekit_server):
    assert any("through a local livekit-server" in line for line in run_demo())


def test_with_no_server_and_no_go_the_demo_says_so_in_one_line(tmp_path):
    [line] = run_demo(PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path), HOME=str(tmp_path))
    assert "straight into the engine" in line and "no Go" in line


@pytest.mark.room
@pytest.mark.parametrize("command", ["demo", "serve"])
def test_the_page_is_served_and_a_signal_leaves_nothing_running(command, livekit_server):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*FLOORCAST, command, *FLAGS], **pipes) as process:
        try:
            url = next(
                found for line in process.stdout if (found := re.search(r"http://\S+", line))
            )
            assert b"Enrol my voice" in build_opener(ProxyHandler({})).open(url[0]).read()
            children = psutil.Process(process.pid).children()
        finally:
            process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode == 0 and not any(child.is_running() for child in children)


async def test_the_sample_is_heard_on_the_page_until_a_guest_joins(stack):
    models = load_models(ModelOptions(faces="mtcnn"))
    call = await stack.enter_async_context(direct(models, FloorOptions(), lambda _: None))
    page = await stack.enter_async_context(Page(call.engine, PageOptions(port=0), sample=True))
    client = await stack.enter_async_context(aiohttp.ClientSession())
    socket = await stack.enter_async_context(client.ws_connect(page.url + "feed"))
    stack.callback(asyncio.create_task(call.play(page)).cancel)
    async for message in socket:
        if message.type == aiohttp.WSMsgType.BINARY:
            header, _, payload = message.data.partition(b"\n")
            if json.loads(header)["kind"] == "sound" and np.frombuffer(payload, "<f4").max() > 0.1:
                break

    def muted():
        return [state.muted for state in call.engine.floor.participants()]

    page.guests.add("guest-1")
    await until(lambda: muted() == [True, True])
    page.guests.clear()
    await until(lambda: muted() == [False, False])
