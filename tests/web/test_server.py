"""The page's server, through a real HTTP and WebSocket client."""

import asyncio
import json
from contextlib import suppress

import aiohttp
import pytest
from aiortc import AudioStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from yarl import URL

from floorcast.errors import FloorcastError
from floorcast_agent.web import guest, server, visit
from floorcast_agent.web.access import Access
from floorcast_agent.web.viewer import Viewer
from tests.support.rooms import until

TOKEN = "a-token-of-some-length"


@pytest.fixture
async def client(stack):
    jar = aiohttp.CookieJar(unsafe=True)
    return await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=jar))


async def status(client, url, **headers):
    async with client.get(url, headers=headers) as response:
        return response.status


async def reply(socket, *kinds):
    async with asyncio.timeout(30):
        async for message in socket:
            if message.type == aiohttp.WSMsgType.TEXT and message.json()["kind"] in kinds:
                return message.json()


async def offer(socket, stack):
    """Offers a silent microphone, as a browser would. Gives the peer and the server's reply."""
    peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
    stack.push_async_callback(peer.close)
    peer.addTrack(AudioStreamTrack())
    await peer.setLocalDescription()
    await socket.send_json({"kind": "offer", "sdp": peer.localDescription.sdp})
    return peer, await reply(socket, "answer", "left")


async def join(socket, stack, engine):
    peer, answer = await offer(socket, stack)
    await peer.setRemoteDescription(RTCSessionDescription(answer["sdp"], "answer"))
    await until(engine.floor.participants)
    return answer


async def test_the_default_is_loopback_with_nothing_from_elsewhere(serve, client):
    page = await serve()
    assert URL(page.url).host == "127.0.0.1"
    async with client.get(page.url) as response:
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        assert "<title>Floorcast" in await response.text()


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "10.1.2.3", "[bad"])
async def test_another_host_name_is_refused(serve, client, host):
    assert await status(client, (await serve()).url, Host=host) in (400, 403)


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1"])
async def test_another_origin_gets_no_feed(serve, client, origin):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await client.ws_connect((await serve()).url + "feed", origin=origin)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.168.1.5", "studio.example"])
def test_any_address_but_loopback_gets_a_token(host):
    access = Access(host)
    assert len(access.token) >= 32 and access.link(host, 80).endswith(access.token)


def test_a_short_token_is_refused():
    with pytest.raises(FloorcastError, match="at least 16"):
        Access("0.0.0.0", "secret")


async def test_behind_a_proxy_every_path_needs_the_token(serve, client):
    link = URL((await serve(allowed_hosts=("call.example",))).url)
    for path in ("/", "/feed", "/static/main.js"):
        assert await status(client, link.with_path(path)) == 401
        assert await status(client, link.with_path(path).with_query(token="wröng")) == 401
    assert await status(client, link, Host="call.example", Origin="https://call.example") == 200
    assert await status(client, link.with_path("/static/main.js")) == 200


async def test_a_page_shared_by_token_cannot_pin(serve, client, engine):
    engine.join("a")
    link = URL((await serve(token=TOKEN)).url)
    async with client.ws_connect(link.with_path("/feed", keep_query=True)) as socket:
        await socket.send_json({"kind": "pin", "participant": "a"})
        assert "cannot pin" in (await reply(socket, "error"))["message"]
    assert engine.floor.director.pinned is None


async def test_a_taken_port_is_named(serve, engine):
    options = server.PageOptions(port=URL((await serve()).url).port)
    with pytest.raises(FloorcastError, match=f"port {options.port}: .*ddress already in use"):
        await server.Page(engine, options).__aenter__()


async def test_bad_requests_are_answered_and_a_huge_one_closes(serve, client, engine):
    page = await serve()
    offers = ["", "m=audio", "m=audio 9\nm=audio 9", "v=0\r\nm=audio 9 RTP/AVP 0\r\n"]
    requests = [{"kind": "enrol"}, {"kind": "pin", "participant": "nobody"}, {"kind": 1}, []]
    async with client.ws_connect(page.url + "feed") as socket:
        for request in [*requests, *({"kind": "offer", "sdp": sdp} for sdp in offers)]:
            await socket.send_json(request)
            assert (await reply(socket, "error", "left"))["message"]
        await socket.send_str("x" * (server.MAX_REQUEST_BYTES + 1))
        with suppress(ConnectionError):
            await reply(socket)
        assert socket.closed
    assert not page.guests and not engine.floor.participants()


async def test_viewers_and_cameras_are_limited(serve, client, stack, monkeypatch):
    monkeypatch.setattr(server, "MAX_VIEWERS", 2)
    monkeypatch.setattr(visit, "MAX_GUESTS", 1)
    url = (await serve()).url + "feed"
    first, second = [await stack.enter_async_context(client.ws_connect(url)) for _ in range(2)]
    with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
        await client.ws_connect(url)
    assert (await offer(first, stack))[1]["kind"] == "answer"
    assert "limited to 1" in (await offer(second, stack))[1]["message"]


async def test_an_offer_that_never_connects_frees_its_place(serve, client, stack, monkeypatch):
    monkeypatch.setattr(guest, "_CONNECT_SECONDS", 0.2)
    page = await serve()
    async with client.ws_connect(page.url + "feed") as socket:
        await offer(socket, stack)
        assert "no media arrived" in (await reply(socket, "left"))["message"]
        assert not page.guests


async def test_a_guest_needs_no_stun_and_leaves_with_its_page(serve, client, stack, engine):
    page = await serve()
    async with client.ws_connect(page.url + "feed") as socket:
        sdp = (await join(socket, stack, engine))["sdp"]
        assert "127.0.0.1" in sdp and "typ srflx" not in sdp
    await until(lambda: not page.guests and not engine.floor.participants())


async def test_a_silent_enrolment_says_so(serve, client, stack, engine, monkeypatch):
    monkeypatch.setattr(guest, "ENROLMENT_SECONDS", 2)
    async with client.ws_connect((await serve()).url + "feed") as socket:
        await join(socket, stack, engine)
        await socket.send_json({"kind": "enrol"})
        answer = await reply(socket, "error", "enrolled")
        assert "silent" in answer["message"] or "speech" in answer["message"]


def test_a_page_that_does_not_read_costs_bounded_memory():
    viewer = Viewer(None)
    for number in range(1000):
        viewer.send(json.dumps(number))
        viewer.show([b"picture"])
    assert viewer.dropped == 750 + 999


async def test_pictures_wait_for_the_page_to_show_them(serve, client, engine):
    engine.join("a")
    async with client.ws_connect((await serve()).url + "feed") as socket:

        async def pictures_until_quiet():
            pictures = ticks = 0
            while not pictures or ticks < 50:
                if (await socket.receive()).type == aiohttp.WSMsgType.BINARY:
                    pictures, ticks = pictures + 1, 0
                ticks += 1
            return pictures

        assert await pictures_until_quiet() == 3
        await socket.send_json({"kind": "shown"})
        assert await pictures_until_quiet() == 1
