import pytest

from floorcast.asd.bundled import BundledDetector
from floorcast.asd.stage import VideoStage
from floorcast.faces.mtcnn import Mtcnn
from floorcast.media.file import MediaFile
from floorcast_lab.faces.footage import grid_frames
from floorcast_lab.faces.labels import read_labels


@pytest.fixture(scope="session")
def mtcnn():
    return Mtcnn()


@pytest.fixture(scope="session")
def stage(mtcnn):
    return VideoStage(mtcnn, BundledDetector())


@pytest.fixture(scope="session")
def scenes(shared):
    return read_labels(shared / "data/av-scenes")


@pytest.fixture(scope="session")
def recording(shared):
    """Reads a video under ../shared/data as (picture, sound) for each 40 ms."""

    def read(name, frames):
        pairs = zip(grid_frames(MediaFile(shared / "data" / name)), range(frames), strict=False)
        return [(picture, sound) for (_, picture, sound), _ in pairs]

    return read


@pytest.fixture(scope="session")
def studio(recording):
    """Three faces, for a little less than a scene will buffer."""
    return recording("av-scenes/01_studio3.mp4", 90)


@pytest.fixture(scope="session")
def talker(recording):
    """Ten seconds of one person, who talks nearly all the time."""
    return recording("av/eval-only/vox/vox-05_225.mp4", 240)
