"""A drawn person. Lengths are half face widths, from between the eyes, with y downwards."""

import math
from dataclasses import dataclass

import numpy as np

from floorcast.units import Floats
from floorcast_lab.sample.pen import Colour, Outline, Pen, Point, blob, mirrored, oval, shade

_WHITE, _BLACK = (250, 246, 240), (28, 20, 22)


@dataclass(frozen=True, kw_only=True)
class Figure:
    at: Point
    size: float
    skin: Colour
    lips: Colour
    eyes: Colour
    hair: Colour
    curly: bool
    shirt: Colour
    phase: float
    """Keeps figures from swaying and blinking together."""


def draw_figure(
    image: Floats, figure: Figure, time: float, period: float, opening: float, spread: float
) -> None:
    """`opening` (0 to 1) and `spread` (-1 to 1) shape the mouth. Idling repeats each `period`."""
    angle = 2 * math.pi * time / period
    x, y = figure.at
    sway = (x + 2.5 * math.sin(3 * angle + figure.phase), y + math.sin(5 * angle + figure.phase))
    head = Pen(image, sway, figure.size, 2 * math.sin(4 * angle + 2 * figure.phase))
    jaw = 0.2 * opening
    _hair_behind(head, figure)
    _body(Pen(image, figure.at, figure.size), figure)
    _face(head, figure, jaw)
    blinking = (time + figure.phase) % (period / 7) < 0.12
    for side in (-1, 1):
        _eye(head, figure, np.array([side, 1]), 0.15 if blinking else 1)
    _mouth(head, figure, jaw, spread)
    _hair_in_front(head, figure)


def _body(pen: Pen, figure: Figure) -> None:
    torso = mirrored([(0, 1.7), (0.7, 1.72), (1.7, 2.15), (2.15, 3), (2.3, 5), (1.5, 6), (0, 6)])
    pen.fill(torso, figure.shirt)
    pen.fill(oval(2.2, 4, 1, 2.4), _BLACK, alpha=0.22, blur=0.3, within=torso)
    pen.fill(oval(0, 1.85, 0.72, 0.56), shade(figure.shirt, 0.75), within=torso)
    neck = mirrored([(0, 0.5), (0.48, 0.7), (0.5, 1.4), (0.55, 1.85), (0.35, 2.15), (0, 2.24)])
    pen.fill(neck, shade(figure.skin, 0.9))
    pen.fill(oval(0, 1.25, 0.7, 0.48), shade(figure.skin, 0.62), blur=0.1, within=neck)


def _face(pen: Pen, figure: Figure, jaw: float) -> None:
    skin, shadow = figure.skin, shade(figure.skin, 0.66)
    for side in (-1, 1):
        pen.fill(oval(side * 1.0, 0.16, 0.15, 0.26), shade(skin, 0.88))
    cheek = [(0.98, -0.3), (0.96, 0.4), (0.78, 0.95 + jaw / 2), (0.4, 1.33 + jaw)]
    face = mirrored([(0, -1.3), (0.72, -1.05), *cheek, (0, 1.43 + jaw)])
    pen.fill(face, skin)
    pen.fill(oval(1.15, 0.3, 0.35, 1.4), shadow, alpha=0.5, blur=0.14, within=face)
    pen.fill(oval(-0.15, -0.6, 0.5, 0.25), _WHITE, alpha=0.14, blur=0.15)
    for side in (-1, 1):
        pen.fill(oval(side * 0.4, -0.05, 0.28, 0.16), shadow, alpha=0.45, blur=0.07)
        pen.fill(oval(side * 0.58, 0.48, 0.2, 0.14), figure.lips, alpha=0.22, blur=0.1)
    pen.fill(oval(0.11, 0.25, 0.05, 0.25), shadow, alpha=0.55, blur=0.04)
    pen.fill(oval(0, 0.52, 0.2, 0.07), shadow, alpha=0.85, blur=0.03)
    pen.fill(oval(-0.01, 0.41, 0.09, 0.08), shade(skin, 1.07), blur=0.025)
    for side in (-1, 1):
        pen.fill(oval(side * 0.1, 0.51, 0.045, 0.025), shade(skin, 0.4), blur=0.01)
    pen.fill(oval(0, 1.1 + jaw, 0.2, 0.04), shadow, alpha=0.55, blur=0.035)
    pen.fill(oval(0, 1.25 + jaw, 0.16, 0.07), _WHITE, alpha=0.12, blur=0.04)


