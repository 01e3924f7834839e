import psutil
import pytest

from floorcast.errors import FloorcastError
from floorcast_agent import local_server
from floorcast_agent.local_server import LocalServer, find_server


@pytest.mark.room
def test_it_listens_on_loopback_only_and_shows_no_secret(monkeypatch):
    monkeypatch.setenv("LIVEKIT_KEYS", "not a key list")
    before = set(psutil.Process().children())
    with LocalServer() as server:
        (process,) = set(psutil.Process().children()) - before
        assert {connection.laddr.ip for connection in process.net_connections()} == {"127.0.0.1"}
        assert server.api_secret not in f"{process.cmdline()} {server!r}"
    assert not process.is_running()


@pytest.fixture
def only_program(monkeypatch, tmp_path):
    """Makes a script the only thing on PATH, with an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(local_server, "user_cache_path", lambda name: tmp_path / name)

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return write


def test_one_on_path_is_used_and_its_failure_is_named(only_program):
    path = only_program("livekit-server", "echo could not parse config; exit 1")
    assert find_server() == path
    with pytest.raises(FloorcastError, match="did not start: could not parse config"):
        LocalServer().start()


def test_go_builds_it_once(only_program):
    go = only_program("go", 'echo "$2" > "$GOBIN/server"')
    built = find_server()
    assert local_server.VERSION in built.read_text()
    go.unlink()
    assert find_server() == built


@pytest.mark.parametrize("go", [None, 'echo > "$GOBIN/server"; echo no network >&2; exit 1'])
def test_without_a_working_go_the_installer_is_named(only_program, go):
    if go:
        only_program("go", go)
    for _ in range(2):
        with pytest.raises(FloorcastError, match="livekit#install"):
            find_server()


def test_with_only_loopback_it_says_so_at_once(monkeypatch):
    monkeypatch.setattr(psutil, "net_if_stats", dict)
    with pytest.raises(FloorcastError, match="besides loopback"):
        LocalServer()
