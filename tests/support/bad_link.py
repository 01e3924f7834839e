"""A test host in its own network namespace, joined to a livekit-server by a bad link.

wirefilter carries the packets between two tap devices, because not every kernel has netem.
"""

import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from floorcast_agent.local_server import LocalServer
from tests.support.programs import program, unavailable

# From the range set aside for testing network devices (RFC 2544). Both ends are on this machine.
_NETWORK, _NEAR, _FAR = "198.18.0.0/30", "198.18.0.1", "198.18.0.2"


def _run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class _Server(LocalServer):
    """It listens on the link's near end, which this namespace reaches directly."""

    def _config(self):
        config = super()._config()
        config["bind_addresses"].append(_NEAR)
        config["rtc"] |= {"node_ip": _NEAR, "ips": {"includes": [f"{_NEAR}/32"]}}
        return config


@dataclass
class BadLink:
    server: LocalServer
    prefix: tuple[str, ...]
    """Runs a command on the far host."""

    @property
    def far_environment(self):
        url = self.server.url.replace("127.0.0.1", _NEAR)
        return self.server.environment | {"LIVEKIT_URL": url}

    def lose(self, percent):
        """Of all packets from now on, in each direction, signalling included."""
        rule = f"numgen random mod 100 <= {percent - 1} counter drop;"
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {rule} }};"
            for hook in ("input", "postrouting")
        )
        _run(*self.prefix, "nft", f"flush ruleset; table ip link {{ {chains} }}")

    def lost(self):
        words = _run(*self.prefix, "nft", "list ruleset").split()
        return sum(int(words[i + 1]) for i, word in enumerate(words) if word == "packets")


@contextmanager
def bad_link(folder, delay_ms, jitter_ms):
    """Each packet takes `delay_ms`, give or take `jitter_ms`."""
    for name in ("ip", "nft", "vde_switch", "wirefilter"):
        program(name)
    if os.geteuid():
        unavailable("needs root, to make a network namespace")
    host = f"fc{os.getpid()}"
    near, far, hub = f"{host}a", f"{host}b", folder / "hub"
    inside = ("ip", "netns", "exec", host)
    with ExitStack() as stack:

        def start(*command, until):
            # Both programs stop when their input ends.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            while not until():
                assert process.poll() is None, command
                time.sleep(0.02)

        # Should the link die, nothing meant for it may take the default route.
        dead_end = ("blackhole", _NETWORK, "metric", "9999")
        _run("ip", "route", "replace", *dead_end)
        stack.callback(_run, "ip", "route", "delete", *dead_end)
        _run("ip", "netns", "add", host)
        stack.callback(_run, "ip", "netns", "delete", host)
        start(
            *("vde_switch", "--hub", "--tap", near, "--sock", hub),
            until=lambda: (hub / "ctl").exists() and near in _run("ip", "link"),
        )
        start(
            *(*inside, "wirefilter", "-v", f"{hub}:tap://{far}", "-d", f"{delay_ms}+{jitter_ms}"),
            until=lambda: far in _run(*inside, "ip", "link"),
        )
        for prefix, tap, address in (((), near, _NEAR), (inside, far, _FAR)):
            _run(*prefix, "ip", "address", "add", f"{address}/30", "dev", tap)
            _run(*prefix, "ip", "link", "set", tap, "up")
        _run(*inside, "ip", "link", "set", "lo", "up")
        yield BadLink(stack.enter_context(_Server()), inside)
