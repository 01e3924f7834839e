"""The decision stage on scores made up for each case."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.errors import FloorcastError
from floorcast.floor.events import EVENTS
from floorcast.floor.floor import Floor, FloorOptions
from floorcast.floor.hysteresis import SpeechOptions
from floorcast.limits import MAX_PARTICIPANTS
from floorcast.scores import FaceScore, FrameScores, VoiceScores

UNIX_TIME = 1_800_000_000.0


class Script:
    """Plays 40 ms steps of one participant, `ana`, into a floor."""

    def __init__(self, start=0.0):
        self.floor = Floor(FloorOptions(), {})
        self.floor.join("ana")
        self.start, self.steps = start, 0

    def play(self, seconds, speech=0.0, target=None, faces=None, who="ana"):
        for _ in range(round(seconds * 25)):
            time = self.start + self.steps / 25
            if speech is not None:
                p = np.full((3, 4), [[speech], [speech if target is None else target], [-30]])
                self.floor.add_voice(who, time, np.zeros(640, np.float32), VoiceScores(*p))
            if faces is not None:
                scores = [FaceScore(face, (0.1, 0.1, 0.2, 0.3), p) for face, p in faces.items()]
                self.floor.add_frames(who, [FrameScores(time, tuple(scores), 16 / 9)])
            self.steps += 1
            self.floor.advance(self.start + self.steps / 25)
        return self

    def events(self, prefix="speech"):
        return [event for event in self.floor.take_events() if event.type.startswith(prefix)]


@pytest.mark.parametrize("origin", [0.0, UNIX_TIME])
def test_events_carry_the_true_edges(origin):
    started, ended = Script(origin).play(1).play(2, 0.9).play(1).events()
    assert (started.padded_start, started.start, started.time) == pytest.approx(
        (origin + 0.5, origin + 1, origin + 1.16), abs=1e-3
    )
    assert (ended.start, ended.end, ended.time) == pytest.approx(
        (origin + 1, origin + 3, origin + 3.4), abs=1e-3
    )
    assert (started.confidence, started.evidence, ended.reason) == (0.9, ("voice",), "silence")


def test_a_click_starts_nothing():
    assert Script().play(0.12, 0.9).play(1).play(0.12, 0.9).play(1).events() == []


def test_a_short_pause_or_a_weak_stretch_does_not_end_speech():
    script = Script().play(1, 0.9).play(0.36).play(1, 0.9).play(1, 0.4).play(1)
    assert [event.end for event in script.events()[1:]] == [3.36]


@pytest.mark.parametrize(
    ("reason", "stop"),
    [
        ("muted", lambda script: script.floor.set_muted("ana", True)),
        ("left", lambda script: script.floor.leave("ana")),
        ("closed", lambda script: script.floor.close()),
        ("stalled", lambda script: script.play(0.96, speech=None)),
    ],
)
def test_speech_cut_in_mid_word_ends_once_with_its_reason(reason, stop):
    script = Script().play(1, 0.9, faces={1: 0.9})
    script.events()
    stop(script)
    script.floor.close()
    ends = [event for event in script.events("") if event.type.endswith("_ended")]
    assert sorted((end.type, end.reason, end.end) for end in ends) == [
        ("face_ended", reason, 1.0),
        ("speech_ended", reason, 1.0),
    ]


def test_a_muted_participant_does_not_speak():
    script = Script()
    script.floor.set_muted("ana", True)
    assert {event.type for event in script.play(1, 0.9, faces={1: 0.9}).events("")} <= {
        "state",
        "focus_changed",
    }


@pytest.mark.parametrize(("source", "count"), [(None, 2), ("face", 2), ("given", 0)])
def test_only_a_given_enrolment_narrows_a_participant(source, count):
    script = Script()
    script.floor.set_enrolled("ana", source)
    assert len(script.play(1, 0.9, target=0.1).play(1).events()) == count


def test_a_face_seen_speaking_counts_with_an_unknown_voice():
    script = Script()
    script.floor.set_enrolled("ana", "given")
    (started,) = script.play(1, 0.9, target=0.1, faces={1: 0.9}).events()
    assert started.evidence == ("face",)


def test_a_start_that_proves_to_be_another_voice_is_rejected():
    script = Script()
    script.floor.set_enrolled("ana", "given")
    events = script.play(0.2, 0.9, target=0.6).play(2, 0.9, target=0.1).events()
    assert events[1].reason == "rejected"


def test_lips_that_move_in_silence_are_not_speech():
    assert Script().play(2, 0.0, faces={1: 0.9}).events("face") == []


def test_a_speaker_out_of_the_picture_is_no_face():
    events = Script().play(2, 0.9, faces={1: 0.1}).events(("speech", "face"))
    assert [event.type for event in events] == ["speech_started"]


def test_a_face_that_leaves_while_speaking_ends():
    events = Script().play(1, 0.9, faces={1: 0.9, 2: 0.1}).play(1, 0.9, faces={2: 0.1})
    assert [(e.face, getattr(e, "reason", None)) for e in events.events("face")] == [
        (1, None),
        (1, "left"),
    ]


def test_state_comes_unasked_and_forgets_a_camera_that_is_off():
    script = Script().play(3.2, 0.9, faces={1: 0.9}).play(3, 0.9)
    _, watched, unwatched = (state.participants[0] for state in script.events("state"))
    assert (watched.since, watched.faces[0].since, watched.aspect) == (0.0, 0.0, 1.778)
    assert (unwatched.since, unwatched.faces, unwatched.aspect) == (0.0, (), None)


def test_limits_and_bad_options_name_their_cause():
    floor = Floor(FloorOptions(), {})
    for number in range(MAX_PARTICIPANTS):
        floor.join(str(number))
    with pytest.raises(FloorcastError, match="limited to 1000 participants"):
        floor.join("one more")
    with pytest.raises(FloorcastError, match="has not joined"):
        floor.set_muted("one more", True)
    with pytest.raises(FloorcastError, match="min_silence_duration"):
        SpeechOptions(min_silence_duration=float("nan"))


probability = st.sampled_from([0.0, 0.4, 0.9])
action = st.one_of(
    st.tuples(
        st.sampled_from([0.04, 0.2, 0.8]),
        st.none() | probability,
        st.none() | probability,
        st.none() | st.dictionaries(st.integers(0, 2), probability),
    ),
    st.sampled_from(["mute", "unmute", "rejoin", "enrol"]),
)


@given(st.lists(st.tuples(st.sampled_from(["ana", "bo"]), action), min_size=10, max_size=40))
def test_starts_and_ends_alternate_and_seq_has_no_gaps(actions):
    script = Script(UNIX_TIME)
    floor = script.floor
    for who, act in actions:
        floor.join(who)
        if act == "rejoin":
            floor.leave(who)
        elif act == "enrol":
            floor.set_enrolled(who, "given")
        elif isinstance(act, str):
            floor.set_muted(who, act == "mute")
        else:
            script.play(*act, who=who)
    floor.close()
    events = floor.take_events()

    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [event.time for event in events] == sorted(event.time for event in events)
    assert [EVENTS.validate_json(event.model_dump_json()) for event in events] == events
    edges = defaultdict(list)
    for event in events:
        if hasattr(event, "start"):
            edges[event.participant, getattr(event, "face", None)].append(event)
    for run in edges.values():
        for started, ended in zip(run[::2], run[1::2], strict=True):
            assert started.type.endswith("started") and ended.type.endswith("ended")
            assert started.start == ended.start <= ended.end <= ended.time
