"""The director's rules, on scores that go through the real decision stage."""

import json
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.errors import FloorcastError
from floorcast.floor.director import MAX_SUBJECTS, DirectorOptions
from floorcast.floor.floor import Floor, FloorOptions
from floorcast.floor.framing import WHOLE
from floorcast.scores import FaceScore, FrameScores, VoiceScores
from floorcast.units import FRAME_RATE, FRAME_SAMPLES

MIN_SHOT = DirectorOptions.min_shot_duration


def during(*spans):
    return lambda time: 0.95 if any(start <= time < end for start, end in spans) else 0.02


@dataclass
class Person:
    voice: object = field(default_factory=during)
    lips: list | None = None
    """Each face's probability over time. None is no camera."""
    box: object = lambda face, faces, time: ((face + 0.5) / faces - 0.04, 0.3, 0.08, 0.19)
    aspect: object = lambda time: 16 / 9


def talker(*spans):
    return Person(during(*spans), [during(*spans)])


def cuts(seconds, actions=None, **people):
    """`actions` maps a time to something done to the Floor then."""
    floor, rng = Floor(FloorOptions(), {}), np.random.default_rng(0)
    due = {round(time * FRAME_RATE): action for time, action in (actions or {}).items()}
    for name in people:
        floor.join(name)
    for frame in range(round(seconds * FRAME_RATE)):
        time = frame / FRAME_RATE
        due.get(frame, lambda _: None)(floor)
        for name in [state.participant for state in floor.participants()]:
            person = people[name]
            p = np.full(4, person.voice(time), np.float32)
            # Unrelated noise on each microphone, so that none is taken to overhear another.
            samples = rng.normal(0, 0.05, FRAME_SAMPLES).astype(np.float32)
            floor.add_voice(name, time, samples, VoiceScores(p, p, np.full(4, -26, np.float32)))
            if person.lips is not None:
                faces = [
                    FaceScore(face, person.box(face, len(person.lips), time), lips(time))
                    for face, lips in enumerate(person.lips)
                    if lips(time) is not None
                ]
                floor.add_frames(name, [FrameScores(time, tuple(faces), person.aspect(time))])
        floor.advance((frame + 1) / FRAME_RATE)
    return [event for event in floor.take_events() if event.type == "focus_changed"]


def shots(events):
    """Without the opening view of the room."""
    return [(e.shot, *(subject.participant for subject in e.subjects)) for e in events[1:]]


def faces(events):
    return [(e.shot, *(subject.face for subject in e.subjects)) for e in events[1:]]


def test_it_opens_on_the_room_and_follows_the_turns():
    events = cuts(10, a=talker((2, 5)), b=talker((5.3, 9)), c=Person())
    assert events[0].shot == "wide" and len(events[0].subjects) == 3
    assert shots(events) == [("close", "a"), ("close", "b")]
    assert events[1].time <= 2.8 and events[2].time <= 6.1
    assert events[1].subjects[0].crop == WHOLE


def test_silence_holds_the_focus():
    assert shots(cuts(60, a=talker((1, 3)), b=talker())) == [("close", "a")]


@pytest.mark.parametrize("speech", [[(1, 12)], [(1, 3.8), (5, 6.8), (8, 12)], [(1, 3)]])
def test_a_backchannel_does_not_cut(speech):
    events = cuts(12, a=talker(*speech), b=talker((4, 4.45), (7, 7.45), (9, 9.3)))
    assert shots(events) == [("close", "a")]


def test_a_challenger_must_beat_the_incumbent():
    assert shots(cuts(9, a=talker((1, 9)), b=talker((4, 4.9)))) == [("close", "a")]
    assert shots(cuts(9, a=talker((1, 4.7)), b=talker((4, 9)))) == [("close", "a"), ("close", "b")]


@pytest.mark.parametrize("turn", [0.8, 1.0, 1.3, 1.8])
def test_a_fast_exchange_becomes_a_pair_until_one_holds_forth(turn):
    spans = [(2 + n * turn, 1.9 + (n + 1) * turn) for n in range(10)]
    end = spans[-1][1]
    events = cuts(end + 6, a=talker(*spans[::2], (end, end + 6)), b=talker(*spans[1::2]))
    assert shots(events)[-2:] == [("pair", "a", "b"), ("close", "a")]
    assert len(shots(events)) <= 4
    assert events[-1].time > end


