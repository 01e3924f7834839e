"""A livekit-server whose media goes through a relay that loses and delays packets."""

import asyncio
import random
import socket

from floorcast_agent.local_server import LocalServer

_RELAY = "127.0.0.2"


class ServerBehindRelay(LocalServer):
    """It tells clients the relay's address. Unlike netem, this needs no privileges."""

    def __init__(self):
        super().__init__()
        self.loss = self.jitter = 0.0
        self.passed = self.lost = 0
        self._random = random.Random(0)
        self._sockets = {}

    def _config(self):
        config = super()._config()
        # With ICE lite, the server opens no path of its own to the clients.
        config["rtc"] |= {"node_ip": _RELAY, "use_ice_lite": True}
        return config

    async def __aenter__(self):
        self._front = self._listen((_RELAY, self._media_port), self._from_client)
        return self.__enter__()

    async def __aexit__(self, *_):
        self.__exit__()
        for each in (self._front, *self._sockets.values()):
            asyncio.get_running_loop().remove_reader(each)
            each.close()

    def _listen(self, address, on_packet):
        end = socket.socket(type=socket.SOCK_DGRAM)
        end.bind(address)
        asyncio.get_running_loop().add_reader(end, lambda: on_packet(*end.recvfrom(2048)))
        return end

    def _from_client(self, packet, client):
        if client not in self._sockets:
            self._sockets[client] = self._listen(
                (_RELAY, 0), lambda answer, _: self._forward(self._front, answer, client)
            )
        self._forward(self._sockets[client], packet, ("127.0.0.1", self._media_port))

    def _forward(self, end, packet, address):
        if self._random.random() < self.loss:
            self.lost += 1
            return
        self.passed += 1
        delay = self._random.uniform(0, self.jitter)
        asyncio.get_running_loop().call_later(delay, _send, end, packet, address)


def _send(end, packet, address):
    if end.fileno() >= 0:
        end.sendto(packet, address)
