"""Where to crop a picture around a face, and when a crop has to move."""

from collections.abc import Iterable

from floorcast.units import Box

WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
PROGRAMME_ASPECT = 16 / 9

# Heights of a crop, in face heights: head and shoulders, and the tightest that keeps the hair.
_LOOSE, _TIGHT = 2.6, 2.0
# The least width of a crop, in face widths.
_NARROWEST = 1.5
# Enlarging a distant face any further shows only its pixels.
_MIN_HEIGHT = 0.25
# The share of the spare height that goes above the face. It puts the eyes near the upper third.
_HEADROOM = 0.4
# A crop tightens rather than put the face nearer to its side than this share of its width.
_OFF_CENTRE = 0.4
# The clearance from a neighbour's face, in widths of that face: their ear and hair.
_CLEARANCE = 0.4


def frame_face(face: Box, others: Iterable[Box], camera_aspect: float, aspect: float) -> Box:
    """A crop of the given `aspect` around `face`, narrower only to leave out the `others`."""
    x, y, width, height = face
    shape = aspect / camera_aspect
    left, right = _free_span(face, others)
    centre = x + width / 2
    room = min(right - left, min(centre - left, right - centre) / _OFF_CENTRE)
    tall = min(max(_LOOSE * height, _MIN_HEIGHT), room / shape)
    tall = min(max(tall, _TIGHT * height), 1.0)
    wide = min(max(tall * shape, _NARROWEST * width), right - left)
    return _rounded(
        _clamp(x + (width - wide) / 2, left, right - wide),
        _clamp(y - _HEADROOM * (tall - height), 0.0, 1.0 - tall),
        wide,
        tall,
    )


def frame_column(face: Box, camera_aspect: float, aspect: float) -> Box:
    """The largest crop of the given `aspect` around a face that has a camera to itself."""
    x, y, width, height = face
    shape = aspect / camera_aspect
    wide = min(max(shape, _NARROWEST * width), 1.0)
    tall = min(max(1 / shape, _TIGHT * height), 1.0)
    return _rounded(
        _clamp(x + (width - wide) / 2, 0.0, 1.0 - wide),
        _clamp(y - _HEADROOM * (tall - height), 0.0, 1.0 - tall),
        wide,
        tall,
    )


def still_frames(crop: Box, face: Box) -> bool:
    """Whether `crop` holds all of the face that the camera sees."""
    return all(
        crop[axis] - 1e-3 <= max(face[axis], 0.0)
        and min(face[axis] + face[axis + 2], 1.0) <= crop[axis] + crop[axis + 2] + 1e-3
        for axis in (0, 1)
    )


def _free_span(face: Box, others: Iterable[Box]) -> tuple[float, float]:
    """How far a crop can reach to the left and right of `face` before it meets a neighbour."""
    x, y, width, height = face
    top = y - _HEADROOM * (_LOOSE - 1) * height
    left, right = 0.0, 1.0
    for other_x, other_y, other_width, other_height in others:
        if not top < other_y + other_height / 2 < top + _LOOSE * height:
            continue
        if other_x + other_width / 2 < x:
            left = max(left, other_x + (1 + _CLEARANCE) * other_width)
        elif other_x + other_width / 2 > x + width:
            right = min(right, other_x - _CLEARANCE * other_width)
    # Two heads close together share the crop: the speaker's own face is never cut.
    margin = (_NARROWEST - 1) / 2 * width
    return min(left, max(x - margin, 0.0)), max(right, min(x + width + margin, 1.0))


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(value, high))


def _rounded(x: float, y: float, width: float, height: float) -> Box:
    x, y = round(x, 4), round(y, 4)
    return x, y, min(round(width, 4), 1.0 - x), min(round(height, 4), 1.0 - y)
