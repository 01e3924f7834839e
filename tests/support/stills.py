"""Cameras that show one picture until the call ends."""

from itertools import count

import numpy as np

from floorcast.picture import Picture

# A still frame is one packet, and the server drops an upper layer of under ten packets a second.
FRAME_RATE = 25


def film(call, speaker, picture):
    pictures = ((number / FRAME_RATE, picture) for number in count())
    call.background(speaker.play(np.zeros(0, np.float32), pictures))


def film_colour(call, speaker, colour, width, height):
    """A BGR colour shows at a glance who is on air."""
    film(call, speaker, Picture.from_bgr(np.full((height, width, 3), colour, np.uint8)))
