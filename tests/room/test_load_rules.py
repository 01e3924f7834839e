import pytest
from livekit.plugins.floorcast import metrics
from livekit.plugins.floorcast.cameras import HIGH, LOW, MEDIUM, CameraBudget, smallest_layer
from livekit.plugins.floorcast.metrics import RoomReport

from floorcast.floor.events import FaceState, ParticipantState
from floorcast_agent.worker_load import ReportChannel, worker_load


def camera(*heights, aspect=16 / 9):
    faces = [FaceState(face=1, box=(0, 0, 0.1, height), p=0, since=None) for height in heights]
    return ParticipantState(
        participant="ana", p=0, since=None, muted=False, enrolled=None, aspect=aspect, faces=faces
    )


@pytest.mark.parametrize(
    ("state", "current", "layer"),
    [
        (camera(), LOW, MEDIUM),
        (camera(0.5), MEDIUM, LOW),
        (camera(0.5, 0.2), LOW, MEDIUM),
        (camera(0.08), MEDIUM, HIGH),
        (camera(0.3, aspect=9 / 16), MEDIUM, LOW),
        (camera(0.14), MEDIUM, MEDIUM),
        (camera(0.14), HIGH, HIGH),
    ],
)
def test_the_layer_is_the_smallest_that_keeps_every_face_usable(state, current, layer):
    assert smallest_layer(state, current) == layer


@pytest.fixture
def paused_after():
    budget, cameras = CameraBudget(), list("abcdefgh")

    def run(seconds, delay):
        for _ in range(seconds):
            budget.update(delay, len(cameras))
        return "".join(budget.paused(cameras))

    return run


def test_a_late_room_sheds_all_but_a_few_cameras(paused_after):
    assert paused_after(1, 0.2) == ""
    assert paused_after(1, 0.2) == "efgh"
    assert paused_after(20, 0.2) == "defgh"


def test_a_very_late_room_sheds_every_camera_in_two_seconds(paused_after):
    assert paused_after(1, 1.0) == "efgh"
    assert paused_after(1, 1.0) == "abcdefgh"
    assert paused_after(4, 0.2) == "abcdefgh"


def test_cameras_come_back_soon_after_a_passing_load(paused_after):
    paused_after(2, 1.0)
    assert paused_after(3, 0.01) == "bcdefgh"
    assert paused_after(9, 0.01) == ""


def test_a_load_that_stays_is_tried_less_and_less_often(paused_after):
    paused_after(2, 1.0)
    for patience in (3, 12, 30, 30):
        assert paused_after(patience - 1, 0.01) == "abcdefgh"
        assert paused_after(1, 0.01) == "bcdefgh"
        paused_after(2, 1.0)
    assert paused_after(150, 0.01) == ""
    paused_after(2, 1.0)
    assert paused_after(3, 0.01) == "bcdefgh"


def room(process=1, **fields):
    return RoomReport(room=str(fields), process=process, **fields)


@pytest.mark.parametrize(
    ("rooms", "ages", "shared", "load"),
    [
        ([], [], False, 0),
        ([room(1, process_cpu=0.5), room(2, process_cpu=0.5)], [60, 60], False, 0.25),
        ([room(1, process_cpu=0.5), room(1, process_cpu=0.5)], [60, 60], True, 0.125),
        ([], [1] * 28, False, 0.7),
        ([room(video_load=0.8)], [60], True, 0.8),
        ([room(video_load=0.8)], [60], False, 0),
        ([room(delay=0.5), room(delay=0.6), room(delay=0)], [60] * 3, False, 1),
        ([room(delay=0.5), room(delay=0), room(delay=0)], [60] * 3, False, 0),
    ],
)
def test_the_load_is_whatever_is_scarcest(rooms, ages, shared, load):
    assert worker_load(rooms, ages, cores=4, shared_models=shared) == pytest.approx(load)


def test_a_room_that_closes_or_dies_is_forgotten(monkeypatch):
    channel = ReportChannel()
    for report in (RoomReport(room="a"), RoomReport(room="b"), RoomReport(room="a", closed=True)):
        channel.send(report)
    assert [report.room for report in channel.collect()] == ["b"]
    monkeypatch.setattr(metrics, "_STALE_SECONDS", 0)
    assert channel.collect() == []
