import asyncio
import json
import signal
import subprocess
import sys
from contextlib import AsyncExitStack

import psutil
import pytest

from floorcast_agent.local_server import LocalServer
from tests.support.rooms import Call, Worker, until

pytestmark = pytest.mark.room


@pytest.fixture
def server():
    """Of its own, as a worker joins every room."""
    with LocalServer() as server:
        yield server


@pytest.fixture
async def new_room(server):
    async with AsyncExitStack() as stack:

        async def open_room():
            call = await stack.enter_async_context(Call(server))
            return call, await call.viewer()

        yield open_room


def has_agent(viewer):
    return "floorcast" in viewer.room.remote_participants


async def speak(call, viewer, voice):
    ana = await call.speaker("ana")
    await ana.wait_for_subscriber()
    call.background(ana.play(voice.say(30)))
    await viewer.next("speech_started", "ana")


@pytest.mark.parametrize("jobs", ["--processes", "--threads"])
async def test_it_serves_rooms_and_reports_on_them(server, new_room, ana_voice, jobs):
    with Worker(server, jobs) as worker:
        await worker.ready()
        assert await worker.get("/") == (200, "OK")
        rooms = [await new_room() for _ in range(2)]
        for call, viewer in rooms:
            await speak(call, viewer, ana_voice)

        await worker.metric_reaches(2, "floorcast_participants")
        assert await worker.metric("floorcast_rooms") == 2
        assert await worker.metric("floorcast_events_total", type="state") >= 2
        assert await worker.metric("floorcast_delay_seconds_count") >= 2
        assert await worker.metric("lk_agents_worker_load") > 0
        children = psutil.Process(worker.process.pid).children(recursive=True)
        assert (len(children) > 2) == (jobs == "--processes")

        worker.process.send_signal(signal.SIGINT)
        assert await worker.exit_code() == 0
        for _, viewer in rooms:
            await until(lambda viewer=viewer: not has_agent(viewer))
            viewer.assert_in_order()
        assert "Traceback" not in "".join(worker.errors), worker.errors


async def test_two_workers_fill_up_then_one_is_killed_and_one_drained(server, new_room, ana_voice):
    with Worker(server, "--max-rooms", 2) as killed, Worker(server, "--max-rooms", 2) as drained:
        await asyncio.gather(killed.ready(), drained.ready())
        rooms = []
        for _ in range(4):
            rooms.append(await new_room())
            await rooms[-1][1].next("state")
        for worker in (killed, drained):
            assert json.loads((await worker.get("/worker"))[1])["active_jobs"] == 2
        _, unserved = await new_room()

        served = [room for room in rooms if room[0].name in "".join(drained.errors)]
        orphans = [viewer for call, viewer in rooms if call.name in "".join(killed.errors)]
        assert len(served) == len(orphans) == 2

        killed.kill()
        drained.process.terminate()
        await drained.says("draining")
        await speak(*served[0], ana_voice)
        await served[0][0].end()
        _, too_late = await new_room()
        await speak(*served[1], ana_voice)
        await served[1][0].end()
        assert await drained.exit_code() == 0

        await until(lambda: not any(map(has_agent, orphans)), timeout=60)
        assert not unserved.events and not too_late.events


async def test_a_port_in_use_gives_one_line(server):
    port = server.url.rpartition(":")[2]
    with Worker(server, "--port", port, "--faces", "mtcnn") as worker:
        assert await worker.exit_code() == 1
    (line,) = worker.errors
    assert "address already in use" in line


def test_download_files_finds_it_beside_silero(tmp_path):
    command = [sys.executable, "-m", "livekit.agents", "download-files"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    for plugin in ("floorcast", "silero"):
        assert f"finished downloading files for livekit.plugins.{plugin}" in result.stderr
