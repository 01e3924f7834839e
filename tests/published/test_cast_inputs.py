"""What each checkpoint is shown: its crops, its absent faces, and the levelled sound."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.asd.cast import VARIANTS, CastDetector
from floorcast.asd.leveller import Leveller
from floorcast.asd.model import SceneFrame

AVA, MSDWILD = VARIANTS["cast"], VARIANTS["cast-msdwild"]
SILENCE = np.zeros(640, np.float32)


@pytest.fixture
def picture():
    """A white face 56 by 112 pixels on black, in limited range."""
    grey = np.full((200, 400), 16, np.uint8)
    grey[40:152, 172:228] = 235
    return grey, (172 / 400, 40 / 200, 56 / 400, 112 / 200)


def test_ava_stretches_the_box(picture):
    assert (AVA.crop(*picture) == 255).all()


def test_msdwild_cuts_a_square_with_no_margin(picture):
    crop = MSDWILD.crop(*picture)
    assert (crop == [0] * 28 + [255] * 56 + [0] * 28).all()


def test_msdwild_fills_what_lies_outside_the_picture_with_grey(picture):
    crop = MSDWILD.crop(picture[0], (0, 40 / 200, 56 / 400, 112 / 200))
    assert (crop == [128] * 28 + [0] * 84).all()


@given(st.tuples(*[st.floats(-1, 2)] * 2, *[st.floats(0, 2)] * 2))
def test_any_box_gives_a_crop_or_none(box):
    for variant in VARIANTS.values():
        crop = variant.crop(np.zeros((36, 64), np.uint8), box)
        assert crop is None or crop.shape == (112, 112)


class Recorder:
    def step(self, _scenes, frames):
        (self.frame,) = frames
        return [dict.fromkeys(self.frame.crops, np.log(3))]


@pytest.mark.parametrize(
    ("name", "fill", "masked"), [("cast", 0, {1, 2}), ("cast-msdwild", 128, set())]
)
def test_absent_faces(picture, name, fill, masked):
    network = Recorder()
    detector = CastDetector(name, network)
    boxes = {0: picture[1], 1: None, 2: (1.2, 0.2, 0.1, 0.2)}
    frame = SceneFrame(np.full(640, np.nan, np.float32), picture[0], boxes)
    (scores,) = detector.step([detector.new_state()], [frame])
    assert scores == pytest.approx(dict.fromkeys(boxes, 0.75))
    assert network.frame.masked == masked
    assert (np.array([network.frame.crops[1], network.frame.crops[2]]) == fill).all()
    assert np.isfinite(network.frame.audio).all()


def level(samples):
    leveller = Leveller()
    return np.concatenate([leveller.level(frame) for frame in samples.reshape(-1, 640)])


def dbfs(samples):
    return 10 * np.log10(np.mean(samples**2))


@pytest.mark.parametrize(("change", "expected"), [(10, -25), (0, -25), (-15, -25), (-35, -40)])
def test_the_level_settles_where_training_put_it(golden, change, expected):
    levelled = level(golden["audio"] * np.float32(10 ** (change / 20)) + np.float32(0.02))
    assert dbfs(levelled[32000:]) == pytest.approx(expected, abs=1)
    assert abs(levelled[32000:].mean()) < 1e-3


def test_a_shout_after_silence_does_not_clip(golden):
    shout = np.clip(golden["audio"][:32000] * 8, -1, 1)
    assert np.abs(level(np.concatenate([np.tile(SILENCE, 300), shout]))).max() <= 0.991
