"""examples/web-client, in headless Chromium, in a real room."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from livekit.plugins.floorcast.monitor import RoomMonitor
from playwright.async_api import expect
from yarl import URL

from floorcast.floor import events
from tests.support.dev_voices import Voice
from tests.support.programs import program
from tests.support.stills import film_colour

pytestmark = [pytest.mark.browser, pytest.mark.room]
expect.set_options(timeout=60_000)

ROOT = Path(__file__).parents[2]
EXAMPLE = Path("examples/web-client")
FLOOR = "import('./viewer.js').then(({ floor }) => floor)"


def npm(folder, *arguments):
    done = subprocess.run([program("npm"), *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / EXAMPLE, root / EXAMPLE, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copytree(ROOT / "docs", root / "docs")
    npm(root / EXAMPLE, "install", "--prefer-offline", "--no-audit", "--no-fund")
    return root / EXAMPLE


@pytest.fixture
async def record(example, stack, browse, call):
    """Opens the example as Egress does: hidden, and unable to publish or call."""
    app = web.Application()
    app.router.add_static("/", example)
    server = await stack.enter_async_context(TestServer(app))

    async def record():
        token = call.server.token(call.name, "recorder", hidden=True)
        url = URL(server.make_url("/index.html")).with_query(url=call.server.url, token=token)
        tab = await browse("about:blank", "--autoplay-policy=no-user-gesture-required")
        async with tab.expect_console_message(lambda message: message.text == "START_RECORDING"):
            await tab.goto(str(url))
        return tab

    return record


def test_the_types_are_current_and_the_code_checks(example):
    npm(example, "run", "types")
    assert (example / "events.d.ts").read_text() == (ROOT / EXAMPLE / "events.d.ts").read_text()
    npm(example, "run", "check")


async def test_a_late_recorder_catches_up_and_follows_the_cuts(shared, call, record, stack):
    async def shows(channel):
        await tab.wait_for_function(
            f"""[20, 1260].every((x) => document.querySelector("canvas").getContext("2d")
                .getImageData(x, 20, 1, 1).data[{channel}] > 200)"""
        )

    red, blue = [await call.speaker(name, camera=(320, 180)) for name in ("red", "blue")]
    monitor = RoomMonitor(await call.connect("floorcast", agent=True), video=False)
    await stack.enter_async_context(monitor)
    film_colour(call, red, (0, 0, 255), 320, 180)
    film_colour(call, blue, (255, 0, 0), 320, 180)
    speech = Voice(shared, "ls1688").say(4)
    while (focus := monitor.engine.floor.director.focus) is None or focus.shot != "close":
        await red.play(speech)

    tab = await record()
    await shows(0)
    talking = asyncio.create_task(blue.play(speech))
    await expect(tab.locator("p")).to_have_text("blue")
    await shows(2)
    await talking
    await expect(tab.locator("p")).to_have_text("")


async def test_only_the_agent_is_believed_and_a_gap_waits_for_state(call, record):
    agent = await call.connect("floorcast", agent=True)
    others = [await call.connect("guest"), await call.connect("other", agent=True)]
    tab = await record()

    async def send(room, event):
        await room.local_participant.publish_data(event.model_dump_json(), topic=events.TOPIC)

    def started(seq, name):
        edges = {"time": 1, "start": 1, "padded_start": 1}
        return events.SpeechStarted(seq=seq, participant=name, confidence=1, evidence=(), **edges)

    def state(seq, name, part):
        speaker = events.ParticipantState(
            participant=name, p=1, since=1, muted=False, enrolled=None, aspect=None, faces=()
        )
        return events.State(
            seq=seq, time=1, participants=(speaker,), focus=None, models={}, part=part, parts=2
        )

    async def sees(caption, current):
        await expect(tab.locator("p")).to_have_text(caption)
        assert await tab.evaluate(f"{FLOOR}.then((floor) => floor.current)") is current

    await send(agent, state(1, "a", 1))
    await send(agent, state(1, "b", 2))
    await sees("a, b", current=True)
    for room in others:
        await send(room, started(2, "forged"))
    await send(agent, started(2, "<b>c</b>"))
    await sees("a, b, <b>c</b>", current=True)
    await send(agent, state(4, "half a state", 2))
    await send(agent, started(5, "d"))
    await sees("a, b, <b>c</b>, d", current=False)
    await send(agent, state(6, "e", 1))
    await send(agent, state(6, "f", 2))
    await sees("e, f", current=True)
    await agent.disconnect()
    await sees("", current=False)
