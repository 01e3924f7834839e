import logging
import subprocess
import sys

import cv2
import numpy as np
import pytest

from floorcast.errors import FloorcastError
from floorcast.faces.boxes import overlap, pair_up
from floorcast.faces.detector import load_face_detector
from floorcast.faces.tracker import Tracker
from floorcast.faces.yunet import YUNET
from floorcast.limits import MAX_FACES
from floorcast.media.file import MediaFile
from floorcast.picture import Picture
from floorcast.runtime.session import BUNDLED_WEIGHTS
from floorcast_lab.faces.mtcnn_graphs import graphs
from tests.support.hub import local_hub


@pytest.fixture(scope="module", params=["mtcnn", "yunet"])
def detector(request, shared):
    return load_face_detector("mtcnn" if request.param == "mtcnn" else str(shared / "models/yunet"))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with local_hub(monkeypatch, tmp_path) as server:
        yield server


def blank(width=852, height=480):
    return Picture.from_bgr(np.full((height, width, 3), 120, np.uint8))


def test_nearly_every_labelled_face_is_tracked_under_one_id(detector, scenes):
    hits = total = 0
    for video in scenes:
        tracker, ids = Tracker(detector), set()
        for frame, chunk in enumerate(MediaFile(video.path).video()):
            faces = tracker.update(chunk.picture)
            labelled = video.boxes(video.rows_at(frame))
            pairs = pair_up(labelled, [face.box for face in faces.values()], 0.5)
            ids |= {(i, list(faces)[j]) for i, j in pairs.items()}
            hits, total = hits + len(pairs), total + len(labelled)
        assert len(ids) == len(set(video.face))
    assert hits / total > 0.98


def test_the_mouth_lies_low_in_the_box(detector, studio):
    faces = detector.scan(studio[0][0])
    assert len(faces) == 3
    for face in faces:
        x, y, width, height = face.box
        assert (face.mouth[0] - x) / width == pytest.approx(0.5, abs=0.1)
        assert (face.mouth[1] - y) / height == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize("size", [(2, 2), (16, 16), (640, 8), (8, 640), (640, 360)])
def test_a_picture_of_nothing_has_no_faces(detector, size):
    noise = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    assert detector.scan(Picture.from_bgr(noise)) == detector.scan(blank(*size)) == []


def test_boxes_are_upright_when_the_camera_is_turned(detector, studio):
    picture = studio[0][0]
    turned = Picture(*(np.rot90(plane).copy() for plane in picture.planes), rotation=90)
    expected, found = ([face.box for face in detector.scan(p)] for p in (picture, turned))
    assert len(pair_up(expected, found, 0.85)) == 3


def test_a_moving_face_is_followed_between_detections(mtcnn, talker):
    tracker, still = Tracker(mtcnn), talker[0][0]
    x, y, width, height = tracker.update(still)[0].box
    for step in range(1, 7):
        moved = Picture.from_bgr(np.roll(still.bgr(), 8 * step, axis=1))
        box = tracker.update(moved, effort=10)[0].box
    assert overlap(box, (x + 48 / still.width, y, width, height)) > 0.9


@pytest.mark.parametrize(("gap", "ids"), [(12, [0, 1, 2]), (50, [3, 4, 5])])
def test_ids_survive_a_short_gap_and_are_never_reused(detector, studio, gap, ids):
    tracker = Tracker(detector)
    for picture, _ in studio[:10]:
        tracker.update(picture)
    for _ in range(gap):
        assert not any(map(tracker.visible, tracker.update(blank())))
    for picture, _ in studio[10:40]:
        faces = tracker.update(picture)
    assert [n for n in faces if tracker.visible(n)] == ids


def test_effort_thins_detection(mtcnn, studio, monkeypatch):
    def detections(effort):
        calls, tracker, confirm = [], Tracker(mtcnn), mtcnn._confirm
        with monkeypatch.context() as patch:
            patch.setattr(mtcnn, "_confirm", lambda *args: calls.append(1) or confirm(*args))
            assert all(len(tracker.update(picture, effort)) == 3 for picture, _ in studio)
        return len(calls)

    assert detections(4) <= detections(1) / 3


def test_a_crowd_is_cut_to_the_limit(detector, studio):
    face = cv2.resize(studio[0][0].bgr()[130:350, 50:240], (64, 72), interpolation=cv2.INTER_AREA)
    assert len(Tracker(detector).update(Picture.from_bgr(np.tile(face, (5, 10, 1))))) == MAX_FACES


def test_auto_takes_yunet_from_the_hub(hub, shared):
    hub.files[YUNET.filename] = (shared / "models/yunet" / YUNET.filename).read_bytes()
    assert load_face_detector("auto").name == "yunet"


@pytest.mark.parametrize("files", [{}, {YUNET.filename: b"not the pinned file"}])
def test_auto_falls_back_with_one_line(hub, caplog, files):
    hub.files.update(files)
    with caplog.at_level(logging.INFO, "floorcast"):
        assert load_face_detector("auto").name == "mtcnn"
    (line,) = [record.getMessage() for record in caplog.records if record.name == "floorcast"]
    assert "MTCNN" in line and "\n" not in line
    with pytest.raises(FloorcastError):
        load_face_detector("yunet")


def test_a_wrong_choice_is_named(tmp_path):
    with pytest.raises(FloorcastError, match="unknown face detector 'haar'"):
        load_face_detector("haar")
    with pytest.raises(FloorcastError, match="there is no face_detection_yunet"):
        load_face_detector(str(tmp_path))
    (tmp_path / "empty.onnx").write_text("nothing")
    with pytest.raises(FloorcastError, match="not a YuNet"):
        load_face_detector(str(tmp_path / "empty.onnx"))


def test_mtcnn_imports_neither_its_package_nor_an_unpickler():
    code = "from floorcast.faces.mtcnn import Mtcnn; Mtcnn(); import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "lz4" in loaded and not {"mtcnn", "joblib", "torch", "onnx"} & set(loaded)


def test_the_shipped_graphs_are_current_and_hold_no_weights():
    for name, content in graphs().items():
        assert (BUNDLED_WEIGHTS / name).read_bytes() == content
        assert len(content) < 4000
