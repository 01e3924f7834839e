import asyncio
import threading
import time

import numpy as np
import pytest
from livekit.plugins.floorcast import ModelOptions, load_models

from tests.support.bad_link import bad_link
from tests.support.crowd import Crowd, delays
from tests.support.rooms import Call, Command, until

pytestmark = pytest.mark.room


async def all_ended(viewer):
    await until(lambda: len(viewer.of("speech_started")) == len(viewer.of("speech_ended")))
    viewer.assert_in_order()


async def test_loss_and_jitter_lose_no_turn_and_a_dead_link_ends_speech(
    shared, ana_voice, tmp_path
):
    with bad_link(tmp_path, delay_ms=40, jitter_ms=30) as link:
        async with Call(link.server) as call:
            viewer = await call.viewer()
            crowd = Crowd(call, shared, period=3.0)
            await crowd.join(2)
            arguments = ("join", call.name, "--no-video")
            with Command(None, *arguments, prefix=link.prefix, **link.far_environment) as agent:
                await agent.says("joined")
                for player in crowd.players.values():
                    await player.wait_for_subscriber()
                link.lose(10)
                turns = await crowd.talk(8)
                assert link.lost() > 50, "the media did not take the link"
                await until(lambda: len(viewer.of("speech_started")) >= len(turns))
                await all_ended(viewer)
                for turn in turns:
                    starts = viewer.of("speech_started", turn.participant)
                    assert any(0 < event.start - turn.onset < 1.5 for event in starts)

                call.background(crowd.players["talker-0"].play(ana_voice.say(20)))
                await until(lambda: _speaks(agent))
                link.lose(100)
                await until(lambda: not _speaks(agent), timeout=3)


def _speaks(agent):
    return [e.type for e in agent.events if e.type.startswith("speech")][-1] == "speech_started"


async def test_guests_who_come_and_go_leave_nothing_behind(call, start_monitor):
    """`python -m benchmarks.soak` does this hundreds of times, and weighs the process."""
    monitor = await start_monitor()
    tasks = len(asyncio.all_tasks())

    async def visit(number):
        async with Call(call.server, call.name) as visit:
            guest = await visit.speaker(f"guest-{number}", camera=(160, 120))
            if number % 2:
                await guest.wait_for_subscriber()

    for first in range(0, 12, 4):
        await asyncio.gather(*map(visit, range(first, first + 4)))
    await until(lambda: not monitor.engine.floor.participants())
    await until(lambda: len(asyncio.all_tasks()) <= tasks)


async def test_a_stalled_vision_stage_drops_pictures_and_voices_go_on(
    call, shared, start_monitor, monkeypatch
):
    release = threading.Event()
    video = load_models(ModelOptions()).video
    monkeypatch.setattr(video, "process", lambda scenes: release.wait() and {})
    viewer, reports = await call.viewer(), []
    await start_monitor(on_report=reports.append)
    crowd = Crowd(call, shared, period=2.5)
    await crowd.join(1, camera=(320, 180))
    await crowd.players["talker-0"].wait_for_subscriber()
    try:
        turns = await crowd.talk(5.5)
    finally:
        release.set()
    await all_ended(viewer)
    assert len(turns) == 2 and np.isfinite(delays(turns, viewer.starts())).all()
    assert sum(report.drops["pictures"] for report in reports) > 25


async def test_a_late_room_pauses_the_cameras_of_those_who_are_silent(
    call, start_monitor, ana_voice
):
    reports = []
    monitor = await start_monitor(sole_viewer=True, on_report=reports.append)
    people = {name: await call.speaker(name, camera=(160, 120)) for name in "abcde"}
    await until(lambda: len(monitor.tracks.cameras) == 5)
    call.background(people["e"].play(ana_voice.say(30)))

    async def hog():
        while True:
            time.sleep(0.2)
            await asyncio.sleep(0.02)

    hogging = call.background(hog())
    await until(lambda: reports and reports[-1].cameras_paused >= 2)
    hogging.cancel()
    assert "e" not in monitor.tracks.paused
