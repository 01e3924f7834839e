"""Draws the programme: a focus and the cameras' pictures in, one image out."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import cast

import cv2
import numpy as np

from floorcast.floor.events import Focus
from floorcast.picture import Picture
from floorcast.units import Box, Pixels

_CARD, _INK = (44, 36, 32), (240, 236, 232)
# A crop this close to its tile's shape is trimmed to fill it; any other is shown whole.
_TRIM = 1.12
_MAX_NAME = 40


def compose(focus: Focus | None, pictures: Mapping[str, Picture], size: tuple[int, int]) -> Pixels:
    """A BGR image of `size` (width, height). A subject with no picture is shown by name."""
    width, height = size
    canvas = np.zeros((height, width, 3), np.uint8)
    subjects = focus.subjects if focus else ()
    for subject, (x, y, wide, tall) in zip(subjects, _tiles(len(subjects), size), strict=True):
        tile = canvas[y : y + tall, x : x + wide]
        if picture := pictures.get(subject.participant):
            _fit(_cut(picture, subject.crop, wide, tall), tile)
        else:
            tile[:] = _name_card(subject.participant, wide, tall)
    return canvas


def _tiles(count: int, size: tuple[int, int]) -> list[tuple[int, int, int, int]]:
    """A grid with thin gaps, its last row centred."""
    if count == 0:
        return []
    width, height = size
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    gap = height // 180
    wide, tall = (width + gap) // columns, (height + gap) // rows
    tiles = []
    for index in range(count):
        row, column = divmod(index, columns)
        indent = (columns - min(columns, count - row * columns)) * wide // 2
        tiles.append((indent + column * wide, row * tall, wide - gap, tall - gap))
    return tiles


def _cut(picture: Picture, crop: Box, wide: int, tall: int) -> Pixels:
    """The crop, converted at no more than the resolution that its tile can show."""
    x, y, width, height = crop
    scale = max(wide / (width * picture.width), tall / (height * picture.height))
    image = picture.bgr(math.ceil(scale * max(picture.width, picture.height)))
    rows, columns = image.shape[:2]
    top, left = min(round(y * rows), rows - 1), min(round(x * columns), columns - 1)
    return image[
        top : top + max(1, round(height * rows)), left : left + max(1, round(width * columns))
    ]


def _fit(image: Pixels, tile: Pixels) -> None:
    tall, wide = tile.shape[:2]
    scales = (wide / image.shape[1], tall / image.shape[0])
    if max(scales) <= _TRIM * min(scales):
        rows, columns = round(tall / max(scales)), round(wide / max(scales))
        tile[:] = cv2.resize(_centre(image, rows, columns), (wide, tall))
        return
    # A dim blur of the picture beside it looks intended, where black bars look broken.
    thumbnail = cv2.blur(cv2.resize(image, (16, 9)), (5, 5))
    tile[:] = cv2.resize(thumbnail // 3, (wide, tall))
    inset = _centre(tile, round(image.shape[0] * min(scales)), round(image.shape[1] * min(scales)))
    inset[:] = cv2.resize(image, (inset.shape[1], inset.shape[0]))


def _centre(image: Pixels, rows: int, columns: int) -> Pixels:
    rows, columns = max(rows, 1), max(columns, 1)
    top, left = (image.shape[0] - rows) // 2, (image.shape[1] - columns) // 2
    return image[top : top + rows, left : left + columns]


@lru_cache(maxsize=16)
def _name_card(name: str, wide: int, tall: int) -> Pixels:
    text = "".join(letter if letter.isprintable() else " " for letter in name[:_MAX_NAME])
    card = np.full((tall, wide, 3), _CARD, np.uint8)
    font = cv2.FontFace("sans")
    points = max(6, min(tall // 8, round(1.2 * wide / max(len(text), 1))))
    _, _, text_width, _ = cv2.getTextSize((0, 0), text, (0, 0), font, points)
    origin = ((wide - text_width) // 2, tall // 2 + points // 3)
    return cast(Pixels, cv2.putText(card, text, origin, _INK, font, points)[1])
