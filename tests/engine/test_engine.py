"""The engine on real recordings."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorcast.engine import Engine
from floorcast.media.audio import read_audio
from floorcast.models import ModelOptions, load_models

RATE = 16000


def run(microphones, cuts=None, origin=0.0, enrol=None):
    models = load_models(ModelOptions())
    engine, events = Engine(models), []
    length = min(map(len, microphones.values()))
    for name in microphones:
        engine.join(name)
    for name, samples in (enrol or {}).items():
        engine.enroll(name, models.voice.enroll(samples))
    for start, end in pairwise([0, *(cuts or range(6400, length, 6400)), length]):
        for name, samples in microphones.items():
            engine.push_audio(name, samples[start:end].astype(np.float32), origin + start / RATE)
        events += engine.advance(origin + end / RATE).events
    return events + engine.close().events


def spans(events, participant):
    ended = [e for e in events if e.type == "speech_ended" and e.participant == participant]
    return [(event.start, event.end) for event in ended]


def seconds(events, participant, within=(0, np.inf)):
    return np.diff(np.clip(spans(events, participant) or [(0, 0)], *within)).sum()


@pytest.fixture(scope="module")
def voices(shared):
    """Six seconds each of eight people."""
    folder = shared / "data/speech"
    speakers = [json.loads(line) for line in (folder / "dev.jsonl").read_text().splitlines()]
    files = [speaker["file"] for speaker in speakers if speaker["frames"] > 600]
    clips = [read_audio(folder / file)[: 6 * RATE] for file in files[:8]]
    return [0.05 * clip / clip.std() for clip in clips]


@pytest.fixture(scope="module")
def across_the_room(shared):
    rooms = read_audio(shared / "data/noise/rooms.flac").reshape(-1, 8000)

    def overhear(samples, room, delay):
        far = np.convolve(samples, rooms[room, :4000])[: len(samples)]
        far = np.roll(far * 0.3 * samples.std() / far.std(), round(delay * RATE))
        return far + np.random.default_rng(room).normal(0, 3e-4, len(far))

    return overhear


@settings(max_examples=5)
@given(st.lists(st.integers(1, 6 * RATE - 1), min_size=1, max_size=30, unique=True))
def test_how_the_input_is_chunked_does_not_matter(voices, cuts):
    def decisions(events):
        return [(e.seq, e.type, e.time, getattr(e, "start", None)) for e in events]

    call = {"ana": voices[0], "bo": voices[1]}
    assert decisions(run(call, sorted(cuts))) == decisions(run(call))


def test_the_future_changes_no_event(voices):
    changed = np.concatenate([voices[0][: 3 * RATE], voices[1][3 * RATE :]])
    first, second = ([e for e in run({"ana": x}) if e.time <= 3] for x in (voices[0], changed))
    assert first == second
    assert "speech_started" in [event.type for event in first]


def test_the_clock_may_be_unix_time(voices):
    shifted = np.array(spans(run({"ana": voices[0]}, origin=1.8e9), "ana")) - 1.8e9
    assert shifted == pytest.approx(np.array(spans(run({"ana": voices[0]}), "ana")), abs=2e-3)


def test_people_who_talk_at_once_all_speak(voices):
    together = run({str(number): voice for number, voice in enumerate(voices)})
    heard = np.array([seconds(together, str(number)) for number in range(len(voices))])
    alone = np.array([seconds(run({"ana": voice}), "ana") for voice in voices])
    # Two who begin in the same instant can pass for one voice until their words differ.
    assert (alone - heard).max() < 1.25
    assert heard.sum() > 0.93 * alone.sum()


@pytest.mark.parametrize(("room", "delay"), [(0, 0.0), (7, 0.12), (21, -0.05), (40, 0.2)])
def test_two_laptops_in_one_room_credit_each_voice_once(voices, across_the_room, room, delay):
    pause, silence = np.zeros(RATE), np.zeros(7 * RATE)
    ana = np.concatenate([pause, voices[room % 4], silence, pause])
    bo = np.concatenate([pause, silence, voices[4 + room % 4], pause])
    events = run(
        {
            "ana": ana + across_the_room(bo, room, delay),
            "bo": bo + across_the_room(ana, room, delay),
        }
    )
    assert seconds(events, "ana", (0, 7.5)) > 4 and seconds(events, "bo", (7.5, 15)) > 4
    assert seconds(events, "bo", (0, 7.5)) + seconds(events, "ana", (7.5, 15)) < 0.5


def test_a_quiet_microphone_gives_the_usual_events(voices):
    quiet = voices[0] / voices[0].std() * 10 ** (-45 / 20)
    usual = seconds(run({"ana": voices[0]}), "ana")
    assert seconds(run({"ana": quiet}), "ana") == pytest.approx(usual, rel=0.1)