def test_a_pair_of_laptops_is_cropped_to_half_the_screen_each():
    events = cuts(8, a=talker((1, 8)), b=talker((5, 8)))
    assert events[-1].shot == "pair"
    for subject in events[-1].subjects:
        assert subject.crop == pytest.approx((0.25, 0, 0.5, 1), abs=1e-3)


def test_long_cross_talk_goes_wide_and_comes_back():
    events = cuts(16, a=talker((1, 16)), b=talker((4, 11)), c=talker())
    assert shots(events) == [("close", "a"), ("pair", "a", "b"), ("wide", "a", "b"), ("close", "a")]


def test_three_at_once_go_wide():
    events = cuts(7, a=talker((1, 7)), b=talker((4, 7)), c=talker((4, 7)), d=talker())
    assert shots(events) == [("close", "a"), ("wide", "a", "b", "c")]


def test_a_shared_camera_is_cropped_to_the_speaker_and_wide_for_a_voice_off_screen():
    room = Person(during((1, 13)), [during((1, 4)), during((4, 7), (10, 13)), during()])
    events = cuts(13, room=room)
    assert faces(events) == [("close", 0), ("close", 1), ("wide", None), ("close", 1)]
    assert events[3].subjects[0].crop == WHOLE


@pytest.mark.parametrize("lips", [[], [during()]])
def test_a_speaker_out_of_their_own_picture_gets_a_wide_shot(lips):
    events = cuts(8, a=talker((1, 3)), b=Person(during((4, 8)), lips))
    assert shots(events)[-1] == ("wide", "b")


def test_a_speaker_with_no_camera_gets_the_focus():
    assert shots(cuts(4, a=Person(during((1, 4))), b=talker())) == [("close", "a")]


def test_a_moving_mouth_with_no_sound_does_not_get_the_focus():
    chewing = Person(during(), [during((0, 9)), during()])
    assert shots(cuts(9, a=talker((1, 4)), b=chewing)) == [("close", "a")]


@pytest.mark.parametrize("go", [lambda f: f.set_muted("a", True), lambda f: f.leave("a")])
def test_the_focus_moves_on_when_its_person_mutes_or_leaves(go):
    events = cuts(9, {7: go}, a=talker((4, 9)), b=talker((1, 3)), c=talker())
    assert shots(events) == [("close", "b"), ("close", "a"), ("close", "b")]
    assert events[-1].time <= 7.1
    events = cuts(9, {7: go}, a=talker((4, 9)), b=talker(), c=talker())
    assert shots(events) == [("close", "a"), ("wide", "b", "c")]


def test_somebody_who_leaves_is_cut_away_from_at_once():
    events = cuts(3, {2: lambda floor: floor.leave("a")}, a=talker((1, 3)))
    assert shots(events) == [("close", "a"), ("wide",)]
    assert events[-1].time == 2.04


def test_a_pin_holds_through_other_speech_and_mute_until_released():
    actions = {
        2: lambda floor: floor.director.pin("b"),
        4: lambda floor: floor.set_muted("b", True),
        8: lambda floor: floor.director.release(),
    }
    events = cuts(10, actions, a=talker((1, 10)), b=talker())
    assert shots(events) == [("close", "a"), ("close", "b"), ("close", "a")]
    assert [event.time for event in events[2:]] == [2.04, 8.04]


def test_a_pin_ends_when_its_participant_leaves():
    actions = {1: lambda floor: floor.director.pin("b"), 4: lambda floor: floor.leave("b")}
    assert shots(cuts(6, actions, a=talker((1, 6)), b=talker()))[-1] == ("close", "a")


def test_a_pinned_room_is_still_directed_face_by_face():
    room = Person(during((2, 8)), [during((2, 5)), during((5, 8))])
    events = cuts(8, {0: lambda floor: floor.director.pin("room")}, room=room, b=talker((0, 8)))
    assert faces(events) == [("close", 0), ("close", 1)]


