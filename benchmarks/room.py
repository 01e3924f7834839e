"""A real room with the agent on one core, beside a client that only receives the same tracks.

The server and the talkers run on the same machine. Start-up and memory are measured on a worker.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from livekit import rtc

from floorcast.floor.hysteresis import SpeechOptions
from floorcast_agent.connection import LiveKitServer
from floorcast_agent.local_server import LocalServer
from tests.support.crowd import Crowd, delays, percentile
from tests.support.rooms import Call, Command, Worker

SHARED = Path("../shared")
CAMERA = (640, 360)
# Talkers, their camera, and seconds between each one's turns: three or four speak at any time.
ROOMS = {"audio": (24, None, 8.0), "video": (8, CAMERA, 3.0), "small": (3, CAMERA, 3.6)}
WARM_UP = 4
ONE_CORE = ("taskset", "-c", str(max(os.sched_getaffinity(0))))


async def only_receive(name):
    """LiveKit's client as it comes, but with audio frames as long as the agent's."""
    room = await LiveKitServer.from_environment().connect(name, "receiver", subscribe=True)

    async def discard(track):
        if track.kind == rtc.TrackKind.KIND_AUDIO:
            stream = rtc.AudioStream(track, sample_rate=16_000, frame_size_ms=40)
        else:
            stream = rtc.VideoStream(track)
        async for _ in stream:
            pass

    async with asyncio.TaskGroup() as group:
        room.on("track_subscribed", lambda track: group.create_task(discard(track)))
        print(flush=True)
        await asyncio.Event().wait()


async def cost(process, crowd, seconds):
    """Cores that the process uses while the crowd talks, and the crowd's turns."""
    await crowd.talk(WARM_UP)
    before, started = sum(process.cpu_times()[:2]), time.monotonic()
    turns = await crowd.talk(seconds)
    return (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - started), turns


async def real_room(kind, seconds):
    count, camera, period = ROOMS[kind]
    with LocalServer() as server:
        async with Call(server) as call:
            viewer = await call.viewer()
            crowd = Crowd(call, SHARED, period, crisp=True)
            await crowd.join(count, camera)
            with Command(server, "join", call.name, prefix=ONE_CORE) as agent:
                await agent.says("joined")
                ours, turns = await cost(psutil.Process(agent.process.pid), crowd, seconds)
                seen = sum(bool(each.faces) for each in viewer.of("state")[-1].participants)
            command = [*ONE_CORE, sys.executable, "-m", __spec__.name, "--only-receive", call.name]
            environment = os.environ | server.environment
            with psutil.Popen(command, env=environment, stdout=subprocess.PIPE) as receiver:
                try:
                    await asyncio.to_thread(receiver.stdout.readline)
                    floor, _ = await cost(receiver, crowd, seconds / 3)
                finally:
                    receiver.kill()
    late = delays(turns, viewer.starts())
    heard = 1000 * (late[np.isfinite(late)] - SpeechOptions.min_speech_duration)
    print(
        f"{f'{count} with 360p video' if camera else f'{count} audio':20}"
        f"{ours:7.2f}{floor:10.2f}{ours / floor:7.2f}"
        f"{percentile(heard, 50):8.0f}{percentile(heard, 99):6.0f}"
        f"{f'{len(heard)}/{len(late)}':>10}{seen:7}",
        flush=True,
    )


async def start_up():
    with LocalServer() as server, Worker(server) as worker:
        await worker.ready()
        waits = []
        for _ in range(3):
            await asyncio.sleep(2)
            async with Call(server) as call:
                started = time.time()
                viewer = await call.viewer()
                await viewer.next("state")
                waits.append(viewer.arrivals[0] - started)
                await call.end()
        async with Call(server) as call:
            crowd = Crowd(call, SHARED, period=4)
            await crowd.join(4, CAMERA)
            await crowd.talk(8)
            parent = psutil.Process(worker.process.pid)
            everything = [each.memory_full_info() for each in (parent, *parent.children(True))]
            job = max(parent.children(True), key=psutil.Process.num_threads).memory_full_info()
    print(f"first event, from the first person's connecting: {max(waits):.2f} s (target: 1)")
    print(
        f"job for four with video: {job.rss / 1e6:.0f} MB resident (target: 300), of which "
        f"{job.uss / 1e6:.0f} its own; whole worker: {sum(m.pss for m in everything) / 1e6:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"{', '.join(ROOMS)} or start-up")
    parser.add_argument("--seconds", type=float, default=24)
    parser.add_argument("--only-receive", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only_receive:
        asyncio.run(only_receive(arguments.only_receive))
    rows = arguments.rows or ["audio", "video", "start-up"]
    if rooms := [row for row in rows if row != "start-up"]:
        print("Cores in use, and the event delay in ms (target: p99 under 300): from sending the")
        print("audio that confirms a start to speech_started at a client.")
        print(f"{'':20}{'agent':>7}{'receiver':>10}{'ratio':>7}{'median':>8}{'p99':>6}", end="")
        print(f"{'heard':>10}{'faces':>7}")
        for kind in rooms:
            asyncio.run(real_room(kind, arguments.seconds))
    if "start-up" in rows:
        asyncio.run(start_up())


if __name__ == "__main__":
    main()
