"""The main job: real clips go in as three participants, and a fourth client learns who speaks."""

import asyncio
import json
from itertools import takewhile

import numpy as np
import pytest

from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.units import FRAME_RATE, SAMPLE_RATE
from tests.support.rooms import until

pytestmark = pytest.mark.room

# Each one's clip, when it starts in the call, and how much of it is played.
SCRIPT = {
    "ana": ("av/eval-only/address/address-5_211.mp4", 1.0, 2.8),
    "ben": ("av/eval-only/address/address-6_212.mp4", 4.6, 3.2),
    "studio": ("av-scenes/01_studio3.mp4", 8.0, 5.4),
}
LENGTH = 14.4
SPEECH = {"ana": (1.24, 3.8), "ben": (4.64, 7.6), "studio": (9.0, 13.2)}


def part(path, start, seconds):
    """A clip amid silence, its first and last pictures held before and after."""
    chunks = takewhile(lambda chunk: chunk.time < seconds, MediaFile(path).video())
    frames = [chunk.picture for chunk in chunks]
    times = np.arange(0, LENGTH, 1 / FRAME_RATE)
    shown = np.round((times - start) * FRAME_RATE).clip(0, len(frames) - 1).astype(int)
    sound = read_audio(path)[: round(seconds * SAMPLE_RATE)]
    pictures = [(time, frames[index]) for time, index in zip(times, shown, strict=True)]
    return np.pad(sound, (round(start * SAMPLE_RATE), 0)), pictures


def overlap(spans, others):
    return sum(max(0, min(b, d) - max(a, c)) for a, b in spans for c, d in others)


async def test_a_fourth_client_learns_which_participant_and_which_face_speaks(
    call, shared, start_monitor
):
    viewer = await call.viewer()
    await start_monitor()
    parts = {name: part(shared / "data" / clip, *when) for name, (clip, *when) in SCRIPT.items()}
    players = {}
    for name, (_, pictures) in parts.items():
        first = pictures[0][1]
        players[name] = await call.speaker(name, (first.width, first.height))
        await players[name].wait_for_subscriber()
    await asyncio.gather(*(players[name].play(*parts[name]) for name in SCRIPT))
    await until(lambda: len(viewer.of("speech_started")) == len(viewer.of("speech_ended")))
    zero = players["ana"].started_at

    def spans(events):
        return [(event.start - zero, event.end - zero) for event in events]

    viewer.assert_in_order()
    senders = {
        packet.participant.identity
        for packet, event in zip(viewer.packets, viewer.events, strict=True)
        if event.type != "state"
    }
    assert senders == {"floorcast"}
    for name, (start, end) in SPEECH.items():
        heard = spans(viewer.of("speech_ended", name))
        assert overlap(heard, [(start, end)]) > 0.7 * (end - start), (name, heard)
        assert start - 0.3 < heard[0][0] and heard[-1][1] < end + 1.0, (name, heard)
        assert viewer.of("face_ended", name), name

    scene = json.loads((shared / "data/av-scenes/01_studio3.json").read_text())
    turns = [[tuple(8.0 + time for time in face["speaking"][0])] for face in scene["faces"]]
    seen = [
        spans(
            event
            for event in viewer.of("face_ended", "studio")
            if int(3 * (event.box[0] + event.box[2] / 2)) == tile
        )
        for tile in range(3)
    ]
    for tile in range(3):
        with_each_turn = [overlap(seen[tile], turn) for turn in turns]
        assert np.argmax(with_each_turn) == tile and with_each_turn[tile] > 0.5, (tile, seen)

    framed = [
        subject.participant for event in viewer.of("focus_changed") for subject in event.subjects
    ]
    assert set(framed) == set(SCRIPT) and framed[-1] == "studio"
