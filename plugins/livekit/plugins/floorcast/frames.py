"""LiveKit's video frames to Floorcast's pictures, and back."""

import numpy as np
from livekit import rtc

from floorcast.picture import Picture


def picture_from_frame(frame: rtc.VideoFrame, rotation: int = 0) -> Picture:
    """A view of an I420 frame, with no copy. `rotation` is in degrees, clockwise."""
    width, height = frame.width, frame.height
    data = np.frombuffer(frame.data, np.uint8)
    u, v = data[width * height :].reshape(2, (height + 1) // 2, (width + 1) // 2)
    return Picture(data[: width * height].reshape(height, width), u, v, rotation)


def frame_from_picture(picture: Picture) -> rtc.VideoFrame:
    """The upright picture as an I420 frame."""
    data = b"".join(plane.tobytes() for plane in picture.planes)
    return rtc.VideoFrame(picture.width, picture.height, rtc.VideoBufferType.I420, data)
