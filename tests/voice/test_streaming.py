"""How audio is cut up, batched or continued must not change its scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorcast.errors import FloorcastError
from floorcast.limits import MAX_ENROLMENT_SECONDS
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE
from floorcast.voice.bundled import BundledVoice
from floorcast.voice.mel import LogMel


@pytest.fixture(scope="module")
def talk(user, stranger):
    return np.concatenate([user.say(1), np.zeros(3000, np.float32), stranger.say(0.8)])


def table(*pieces):
    return np.concatenate([np.stack([s.speech, s.target, s.level / 100], 1) for s in pieces])


@settings(max_examples=10)
@given(cut=st.integers(0, 30_000))
def test_the_future_changes_no_past_score(score, profile, talk, cut):
    changed = np.concatenate([talk[:cut], talk[cut:][::-1]])
    before, after = table(score(talk, profile)), table(score(changed, profile))
    hops = cut // HOP_SAMPLES
    np.testing.assert_array_equal(before[:hops], after[:hops])
    assert not np.array_equal(before[hops:], after[hops:])


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 32_000), max_size=40))
def test_chunked_equals_whole(stage, score, profile, talk, cuts):
    stream = stage.new_stream(profile)
    pieces = [stage.process({stream: piece})[stream] for piece in np.split(talk, sorted(cuts))]
    np.testing.assert_allclose(table(*pieces), table(score(talk, profile)), atol=1e-4)


@settings(max_examples=5)
@given(sizes=st.lists(st.integers(200, 3000), min_size=4, max_size=4))
def test_streams_out_of_step_score_in_a_batch_as_alone(
    stage, score, profile, stranger, talk, sizes
):
    profiles = [profile, None, stage.enroll(stranger.say(2)), profile]
    audio = [talk[i * 1000 :] for i in range(4)]
    streams = [stage.new_stream(p) for p in profiles]
    rounds = [
        stage.process(
            {s: x[i * n : (i + 1) * n] for s, x, n in zip(streams, audio, sizes, strict=True)}
        )
        for i in range(len(talk) // min(sizes) + 1)
    ]
    for stream, samples in zip(streams, audio, strict=True):
        together = table(*(scores[stream] for scores in rounds))
        np.testing.assert_allclose(together, table(score(samples, stream.profile)), atol=1e-4)


def test_without_a_profile_it_is_a_plain_vad(score, profile, talk):
    plain = score(talk)
    np.testing.assert_array_equal(plain.target, plain.speech)
    np.testing.assert_array_equal(score(talk, profile).speech, plain.speech)


def test_the_profile_can_change_in_mid_speech(stage, profile, user, stranger):
    stream = stage.new_stream()
    means = []
    profiles = [None, stage.enroll(stranger.enrolment), profile, None]
    for stream.profile, piece in zip(profiles, np.split(user.say(8), 4), strict=True):
        scores = stage.process({stream: piece})[stream]
        means.append(scores.target[100:].sum() / scores.speech[100:].sum())
    assert means[1] < 0.3
    assert min(means[0], means[2], means[3]) > 0.65


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_a_bad_sample_does_not_spoil_the_stream(score, profile, user, value):
    samples = user.say(3, 1).copy()
    clean = score(samples, profile).target[200:].mean()
    samples[8000] = value
    scores = score(samples, profile)
    assert np.isfinite(table(scores)).all()
    assert clean > 0.5
    assert scores.target[200:].mean() == pytest.approx(clean, abs=0.02)


def test_enrolment_ignores_the_silence_around_it(stage, profile, user):
    hiss = np.random.default_rng(0).normal(0, 1e-3, 20 * SAMPLE_RATE).astype(np.float32)
    padded = stage.enroll(np.concatenate([hiss, user.enrolment, hiss]))
    assert padded.embedding @ profile.embedding > 0.97
    assert np.linalg.norm(padded.embedding) == pytest.approx(1)


def test_a_profile_does_not_print_its_embedding(stage, profile):
    assert not any(character.isdigit() for character in repr(stage.new_stream(profile)))


@pytest.mark.parametrize("seconds", [0, 0.005, 5])
def test_a_silent_enrolment_is_refused(stage, seconds):
    with pytest.raises(FloorcastError, match=r"0\.00 s of speech"):
        stage.enroll(np.zeros(round(seconds * SAMPLE_RATE), np.float32))


def test_a_short_or_overlong_enrolment_is_refused(stage, user):
    with pytest.raises(FloorcastError, match="at least 1 s"):
        stage.enroll(user.say(0.7))
    with pytest.raises(FloorcastError, match="too long"):
        stage.enroll(np.zeros(round(MAX_ENROLMENT_SECONDS * SAMPLE_RATE) + 1, np.float32))


def test_missing_or_damaged_weights_are_named(tmp_path):
    with pytest.raises(FloorcastError, match=r"voice-speech\.onnx"):
        BundledVoice(tmp_path)
    (tmp_path / "voice-speech.onnx").write_text("not a network")
    with pytest.raises(FloorcastError, match=r"voice-speech\.onnx"):
        BundledVoice(tmp_path)


def test_a_tone_lands_in_its_mel_band():
    mel = LogMel()
    tone = np.sin(2 * np.pi * 1000 * np.arange(1600) / SAMPLE_RATE).astype(np.float32)
    frames = mel.whole(tone)
    assert frames.shape == (10, 64)
    assert frames[-1].argmax() == mel.filters[1000 * 512 // SAMPLE_RATE].argmax()
