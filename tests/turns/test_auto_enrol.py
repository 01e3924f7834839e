"""When a voice is learned, trusted and replaced."""

import numpy as np
import pytest

from floorcast.scores import VoiceScores
from floorcast.voice.auto_enrol import AutoEnrolment, learn_voice
from tests.support.assistant import silence


def talk(auto, voice, seconds, face=None, speech=1.0):
    """A voice is a number, which is also its profile. Returns the lessons that came of it."""
    lessons = []
    for _ in range(round(seconds * 20)):
        p = np.full(5, speech, np.float32)
        scores = VoiceScores(p, p * (auto.profile in (None, voice)), p)
        if lesson := auto.hear(np.full(800, voice, np.float32), scores, face):
            lessons.append(lesson)
            auto.learned(voice if (lesson.samples == voice).all() else None)
    return lessons


def test_a_first_voice_is_learned_soon_but_trusted_late():
    auto = AutoEnrolment()
    talk(auto, 1, 3)
    assert (auto.profile, auto.source, auto.trusted) == (1, "voice", False)
    (refinement,) = talk(auto, 1, 60)
    assert len(refinement.samples) == 9 * 16000 and auto.trusted


def test_a_face_confirms_a_voice_at_once_and_overturns_another():
    auto = AutoEnrolment()
    talk(auto, 1, 20)
    talk(auto, 2, 3, face=0.9)
    assert (auto.profile, auto.source, auto.trusted) == (2, "face", True)
    talk(auto, 1, 60, face=0.02)
    assert (auto.profile, auto.trusted) == (2, True)


@pytest.mark.parametrize("unclear", [{"speech": 0.5}, {"face": 0.02}])
def test_unclear_speech_or_a_still_mouth_teaches_nothing(unclear):
    assert talk(AutoEnrolment(), 1, 30, **unclear) == []


def test_a_microphone_that_changes_hands_lets_the_newcomer_in():
    auto = AutoEnrolment()
    talk(auto, 1, 20)
    talk(auto, 2, 5)
    assert (auto.profile, auto.trusted) == (1, False)
    talk(auto, 2, 4)
    assert auto.profile == 2


def test_remarks_between_the_users_turns_never_add_up():
    auto = AutoEnrolment()
    talk(auto, 1, 10)
    for _ in range(20):
        talk(auto, 2, 4)
        assert (auto.profile, auto.trusted) == (1, True)
        talk(auto, 1, 3)


def test_only_one_consistent_voice_makes_a_profile(stage, user, bystander):
    assert learn_voice(stage, user.say(3))
    assert learn_voice(stage, np.concatenate([user.say(1.5), bystander.say(1.5)])) is None
    assert learn_voice(stage, silence(3)) is None
