"""Cameras of one colour, which show at a glance who is on air."""

from itertools import count

import numpy as np

from floorcast.picture import Picture


def film(call, speaker, colour, width, height):
    """Sends a BGR colour ten times a second, until the call ends."""
    picture = Picture.from_bgr(np.full((height, width, 3), colour, np.uint8))
    call.background(speaker.play(np.zeros(0), ((number / 10, picture) for number in count())))
