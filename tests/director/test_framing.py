import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.floor.framing import frame_column, frame_face, still_frames

BOXES = st.tuples(
    st.floats(-0.02, 0.98), st.floats(-0.02, 0.98), st.floats(0.03, 0.9), st.floats(0.03, 0.9)
)
ASPECTS = st.floats(0.4, 2.5)


def test_a_face_gets_headroom_and_the_programmes_shape():
    x, y, width, height = frame_face((0.45, 0.4, 0.1, 0.2), [], 4 / 3, 16 / 9)
    assert width * 4 / 3 / height == pytest.approx(16 / 9, abs=0.01)
    assert x + width / 2 == pytest.approx(0.5, abs=0.001)
    assert 0.1 < 0.4 - y < y + height - 0.6


def test_neighbours_stay_out_of_the_crop():
    left, right = (0.1, 0.3, 0.13, 0.3), (0.77, 0.3, 0.13, 0.3)
    x, _, width, _ = frame_face((0.43, 0.3, 0.13, 0.3), [left, right], 16 / 9, 16 / 9)
    assert x > 0.23 and x + width < 0.77


@given(BOXES, st.lists(BOXES, max_size=4), ASPECTS, ASPECTS)
def test_a_crop_lies_inside_the_picture(face, others, camera, aspect):
    for x, y, width, height in (
        frame_face(face, others, camera, aspect),
        frame_column(face, camera, aspect),
    ):
        assert 0 <= x < x + width <= 1 and 0 <= y < y + height <= 1


@given(BOXES, st.lists(BOXES, max_size=4), ASPECTS, ASPECTS)
def test_a_crop_holds_its_face(face, others, camera, aspect):
    assert still_frames(frame_face(face, others, camera, aspect), face)
    assert still_frames(frame_column(face, camera, aspect), face)
