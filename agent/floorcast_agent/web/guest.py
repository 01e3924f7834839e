"""A browser's camera and microphone, received over WebRTC with no server in between."""

import asyncio
import contextlib
import re
from collections.abc import Callable

import aioice.ice
import av
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from av.video.reformatter import VideoReformatter
from livekit.plugins.floorcast.room_engine import RoomEngine

from floorcast.errors import FloorcastError
from floorcast.media.file import picture_from_av
from floorcast.media.resampler import Resampler

ENROLMENT_SECONDS = 6.0
_CONNECT_SECONDS = 20.0
_CANDIDATES = re.compile(r"^a=(candidate:|end-of-candidates).*\n?", re.MULTILINE)
_network_addresses = aioice.ice.get_host_addresses


def _host_addresses(use_ipv4: bool, use_ipv6: bool) -> list[str]:
    """aioice leaves out loopback, and has no option for it. Offline, there is nothing else."""
    return [*_network_addresses(use_ipv4, use_ipv6), "127.0.0.1"]


aioice.ice.get_host_addresses = _host_addresses


class Guest:
    """One participant of the engine, for as long as `attend` runs."""

    def __init__(self, engine: RoomEngine, name: str) -> None:
        self.name = name
        self._engine = engine

    async def attend(self, offer: str, on_answer: Callable[[str], None]) -> None:
        """Answers the offer, and receives until cancelled or the browser hangs up."""
        # Without the empty list, aiortc would ask a public STUN server.
        peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        tracks: list[MediaStreamTrack] = []
        peer.on("track", tracks.append)
        connected = asyncio.Event()

        @peer.on("connectionstatechange")
        def on_state() -> None:
            if peer.connectionState == "connected":
                connected.set()

        readers: list[asyncio.Task[None]] = []
        try:
            on_answer(await _answer(peer, offer, tracks))
            try:
                await asyncio.wait_for(connected.wait(), _CONNECT_SECONDS)
            except TimeoutError:
                raise FloorcastError("no media arrived: UDP to Floorcast may be blocked") from None
            self._engine.join(self.name)
            readers = [asyncio.create_task(self._read(track)) for track in tracks]
            await asyncio.gather(*readers)
        finally:
            for reader in readers:
                reader.cancel()
            self._engine.leave(self.name)
            # The next guest to get this name is somebody else.
            await self._engine.enroll(self.name, None)
            await asyncio.shield(peer.close())

    async def enrol(self) -> None:
        """Learns the voice of the next few seconds. The recording is not kept."""
        samples = await self._engine.record(self.name, ENROLMENT_SECONDS)
        await self._engine.enroll(self.name, samples)

    async def _read(self, track: MediaStreamTrack) -> None:
        resampler, reformatter = Resampler(), VideoReformatter()
        with contextlib.suppress(MediaStreamError):
            while True:
                frame = await track.recv()
                if isinstance(frame, av.VideoFrame):
                    self._engine.push_picture(self.name, picture_from_av(frame, reformatter))
                elif isinstance(frame, av.AudioFrame):
                    self._engine.push_audio(self.name, resampler.convert_frame(frame))


async def _answer(peer: RTCPeerConnection, offer: str, tracks: list[MediaStreamTrack]) -> str:
    sections = sorted(re.findall(r"^m=(\S*)", offer, re.MULTILINE))
    if sections not in (["audio"], ["audio", "video"]):
        raise FloorcastError("an offer must have one microphone and at most one camera")
    # The browser's own checks reveal its address. Ignoring the ones it lists means that no offer
    # can make this machine send packets, or multicast DNS queries, to anybody else.
    description = RTCSessionDescription(_CANDIDATES.sub("", offer), "offer")
    try:
        await peer.setRemoteDescription(description)
        await peer.setLocalDescription()
    except Exception as error:  # aiortc's parser raises whatever a malformed line runs into.
        raise FloorcastError("the WebRTC offer could not be used") from error
    if not any(track.kind == "audio" for track in tracks):
        raise FloorcastError("the offer sends no microphone")
    return peer.localDescription.sdp
