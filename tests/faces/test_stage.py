"""The real detector and the shipped weights, on real video."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorcast.asd.bundled import BundledDetector
from floorcast.errors import FloorcastError
from floorcast.media.file import MediaFile
from floorcast.picture import Picture
from floorcast.runtime.session import BUNDLED_WEIGHTS
from floorcast_lab.faces.conditions import sound_late
from floorcast_lab.faces.measures import MEASURES
from floorcast_lab.faces.scoring import labelled_part, stage_scorer


def push(scene, frames, first=0):
    for i, (picture, sound) in enumerate(frames, first):
        scene.push_audio(sound, i / 25)
        if picture:
            scene.push_picture(picture, i / 25)


def run(stage, frames, chunk=10, scene=None):
    scene, out = scene or stage.new_scene(), []
    for first in range(0, len(frames), chunk):
        push(scene, frames[first : first + chunk], first)
        out += stage.process({scene: min(first + chunk, len(frames)) / 25})[scene]
    return out


def scores(frames):
    return np.array([[face.p for face in frame.faces] for frame in frames])


def speaking_share(frames):
    return np.mean(scores(frames) > 0.5)


def with_sound(frames, sound):
    return list(zip([picture for picture, _ in frames], sound.reshape(-1, 640), strict=False))


def sound_of(frames):
    return np.concatenate([sound for _, sound in frames])


@pytest.fixture(scope="module")
def whole(stage, studio):
    return run(stage, studio, chunk=len(studio))


def test_changing_the_future_changes_no_past_score(stage, studio, whole):
    other = run(stage, studio[:60] + studio[:40], chunk=len(studio))
    assert other[:60] == whole[:60]
    assert other[60] != whole[60]


@settings(max_examples=4)
@given(st.integers(1, 40))
def test_chunked_equals_whole(stage, studio, whole, chunk):
    assert run(stage, studio, chunk) == whole


def test_batched_equals_alone(stage, studio, talker, whole):
    three, one, late, dark = (stage.new_scene() for _ in range(4))
    push(three, studio)
    push(one, talker[:100])
    push(late, studio[30:70], first=30)
    batched = stage.process({one: 4, dark: 4, three: 3.6, late: 2.8})
    assert batched[dark] == []
    assert scores(batched[three]) == pytest.approx(scores(whole), abs=1e-4)
    assert scores(batched[one]) == pytest.approx(scores(run(stage, talker[:100])), abs=1e-4)
    assert scores(batched[late]) == pytest.approx(scores(run(stage, studio[30:70])), abs=1e-4)


def test_accuracy_on_the_labelled_scenes_in_and_out_of_sync(stage, scenes):
    score = stage_scorer(stage)
    in_sync, late = (
        [score(video, labelled_part(video, sound_late(seconds))) for video in scenes]
        for seconds in (0, 0.12)
    )
    assert MEASURES["mAP"](in_sync) > 85
    assert MEASURES["FA_c"](in_sync) < 18
    assert MEASURES["mAP"](late) > MEASURES["mAP"](in_sync) - 5


@pytest.fixture(scope="module")
def usual_share(stage, talker):
    return speaking_share(run(stage, talker))


@pytest.mark.parametrize(("every", "least"), [(1, 0.75), (2, 0.7), (5, 0.6)])
def test_a_lone_talker_scores_high_on_a_fast_or_slow_camera(stage, talker, every, least):
    frames = [(None if i % every else p, sound) for i, (p, sound) in enumerate(talker)]
    assert speaking_share(run(stage, frames)) > least


def test_a_quiet_microphone_is_enough(stage, talker, usual_share):
    sound = sound_of(talker)
    quiet = sound * np.float32(10 ** (-45 / 20) / sound.std())
    assert speaking_share(run(stage, with_sound(talker, quiet))) > usual_share - 0.03


@pytest.mark.parametrize("level", [0, 0.01])
def test_moving_lips_score_low_without_a_voice(stage, talker, level):
    hiss = level * np.random.default_rng(0).standard_normal(640 * len(talker), np.float32)
    assert speaking_share(run(stage, with_sound(talker, hiss))) < 0.02


@pytest.mark.parametrize("frozen", [True, False])
def test_a_still_face_scores_low_under_a_voice(stage, talker, frozen):
    rng, still = np.random.default_rng(0), talker[0][0]
    y, u, v = still.planes
    frames = [
        (
            still if frozen else Picture(y + rng.integers(3, size=y.shape, dtype=np.uint8), u, v),
            sound,
        )
        for _, sound in talker
    ]
    assert speaking_share(run(stage, frames)) < 0.02


@pytest.mark.parametrize(("clip", "most"), [("quiet-08_147", 0.05), ("quiet-02_138", 0.25)])
def test_a_calm_or_lively_listener_scores_low_under_a_voice(stage, talker, shared, clip, most):
    video = MediaFile(shared / f"data/av/eval-only/quiet/{clip}.mp4").video()
    frames = [(chunk.picture, sound) for chunk, (_, sound) in zip(video, talker, strict=False)]
    assert np.mean([face.p > 0.5 for frame in run(stage, frames) for face in frame.faces]) < most


def test_the_offset_is_estimated_as_the_stream_runs(stage, talker):
    def estimate(seconds):
        scene = stage.new_scene()
        shifted = np.roll(sound_of(talker), round(seconds * 16000))
        assert speaking_share(run(stage, with_sound(talker, shifted), scene=scene)[50:]) > 0.7
        return scene.state.offsets[0]

    own = estimate(0)
    assert [estimate(s) - own for s in (-0.2, 0.2)] == pytest.approx([-0.2, 0.2], abs=0.04)


def test_a_change_of_size_keeps_the_face_and_its_score(stage, talker, usual_share):
    def halved(picture):
        return Picture.from_bgr(cv2.resize(picture.bgr(), None, fx=0.5, fy=0.5))

    frames = run(stage, [(halved(p) if i // 30 % 2 else p, s) for i, (p, s) in enumerate(talker)])
    assert {face.face for frame in frames for face in frame.faces} == {0}
    assert speaking_share(frames) > usual_share - 0.03


def test_a_camera_that_stops_loses_its_faces(stage, talker):
    frames = [(None if 10 <= i < 60 else p, sound) for i, (p, sound) in enumerate(talker[:70])]
    seen = {round(frame.time * 25): frame.faces[0].face for frame in run(stage, frames)}
    assert seen == dict.fromkeys(range(34), 0) | dict.fromkeys(range(60, 70), 1)


def test_samples_that_are_not_numbers_leave_no_trace(stage, talker):
    sound = sound_of(talker)
    sound[1000:1003] = np.nan, np.inf, -1e30
    assert speaking_share(run(stage, with_sound(talker, sound))) > 0.7


def test_a_long_stream_scores_alike_at_its_start_and_end(stage, talker, usual_share):
    rounds = scores(run(stage, talker * 16)).reshape(16, -1)
    assert np.abs(rounds[-1] - rounds[1]).mean() < 0.05
    assert np.mean(rounds[-1] > 0.5) > usual_share - 0.03


def test_another_kind_of_model_is_refused():
    with pytest.raises(FloorcastError, match="not a model from"):
        BundledDetector(BUNDLED_WEIGHTS / "mtcnn-pnet.onnx")
