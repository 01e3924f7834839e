import pytest
from livekit.plugins.floorcast import RoomMonitor

from tests.support.dev_voices import Voice


@pytest.fixture(autouse=True)
def _no_hub(no_hub):
    """For every test here."""


@pytest.fixture
def ana_voice(shared):
    return Voice(shared, "ls1688")


@pytest.fixture
def ben_voice(shared):
    return Voice(shared, "ls3080")


@pytest.fixture
def start_monitor(call):
    async def start(**options):
        monitor = RoomMonitor(await call.connect("floorcast", agent=True), **options)
        await monitor.start()
        call.on_close(monitor.aclose)
        return monitor

    return start