def _eye(pen: Pen, figure: Figure, flip: Outline, openness: float) -> None:
    def lens(top: float, reach: float) -> Outline:
        return flip * blob([(0.22, 0.02), (0.41, -top), (reach, 0.01), (0.42, 0.085 * openness)])

    x, white = 0.41 * flip[0], lens(0.095 * openness, 0.6)
    pen.fill(lens(0.095 * openness + 0.035, 0.64), _BLACK)
    pen.fill(white, _WHITE)
    pen.fill(oval(x, -0.005, 0.1, 0.1), figure.eyes, within=white)
    pen.fill(oval(x, -0.005, 0.05, 0.05), _BLACK, within=white)
    pen.fill(oval(x - 0.035, -0.04, 0.02, 0.02), _WHITE, within=white)
    brow = blob([(0.18, -0.27), (0.45, -0.36), (0.7, -0.25), (0.45, -0.285)])
    pen.fill(flip * brow, shade(figure.hair, 0.8))


def _mouth(pen: Pen, figure: Figure, jaw: float, spread: float) -> None:
    half, top, bottom = 0.33 + 0.06 * spread, 0.84 - 0.2 * jaw, 0.855 + 1.15 * jaw
    corner = 0.8 + 0.4 * jaw
    upper = [(0, top - 0.06), (0.1, top - 0.08), (half + 0.03, corner)]
    pen.fill(mirrored([*upper, (0.18, bottom + 0.09), (0, bottom + 0.12)]), figure.lips)
    pen.fill(oval(-0.03, bottom + 0.055, 0.1, 0.02), _WHITE, alpha=0.25, blur=0.015)
    gap = mirrored(
        [(0, top), (0.17, top - 0.012), (half, corner), (0.17, bottom - 0.012), (0, bottom)]
    )
    pen.fill(gap, (62, 20, 26))
    pen.fill(oval(0, bottom, 0.17, 0.35 * jaw), (186, 84, 92), within=gap)
    pen.fill(oval(0, top - 0.01, 0.25, min(0.075, jaw)), _WHITE, within=gap)


def _hair_behind(pen: Pen, figure: Figure) -> None:
    colour = shade(figure.hair, 0.8)
    if figure.curly:
        for turn in np.linspace(-0.3, math.pi + 0.3, 13):
            pen.fill(oval(1.08 * math.cos(turn), -0.35 - 1.1 * math.sin(turn), 0.4, 0.4), colour)


def _hair_in_front(pen: Pen, figure: Figure) -> None:
    if figure.curly:
        for turn in np.linspace(0.25, math.pi - 0.25, 9):
            curl = oval(0.92 * math.cos(turn), -0.4 - 0.78 * math.sin(turn), 0.27, 0.3)
            pen.fill(curl, figure.hair)
        return
    crown = [(-1.05, -0.85), (-0.55, -1.45), (0.3, -1.55), (0.98, -1.05)]
    fringe = [(1.02, -0.1), (0.85, -0.5), (0.55, -0.85), (-0.55, -0.78), (-0.85, -0.5)]
    hair = blob([*crown, *fringe, (-1.02, -0.1)])
    pen.fill(hair, figure.hair)
    pen.fill(oval(-0.3, -1.2, 0.45, 0.1), _WHITE, alpha=0.13, blur=0.08, within=hair)
