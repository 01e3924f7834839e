"""The whole published stack in a real room. The stand-in weights show the wiring, not accuracy."""

import itertools

import pytest

from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile, VideoChunk
from floorcast.units import SAMPLE_RATE
from tests.support.rooms import Command, until

pytestmark = pytest.mark.room
SECONDS = 6


async def test_join_with_the_published_models(converted, call, shared):
    for name in ("cast", "mimi", "firered", "ecapa"):
        converted(name)
    scene = shared / "data/av-scenes/02_pair.mp4"
    chunks = itertools.takewhile(lambda chunk: chunk.time < SECONDS, MediaFile(scene))
    pictures = [(c.time, c.picture) for c in chunks if isinstance(c, VideoChunk)]
    flags = ["--models", "published", "--faces", shared / "models/yunet", "--device", "cpu"]
    viewer = await call.viewer()
    with Command(call.server, "join", call.name, *flags, "--enroll", f"ana={scene}") as agent:
        state = await viewer.next("state", timeout=120)
        assert state.models == {"voice": "firered", "asd": "cast", "faces": "yunet"}
        size = (pictures[0][1].width, pictures[0][1].height)
        ana = await call.speaker("ana", camera=size)
        await ana.wait_for_subscriber()
        assert (await viewer.next("enrolled", "ana")).source == "given"

        def scored_pairs():
            seen = [p.faces for state in viewer.of("state") for p in state.participants]
            return {tuple(face.p for face in faces) for faces in seen if len(faces) == 2}

        for _ in range(5):
            await ana.play(read_audio(scene)[: SECONDS * SAMPLE_RATE], pictures)
            if len(scored_pairs()) > 1:
                break
        assert len(scored_pairs()) > 1, agent.errors
        assert all(0 < p < 1 for pair in scored_pairs() for p in pair)

        assert "voice" in (await viewer.next("speech_started", "ana")).evidence
        await until(lambda: len(viewer.of("speech_ended")) == len(viewer.of("speech_started")))
        assert not [line for line in agent.errors if "Traceback" in line]