def test_the_crop_ignores_jitter_and_follows_a_move():
    rng = np.random.default_rng(1)

    def box(face, _, time):
        x = 0.8 if face else 0.1 if time < 10 else 0.5
        return tuple(np.array([x, 0.3, 0.08, 0.19]) + rng.normal(0, 0.01, 4))

    events = cuts(20, room=Person(during((1, 20)), [during((1, 20)), during()], box))
    assert faces(events) == [("close", 0)] * 2
    x, _, width, _ = events[-1].subjects[0].crop
    assert events[-1].time > 10 and x < 0.5 and x + width > 0.58


def test_a_turned_camera_is_framed_again():
    lips = [during((1, 8)), during()]
    events = cuts(8, room=Person(lips[0], lips, aspect=lambda t: 16 / 9 if t < 5 else 9 / 16))
    assert faces(events) == [("close", 0)] * 2


def test_a_face_that_turns_away_keeps_its_shot_and_one_that_goes_loses_it():
    def lips(time):
        return None if 4 <= time < 4.5 or time >= 7 else during((1, 4))(time)

    events = cuts(10, room=Person(during((1, 4)), [lips, during(), during()]))
    assert faces(events) == [("close", 0), ("wide", None)]
    assert events[-1].time > 7


def test_a_large_room_shows_cameras_first():
    people = {f"a{n}": Person() for n in range(30)} | {"z": talker()}
    subjects = cuts(1, **people)[0].subjects
    assert len(subjects) == MAX_SUBJECTS and subjects[0].participant == "z"


@pytest.mark.parametrize("name", ["2-faces", "4-faces"])
def test_real_flicker_gives_few_cuts_and_shows_the_speaker(shared, name):
    tracks = json.loads((shared / "oracles/cast-asd/real-scores" / f"{name}.json").read_text())
    scores = np.array([track["score_u8"] for track in tracks["tracks"]]) / 255
    lips = [lambda time, row=row: row[round(time * FRAME_RATE)] for row in scores]
    events = cuts(30, room=Person(during((0, 30)), lips))
    assert len(events) - 1 <= min(14, np.count_nonzero(np.diff(scores.argmax(axis=0))) / 2)
    shown = []
    for frame in range(20, scores.shape[1]):
        focus = [event for event in events if event.time <= frame / FRAME_RATE][-1]
        for face in np.flatnonzero(scores[:, frame - 20 : frame].min(axis=1) > 0.5):
            shown.append(focus.shot == "wide" or face in [s.face for s in focus.subjects])
    assert np.mean(shown) >= 0.8


SPANS = st.lists(st.tuples(st.floats(0, 10), st.floats(0.1, 4)), max_size=5).map(
    lambda spans: [(start, start + length) for start, length in spans]
)


@given(SPANS, SPANS, SPANS, SPANS, st.floats(0, 10))
def test_any_call_gives_well_formed_shots_of_the_minimum_length(left, right, unseen, b, mute):
    room = Person(during(*left, *right, *unseen), [during(*left), during(*right)])
    events = cuts(10, {mute: lambda floor: floor.set_muted("b", True)}, room=room, b=talker(*b))
    pictures = events[:1] + [new for old, new in pairwise(events) if new.subjects != old.subjects]
    assert all(new.time - old.time >= MIN_SHOT - 1e-3 for old, new in pairwise(pictures))
    for event in events:
        assert len(set(event.subjects)) == {"close": 1, "pair": 2}.get(
            event.shot, len(event.subjects)
        )


@pytest.mark.parametrize("value", [-1, float("nan"), 1e9])
def test_a_bad_option_is_named(value):
    with pytest.raises(FloorcastError, match="min_shot_duration"):
        DirectorOptions(min_shot_duration=value)


def test_a_backchannel_on_screen_does_not_cut_from_a_speaker_off_screen():
    events = cuts(9, room=Person(during((2, 9)), [during((5, 5.45)), during()]))
    assert [event.shot for event in events] == ["wide"]


def test_a_backchannel_in_a_shared_camera_does_not_cut():
    lips = [during((1, 4), (4.6, 9)), during((4.05, 4.5), (7, 7.45))]
    assert faces(cuts(9, room=Person(during((1, 9)), lips))) == [("close", 0)]
