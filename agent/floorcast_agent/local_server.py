"""A private livekit-server that listens on loopback only, for the demo, tests and benchmarks."""

import json
import logging
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

import psutil
from platformdirs import user_cache_path

from floorcast.errors import FloorcastError
from floorcast_agent.connection import LiveKitServer

VERSION = "v1.13.5"
_MODULE = f"github.com/livekit/livekit-server/cmd/server@{VERSION}"
_INSTALLER = "https://github.com/livekit/livekit#install"
_LOOPBACK = "127.0.0.1"
_START_SECONDS = 30.0
# Variables that the server would let override its configuration.
_OVERRIDES = ("LIVEKIT_", "REDIS_", "NODE_IP", "UDP_PORT")

logger = logging.getLogger("floorcast")


def find_server() -> Path:
    """The livekit-server on PATH, or else one that Go builds into the user's cache, once."""
    if on_path := shutil.which("livekit-server"):
        return Path(on_path)
    folder = user_cache_path("floorcast") / f"livekit-server-{VERSION}"
    name = "server.exe" if os.name == "nt" else "server"
    if not (folder / name).exists():
        _install(folder, name)
    return folder / name


def _install(folder: Path, name: str) -> None:
    go = shutil.which("go")
    if go is None:
        raise FloorcastError(f"no livekit-server on PATH and no Go to build one: see {_INSTALLER}")
    logger.warning(
        "Building livekit-server %s with Go, once. It takes a few minutes; "
        "`floorcast demo --no-livekit` needs no server.",
        VERSION,
    )
    folder.mkdir(parents=True, exist_ok=True)
    # Built aside and then moved, so that an interrupted build leaves no broken program.
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        built = subprocess.run(
            [go, "install", _MODULE], env=os.environ | {"GOBIN": aside}, capture_output=True
        )
        if built.returncode:
            cause = _last_line(built.stderr)
            raise FloorcastError(f"Go could not build livekit-server ({cause}): see {_INSTALLER}")
        Path(aside, name).replace(folder / name)


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]


def _require_interface() -> None:
    """LiveKit's client sends nothing from loopback, even to it, and takes a minute to give up."""
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    if not any(
        address.family == socket.AF_INET and not address.address.startswith("127.")
        for name, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if name in up
    ):
        raise FloorcastError("LiveKit's client needs a network interface besides loopback")


def free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind((_LOOPBACK, 0))
        return int(probe.getsockname()[1])


class LocalServer(LiveKitServer):
    """Use it in a `with`. After `stop`, `start` brings it back at the same address."""

    def __init__(self) -> None:
        _require_interface()
        self._program = find_server()
        self._port = free_port()
        self._media_port = free_port(socket.SOCK_DGRAM)
        self._process: subprocess.Popen[bytes] | None = None
        self._stun = socket.socket(type=socket.SOCK_DGRAM)
        self._stun.bind((_LOOPBACK, 0))
        super().__init__(f"ws://{_LOOPBACK}:{self._port}", "local", secrets.token_urlsafe(32))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._stun.close()

    def start(self) -> None:
        # In the environment, the secret does not show in the process list.
        settings = {k: v for k, v in os.environ.items() if not k.startswith(_OVERRIDES)}
        settings["LIVEKIT_CONFIG"] = json.dumps(self._config())
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen([self._program], env=settings, stdout=log, stderr=log)
            deadline = time.monotonic() + _START_SECONDS
            while not self._listening():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    log.seek(0)
                    raise FloorcastError(f"livekit-server did not start: {_last_line(log.read())}")
                time.sleep(0.02)

    def stop(self) -> None:
        if self._process is not None:
            # Asked politely, it would wait for every participant to leave. It keeps no files.
            self._process.kill()
            self._process.wait()
            self._process = None

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((_LOOPBACK, self._port)) == 0

    def _config(self) -> dict[str, object]:
        return {
            "port": self._port,
            "bind_addresses": [_LOOPBACK],
            "keys": {self.api_key: self.api_secret},
            "logging": {"level": "error"},
            "rtc": {
                "node_ip": _LOOPBACK,
                "use_external_ip": False,
                "udp_port": self._media_port,
                "tcp_port": 0,
                "enable_loopback_candidate": True,
                "ips": {"includes": ["127.0.0.0/8"]},
                # With an empty list, clients would be sent to public STUN servers. This one never
                # answers. It cannot be the media port: clients would ignore media from there.
                "stun_servers": [f"{_LOOPBACK}:{self._stun.getsockname()[1]}"],
            },
        }
