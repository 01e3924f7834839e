"""The rooms behind the figures."""

import numpy as np

from floorcast.units import Floats
from floorcast_lab.sample.pen import Colour, Pen, Point, oval, rectangle

WIDTH, HEIGHT = 960, 540


def studio() -> Floats:
    image, pen = _wall((58, 84, 104))
    for x in range(0, WIDTH, 40):
        pen.fill(rectangle(x, 0, 5, HEIGHT), (30, 46, 60), alpha=0.3, blur=1.5)
    for x in (240, 720):
        pen.fill(oval(x, 230, 190, 190), (150, 196, 210), alpha=0.42, blur=60)
    _plant(image, (480, 470))
    return image


def study() -> Floats:
    image, pen = _wall((214, 190, 160))
    pen.fill(rectangle(50, 50, 210, 270), (246, 240, 228), blur=2)
    for x, y in ((62, 62), (160, 62), (62, 190), (160, 190)):
        pen.fill(rectangle(x, y, 88, 118), (168, 208, 226), blur=2)
    spines = [(172, 82, 66), (66, 104, 124), (226, 180, 92), (92, 124, 96), (240, 230, 212)]
    for shelf in (170, 310):
        pen.fill(rectangle(700, shelf, 230, 12), (128, 92, 66), blur=2)
        for book in range(7):
            tall = 62 + (book * 37 + shelf) % 29
            spine = spines[(book * 3 + shelf // 100) % len(spines)]
            pen.fill(rectangle(716 + 27 * book, shelf - tall, 23, tall), spine, blur=2)
    _plant(image, (130, 500))
    return image


def _wall(colour: Colour) -> tuple[Floats, Pen]:
    light = np.linspace(1.05, 0.8, HEIGHT)[:, None, None]
    image = (np.full((HEIGHT, WIDTH, 3), colour) * light).astype(np.float32)
    return image, Pen(image)


def _plant(image: Floats, at: Point) -> None:
    for index, degrees in enumerate((-42, 38, -20, 18, 0)):
        green = (58 + 7 * index, 112 + 9 * index, 88 + 4 * index)
        Pen(image, at, 1, degrees).fill(oval(0, -75, 15, 62), green, blur=2)
    Pen(image, at).fill([(-42, -14), (42, -14), (32, 75), (-32, 75)], (190, 116, 84), blur=2)
