"""Real rooms on a real livekit-server that listens on loopback only."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import aiohttp
from livekit import api
from prometheus_client.parser import text_string_to_metric_families

from floorcast.floor.events import EVENTS, TOPIC
from floorcast_agent.local_server import free_port
from floorcast_agent.playback import Playback


async def until(condition, timeout=30.0):
    """Waits for `condition()` to be true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        await asyncio.sleep(0.02)
    return value


class Viewer:
    """A client that keeps what arrives on Floorcast's topic."""

    def __init__(self, room):
        self.room = room
        self.events = []
        self.arrivals = []
        self.packets = []
        room.on("data_received", self._on_data)

    def _on_data(self, packet):
        if packet.topic == TOPIC:
            self.arrivals.append(time.time())
            self.packets.append(packet)
            self.events.append(EVENTS.validate_json(packet.data))

    def of(self, kind, participant=None):
        return [
            event
            for event in self.events
            if event.type == kind and (participant is None or event.participant == participant)
        ]

    def starts(self):
        """Each speech_started, as (participant, arrival)."""
        return [
            (event.participant, arrival)
            for event, arrival in zip(self.events, self.arrivals, strict=True)
            if event.type == "speech_started"
        ]

    def assert_in_order(self):
        """No `seq` is missing, and each start has had one end."""
        numbers = [event.seq for event in self.events]
        assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        for name in {event.participant for event in self.of("speech_started")}:
            edges = [
                event.type
                for event in self.events
                if event.type.startswith("speech") and event.participant == name
            ]
            assert edges == ["speech_started", "speech_ended"] * (len(edges) // 2)

    async def next(self, kind, participant=None, count=1, timeout=30.0):
        """Waits for the `count`th event of this kind."""
        await until(lambda: len(self.of(kind, participant)) >= count, timeout)
        return self.of(kind, participant)[count - 1]


class Call:
    """One room. Everybody who joined through it leaves when it closes."""

    def __init__(self, server, name=None):
        self.server = server
        self.name = name or f"room-{uuid.uuid4().hex[:8]}"
        self._closers = []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for close in reversed(self._closers):
            await close()

    async def end(self):
        """Deletes the room."""
        server = self.server
        async with api.LiveKitAPI(server.url, server.api_key, server.api_secret) as client:
            await client.room.delete_room(api.DeleteRoomRequest(room=self.name))

    def on_close(self, close):
        self._closers.append(close)

    async def connect(self, identity, **options):
        room = await self.server.connect(self.name, identity, **options)
        self.on_close(room.disconnect)
        return room

    def background(self, coroutine):
        """Runs until it ends, or until the call does."""
        task = asyncio.create_task(coroutine)

        async def cancel():
            task.cancel()
            await asyncio.wait([task])

        self.on_close(cancel)
        return task

    async def viewer(self, identity="viewer", **options):
        return Viewer(await self.connect(identity, **options))

    async def speaker(self, identity, camera=None, simulcast=False):
        """A Playback with a microphone and, given (width, height), a camera."""
        playback = Playback(await self.server.connect(self.name, identity))
        self.on_close(playback.aclose)
        await playback.publish_microphone()
        if camera:
            await playback.publish_camera(*camera, simulcast=simulcast)
        return playback


class Command:
    """A `floorcast` command in a process of its own."""

    def __init__(self, server, *arguments, prefix=(), **variables):
        self.output, self.errors = [], []
        self.process = subprocess.Popen(
            [*prefix, Path(sys.executable).with_name("floorcast"), *map(str, arguments)],
            env=os.environ | (server.environment if server else {}) | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        self._readers = [
            threading.Thread(target=_read_lines, args=pair, daemon=True)
            for pair in ((self.process.stdout, self.output), (self.process.stderr, self.errors))
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def events(self):
        return [EVENTS.validate_json(line) for line in list(self.output)]

    async def says(self, text, count=1, timeout=90.0):
        def said():
            enough = sum(text in line for line in self.errors) >= count
            assert enough or self.process.poll() is None, self.errors
            return enough

        await until(said, timeout)

    async def exit_code(self, timeout=90.0):
        await until(lambda: not any(reader.is_alive() for reader in self._readers), timeout)
        return self.process.wait()

    def kill(self):
        """With its children, as when a machine is lost."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _read_lines(stream, lines):
    with stream:
        for line in stream:
            lines.append(line.rstrip("\n"))


class Worker(Command):
    """It believes that it has many cores, so that a busy test machine does not make it full."""

    def __init__(self, server, *arguments):
        self.port, self.metrics_port = free_port(), free_port()
        ports = ("--port", self.port, "--metrics-port", self.metrics_port)
        arguments += ("--load-threshold", 1)
        super().__init__(server, "worker", *ports, *arguments, NUM_CPUS="16")

    async def ready(self):
        await self.says("registered")

    async def get(self, path):
        port = self.metrics_port if path == "/metrics" else self.port
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
            return response.status, await response.text()

    async def metric(self, name, **labels):
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    async def metric_reaches(self, value, name, **labels):
        async with asyncio.timeout(30):
            while await self.metric(name, **labels) != value:
                await asyncio.sleep(0.2)
