import json

import pytest
from livekit import rtc

from tests.support.rooms import until

pytestmark = pytest.mark.room


async def ask(room, method, payload=None, **fields):
    """The error's code, or 200."""
    try:
        await room.local_participant.perform_rpc(
            destination_identity="floorcast",
            method=f"floorcast.{method}",
            payload=json.dumps(fields) if payload is None else payload,
        )
    except rtc.RpcError as error:
        return error.code
    return 200


async def present(monitor, count):
    await until(lambda: len(monitor.engine.floor.participants()) == count)


async def test_by_default_nobody_may_pin_or_touch_another(call, start_monitor, ben_voice):
    monitor = await start_monitor()
    ana, _ = await call.speaker("ana"), await call.speaker("ben")
    await present(monitor, 2)
    await monitor.enroll("ben", ben_voice.enrolment)
    assert await ask(ana.room, "pin") == 403
    for method in ("pin", "release", "enroll", "reset"):
        assert await ask(ana.room, method, participant="ben") == 403
    assert monitor.engine.floor.director.pinned is None
    assert monitor.engine.floor.seat("ben").enrolled == "given"


async def test_an_operator_pins_and_releases(call, start_monitor):
    monitor = await start_monitor(operators=["chair", "host-*"])
    viewer = await call.viewer("host-1")
    await call.speaker("ana")
    await call.speaker("ben")
    await present(monitor, 2)
    assert await ask(await call.connect("chairman"), "pin", participant="ben") == 403
    assert await ask(viewer.room, "pin", participant="nobody") == 400
    assert await ask(viewer.room, "pin", participant="ben") == 200

    def framed():
        shots = viewer.of("focus_changed")
        return shots and [subject.participant for subject in shots[-1].subjects]

    await until(lambda: framed() == ["ben"])
    assert await ask(await call.connect("chair"), "release") == 200
    assert monitor.engine.floor.director.pinned is None


async def test_anybody_enrols_and_resets_their_own_voice(call, start_monitor, ana_voice):
    monitor = await start_monitor()
    viewer = await call.viewer()
    ana = await call.speaker("ana")
    await present(monitor, 1)
    assert await ask(ana.room, "enroll", seconds=2) == 400, "silence is no voice"

    call.background(ana.play(ana_voice.say(20)))
    assert await ask(ana.room, "enroll", seconds=3) == 200
    assert (await viewer.next("enrolled", "ana")).source == "given"
    assert await ask(ana.room, "reset", "") == 200
    assert monitor.engine.floor.seat("ana").enrolled is None


async def test_a_bad_request_is_refused(call, start_monitor):
    await start_monitor()
    ana = await call.speaker("ana")
    for payload in ("not json", "[]", '{"participant": 3}', '{"seconds": 1e9}', '{"who": "ben"}'):
        assert await ask(ana.room, "enroll", payload) == 400
    assert await ask(await call.connect("no-microphone"), "enroll") == 400


async def test_another_sender_on_the_topic_is_told_apart_and_ignored(call, start_monitor):
    viewer = await call.viewer()
    monitor = await start_monitor()
    state = await viewer.next("state")
    other = await call.connect("other")
    await until(lambda: "other" in viewer.room.remote_participants)
    copy = state.model_copy(update={"seq": 999})
    await other.local_participant.publish_data(copy.model_dump_json(), topic="floorcast")
    await until(lambda: copy in viewer.events)
    assert viewer.packets[viewer.events.index(copy)].participant.identity == "other"
    await monitor.aclose()
    assert copy not in [event async for event in monitor]
