"""The bundled weights on what calls really carry."""

import subprocess
import wave

import numpy as np
import pytest

from floorcast.floor.hysteresis import Hysteresis, Onset, SpeechOptions
from floorcast.media.audio import read_audio
from floorcast.units import HOP_SAMPLES, HOP_SECONDS, SAMPLE_RATE
from floorcast.voice.level import hop_levels
from tests.support.dev_voices import through_a_room
from tests.support.media import ffmpeg
from tests.support.programs import program

SECOND = np.zeros(SAMPLE_RATE, np.float32)
CHANNELS = {
    "opus": ("out.ogg", "-c:a", "libopus", "-b:a", "12k", "-application", "voip"),
    "telephone": ("out.wav", "-af", "highpass=300", "-ar", "8000", "-c:a", "pcm_mulaw"),
    "gain control": ("out.wav", "-af", "speechnorm=e=20:r=0.01:l=1"),
    "clipping": ("out.wav", "-af", "volume=22dB"),
    "-45 dBFS": ("out.wav", "-af", "volume=-19dB"),
    "noise gate": ("out.wav", "-af", "agate=threshold=0.01:range=0.0001:ratio=100"),
}


def starts(probabilities):
    hysteresis = Hysteresis(SpeechOptions())
    edges = [
        hysteresis.update(p, i * HOP_SECONDS, (i + 1) * HOP_SECONDS)
        for i, p in enumerate(probabilities)
    ]
    return [edge.start for edge in edges if isinstance(edge, Onset)]


def at_level(samples, dbfs):
    return (samples * 10 ** (dbfs / 20) / samples.std()).astype(np.float32)


@pytest.fixture(scope="module")
def exchange(user, stranger):
    """The stranger from 1 to 4 s, and the user from 5 to 8 s."""
    return np.concatenate([SECOND, stranger.say(3, 1), SECOND, user.say(3, 1), SECOND])


def assert_only_the_user_is_target(scores, exchange):
    assert starts(scores.speech) == pytest.approx([1, 5], abs=0.2)
    audible = hop_levels(exchange.reshape(-1, HOP_SAMPLES)) > -40
    assert np.mean(scores.target[150:400] > 0.5) < 0.1
    assert np.mean(scores.target[550:800][audible[550:800]] > 0.5) > 0.85


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_clean_enrolment_holds_over_a_poor_line(score, profile, exchange, tmp_path, channel):
    with wave.open(str(tmp_path / "in.wav"), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((exchange * 32767).astype("<i2").tobytes())
    name, *options = CHANNELS[channel]
    sent = ffmpeg(tmp_path / name, "-i", tmp_path / "in.wav", *options)
    assert_only_the_user_is_target(score(read_audio(sent), profile), exchange)


def test_sharing_the_enrolments_room_does_not_make_a_stranger_the_user(
    shared, stage, score, user, exchange
):
    profile = stage.enroll(through_a_room(shared, user.enrolment))
    assert_only_the_user_is_target(score(through_a_room(shared, exchange), profile), exchange)


def test_edges_are_prompt(score, exchange):
    speech = score(exchange).speech
    assert speech[:100].max() < 0.2
    assert speech[500:507].max() > 0.5
    assert speech[815:].max() < 0.3


ONE_BARK = pytest.mark.xfail(reason="one deep bark in these 40 s passes for a word", strict=True)


@pytest.mark.parametrize(
    "kind", [pytest.param("dog-bark", marks=ONE_BARK), "music", "helicopter", "clock-tick", "rain"]
)
def test_recorded_noise_starts_no_speech(shared, score, kind):
    noise = read_audio(shared / "data" / "noise" / "dev" / f"{kind}.ogg")[: 40 * SAMPLE_RATE]
    assert starts(score(at_level(noise, -26)).speech) == []


def test_typing_over_a_fan_starts_no_speech(score):
    rng = np.random.default_rng(0)
    time = np.arange(10 * SAMPLE_RATE) / SAMPLE_RATE
    air = np.convolve(rng.normal(size=len(time)), np.hanning(40), "same")
    fan = air + sum(3 * np.sin(2 * np.pi * 117 * k * time) / k for k in range(1, 6))
    key = np.exp(-time[:900] * 150) * (rng.normal(size=900) + np.sin(2 * np.pi * 700 * time[:900]))
    typing = np.convolve(rng.random(len(time)) < 9 / SAMPLE_RATE, key, "same")
    for sound in (fan, typing, at_level(fan, -45) + at_level(typing, -26)):
        assert starts(score(at_level(sound, -26)).speech) == []


def test_synthetic_voices_are_speech_and_are_told_apart(stage, score, tmp_path):
    def say(voice, text):
        path = tmp_path / "said.wav"
        subprocess.run([program("espeak-ng"), "-v", voice, "-w", path, text], check=True)
        return read_audio(path)

    profile = stage.enroll(say("en-us+f3", "Please remember how my voice sounds on this call"))
    own, other = (
        score(say(voice, "We should move the weekly meeting to Monday morning"), profile)
        for voice in ("en-us+f3", "en-gb+m3")
    )
    assert min(own.speech[20:200].mean(), other.speech[20:200].mean()) > 0.85
    assert own.target[60:200].mean() > 0.8
    assert other.target[60:200].mean() < 0.5


def test_a_long_call_does_not_drift(shared, stage, profile, user, stranger, exchange):
    """Ten minutes is thirty times the model's longest memory."""
    rain = at_level(read_audio(shared / "data" / "noise" / "dev" / "rain.ogg"), -40)
    fillers = [stranger.say(10), user.say(10), rain, SECOND]
    streams = {stage.new_stream(profile): np.resize(x, 600 * SAMPLE_RATE) for x in fillers}
    first = stage.process(dict.fromkeys(streams, exchange))
    between = stage.process(streams)
    last = stage.process(dict.fromkeys(streams, exchange))
    for stream in streams:
        assert_only_the_user_is_target(last[stream], exchange)
        assert np.abs(last[stream].target - first[stream].target).mean() < 0.06
    endless_stranger, endless_user, *_ = between.values()
    assert endless_stranger.target[-6000:].mean() < 0.1
    # In an unbroken monologue the belief settles a little below where it starts, and stays there.
    beliefs = endless_user.target.reshape(10, -1).sum(1) / endless_user.speech.reshape(10, -1).sum(
        1
    )
    assert beliefs.min() > 0.75
    assert np.ptp(beliefs[4:]) < 0.01
