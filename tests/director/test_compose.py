import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from floorcast.floor.events import Focus, Subject
from floorcast.floor.framing import WHOLE
from floorcast.media.compose import compose
from floorcast.picture import Picture

RED, BLUE = (0, 0, 255), (255, 0, 0)
LEFT, RIGHT = (0, 0, 0.5, 1), (0.5, 0, 0.5, 1)


def red_and_blue(width=320, height=180):
    image = np.full((height, width, 3), RED, np.uint8)
    image[:, width // 2 :] = BLUE
    return Picture.from_bgr(image)


def focus(*subjects):
    shown = [Subject(participant=name, face=None, crop=crop) for name, crop in subjects]
    return Focus(shot="wide", subjects=tuple(shown))


def is_all(image, colour):
    return np.abs(image.astype(int) - colour).max() < 8


def test_a_crop_fills_the_programme():
    image = compose(focus(("a", (0.55, 0.2, 0.4, 0.4))), {"a": red_and_blue()}, (640, 360))
    assert image.shape == (360, 640, 3) and is_all(image, BLUE)


def test_a_pair_is_side_by_side_in_order():
    image = compose(focus(("a", RIGHT), ("a", LEFT)), {"a": red_and_blue()}, (640, 360))
    assert is_all(image[:, 5:310], BLUE) and is_all(image[:, 330:635], RED)


def test_a_portrait_camera_is_shown_whole_and_unstretched():
    image = compose(focus(("a", WHOLE)), {"a": red_and_blue(180, 360)}, (640, 360))
    assert is_all(image[:, 232:315], RED) and is_all(image[:, 325:408], BLUE)
    assert image[:, :228].max() < 100


def test_crops_are_of_the_upright_picture():
    turned = Picture(*red_and_blue().planes, rotation=90)
    assert is_all(compose(focus(("a", (0, 0, 1, 0.3))), {"a": turned}, (320, 170)), RED)


def test_somebody_with_no_camera_is_shown_by_name():
    first, second = (compose(focus((name, WHOLE)), {}, (320, 180)) for name in ("Zoë", "Ирина"))
    assert first.max() > 200 and (first != second).any()


def test_no_focus_is_black():
    assert not compose(None, {"a": red_and_blue()}, (320, 180)).any()


@given(
    st.lists(st.text(), max_size=9),
    st.tuples(st.integers(2, 200), st.integers(2, 200)),
    st.tuples(st.floats(0, 0.99), st.floats(0, 0.99)),
    st.tuples(st.integers(16, 400), st.integers(16, 400)),
)
def test_any_shot_can_be_drawn(names, camera, corner, size):
    crop = (*corner, 1 - corner[0], 1 - corner[1])
    pictures = {name: red_and_blue(*camera) for name in names[::2]}
    image = compose(focus(*((name, crop) for name in names)), pictures, size)
    assert image.shape == (size[1], size[0], 3)
