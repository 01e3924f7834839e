from contextlib import AsyncExitStack

import pytest
from livekit.plugins.floorcast.room_engine import RoomEngine
from playwright.async_api import async_playwright

from floorcast.models import ModelOptions, load_models
from floorcast_agent.web.server import Page, PageOptions
from tests.support.programs import program

# Nothing leaves this machine: no name resolves, and there is no multicast DNS.
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--allow-loopback-in-peer-connection",
]


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def events():
    return []


@pytest.fixture
async def engine(events):
    engine = RoomEngine(load_models(ModelOptions(faces="mtcnn")), None, events.append)
    engine.start()
    yield engine
    await engine.aclose()


@pytest.fixture
def serve(engine, stack):
    return lambda **options: stack.enter_async_context(Page(engine, PageOptions(port=0, **options)))


@pytest.fixture
async def browse(stack):
    """Opens an address in headless Chromium. An error on the page fails the test."""
    playwright = await stack.enter_async_context(async_playwright())
    errors = []

    async def browse(url, *flags):
        browser = await playwright.chromium.launch(
            executable_path=program("chromium"), args=[*OFFLINE, *flags]
        )
        stack.push_async_callback(browser.close)
        tab = await browser.new_page()
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: errors.append(error))
        await tab.goto(url)
        return tab

    yield browse
    assert not errors
