import asyncio
import re
import signal
from dataclasses import replace

import pytest

from floorcast_agent.connection import LiveKitServer
from floorcast_agent.local_server import LocalServer, free_port
from tests.support.programs import program
from tests.support.rooms import Call, Command, until

pytestmark = pytest.mark.room


async def one_line(command):
    with command:
        assert await command.exit_code() == 1
    (line,) = [line for line in command.errors if "YuNet" not in line]
    assert not command.output
    return line


@pytest.mark.parametrize("arguments", [("join", "lobby"), ("worker",)])
async def test_a_server_that_cannot_be_used_gives_one_line(livekit_server, arguments):
    server = LiveKitServer(*livekit_server.environment.values())
    wrong_secret = "wrong-" * 8
    cases = {
        "set LIVEKIT_URL, LIVEKIT_API_KEY, LIVEKIT_API_SECRET": Command(None, *arguments),
        "set LIVEKIT_API_KEY to": Command(server, *arguments, LIVEKIT_API_KEY=""),
        "must start with ws://": Command(server, *arguments, LIVEKIT_URL="localhost:7880"),
        "cannot connect to LiveKit at 127.0.0.1": Command(
            replace(server, url=f"ws://127.0.0.1:{free_port()}"), *arguments
        ),
        "refused LIVEKIT_API_KEY": Command(replace(server, api_secret=wrong_secret), *arguments),
    }
    for cause, command in cases.items():
        line = await one_line(command)
        assert cause in line and wrong_secret not in line


async def test_an_unreadable_enrolment_gives_one_line(livekit_server):
    command = Command(livekit_server, "join", "lobby", "--enroll", "ana=missing.wav")
    assert "cannot read missing.wav" in await one_line(command)


async def test_events_go_to_stdout_and_nothing_leaves_the_machine(call, ana_voice, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=connect,sendto,sendmsg,sendmmsg,write,writev"
    watch = ("-f", "-yy", "-s0", "--seccomp-bpf", "-e", calls, "-o", trace)
    viewer = await call.viewer()
    ana = await call.speaker("ana")
    arguments = ("join", call.name, "--faces", "mtcnn")
    with Command(call.server, *arguments, prefix=(program("strace"), *watch)) as agent:
        await agent.says("joined")
        call.background(ana.play(ana_voice.say(20)))
        await viewer.next("speech_started", "ana")
        await call.end()
        assert await agent.exit_code() == 0
    assert agent.events[: len(viewer.events)] == viewer.events
    assert call.server.api_secret not in "".join(agent.errors)
    # WebRTC finds its default interface by connecting a UDP socket, which sends nothing.
    sent = re.sub(r"connect\(\d+<UDP.*", "", trace.read_text())
    named = re.findall(r'inet_(?:addr|pton)\([^"]*"([^"]+)"', sent)
    addresses = {*named, *re.findall(r"->(\S+):\d+\]>", sent)}
    assert addresses == {"127.0.0.1"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_stopping_it_ends_the_speech_for_everybody(call, ana_voice, stop):
    viewer = await call.viewer()
    ana = await call.speaker("ana")
    with Command(call.server, "join", call.name, "--no-video") as agent:
        await agent.says("joined")
        call.background(ana.play(ana_voice.say(20)))
        await viewer.next("speech_started", "ana")
        agent.process.send_signal(stop)
        assert await agent.exit_code() == 0
    assert (await viewer.next("speech_ended", "ana")).reason == "closed"
    assert agent.events[-1].reason == "closed"
    assert "Traceback" not in "".join(agent.errors)


async def test_it_gives_way_to_another_with_its_identity(call):
    with Command(call.server, "join", call.name) as agent:
        await agent.says("joined")
        await call.connect("floorcast", agent=True)
        assert await agent.exit_code() == 1
    assert "same identity" in agent.errors[-1]


async def test_it_comes_back_after_the_server_restarts(ana_voice):
    with LocalServer() as server:
        async with Call(server) as call:
            with Command(server, "join", call.name) as agent:
                await agent.says("joined")
                ana = await call.speaker("ana")
                call.background(ana.play(ana_voice.say(20)))
                await until(lambda: "speech_started" in "".join(agent.output))
                server.stop()
                await until(lambda: "speech_ended" in "".join(agent.output))
                await asyncio.to_thread(server.start)

                viewer = await call.viewer()
                ben = await call.speaker("ben")
                await asyncio.wait_for(ben.wait_for_subscriber(), 90)
                call.background(ben.play(ana_voice.say(10, phrase=3)))
                await viewer.next("speech_started", "ben")
                await viewer.next("state")
