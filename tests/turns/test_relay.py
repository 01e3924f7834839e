"""Who holds the floor when a session hears several people, on made-up scores."""

import numpy as np
import pytest
from livekit.plugins.floorcast.audio_frames import frame_of
from livekit.plugins.floorcast.gate_lane import GateNote, GateStats
from livekit.plugins.floorcast.gate_relay import Relay

from floorcast.scores import VoiceScores


def relay(scripts, voices, transcript_at=None):
    """A script has a character for each 50 ms: # is speech. Gives (credited, from, step, mark)."""
    out, speaker, stats = [], [None], GateStats()
    joined = Relay(stats, lambda f: out.append((speaker[-1], *f.userdata["is"])), speaker.append)
    for step in range(160):
        if step == transcript_at:
            joined.transcribed(step / 20)
        for name, script in scripts.items():
            mark = script[step : step + 1]
            frame = frame_of(np.zeros((800, 1), np.int16), 16000)
            frame.userdata["is"] = name, step, mark
            p = np.full(5, mark == "#", np.float32)
            samples = voices[name][800 * step :][:800] * p[0]
            joined.push(
                name, frame, GateNote(samples, VoiceScores(p, p, p), step / 20, 0, False, bool)
            )
    return out, stats


@pytest.fixture
def voices(user, bystander):
    return {"ana": user.say(8), "ben": bystander.say(8)}


def spoken(out, name):
    return [step for _, source, step, mark in out if source == name and mark == "#"]


@pytest.mark.parametrize("start", [20, 31, 70])
def test_the_second_speaker_is_heard_from_the_first_word_and_credited(voices, start):
    out, _ = relay({"ana": "#" * 30, "ben": " " * start + "#" * 30}, voices)
    assert spoken(out, "ana") == list(range(30))
    assert spoken(out, "ben") == list(range(start, start + 30))
    assert {credited for credited, source, *_ in out if source == "ben"} == {"ben"}
    assert len(out) == pytest.approx(160, abs=1), "the stream is level with the clock again"


def test_one_short_word_waits_its_turn(voices):
    out, _ = relay({"ana": "#" * 30, "ben": " " * 33 + "#" * 4}, voices)
    assert spoken(out, "ben") == [33, 34, 35, 36]


def test_the_floor_passes_sooner_once_the_transcript_has_come(voices):
    scripts = {"ana": "#" * 30, "ben": " " * 31 + "#" * 40}
    ends = [
        next(index for index, item in enumerate(relay(scripts, voices, at)[0]) if item[1] == "ben")
        for at in (38, None)
    ]
    assert ends == pytest.approx([39, 50], abs=1)


def test_a_murmur_under_the_speaker_takes_no_turn_and_is_counted(voices):
    out, stats = relay({"ana": "#" * 60, "ben": " " * 20 + "#" * 8}, voices)
    assert {source for _, source, *_ in out} == {"ana"}
    assert stats.overlap_dropped > 0.4


def test_one_voice_in_two_microphones_is_heard_once_and_credited_to_the_nearer(user):
    voice = " " * 40 + "#" * 60
    voices = {"far": user.say(8) / 5, "near": user.say(8)}
    out, _ = relay({"far": voice, "near": voice}, voices)
    heard = spoken(out, "far") + spoken(out, "near")
    assert set(heard) == set(range(40, 100)) and len(heard) <= 60 + 6
    assert out[-1][0] == "near"
