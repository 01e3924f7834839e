import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.asd.grid import Grid
from floorcast.picture import Picture

UNIX = 1_800_000_000.0


def picture(width=16, height=16):
    return Picture.from_bgr(np.zeros((height, width, 3), np.uint8))


def drain(grid, until):
    return list(iter(lambda: grid.take(until), None))


@pytest.mark.parametrize("origin", [0.0, UNIX])
@pytest.mark.parametrize("rate", [1, 5, 15, 25, 30, 60])
def test_each_frame_shows_the_latest_picture_whatever_the_rate(rate, origin):
    grid, times = Grid(), {}
    for i in range(3 * rate):
        times[shot := picture()] = i / rate
        grid.push_picture(shot, origin + i / rate)
    frames = drain(grid, origin + 3)
    assert [frame.number for frame in frames] == [round(origin * 25) + i for i in range(75)]
    assert [frame.resumed for frame in frames] == [True] + [False] * 74
    for i, frame in enumerate(frames):
        assert times[frame.picture] == max(t for t in times.values() if t <= i / 25 + 0.02001)
    assert grid.dropped == 0


@given(st.lists(st.tuples(st.integers(1, 3000), st.floats(-0.004, 0.004)), max_size=12))
def test_sound_comes_out_whole_however_it_is_cut_and_stamped(pieces):
    sound = np.arange(1, 6401, dtype=np.float32)
    grid, start = Grid(), 0
    grid.push_picture(picture(), 0)
    for length, jitter in [*pieces, (6400, 0)]:
        grid.push_audio(sound[start : start + length], start / 16000 + jitter * (start > 0))
        start += length
    assert np.array_equal(np.concatenate([frame.sound for frame in drain(grid, 0.4)]), sound)


def test_missing_sound_is_silence():
    grid = Grid()
    grid.push_picture(picture(), 0)
    grid.push_audio(np.ones(320, np.float32), 0.05)
    sound = np.concatenate([frame.sound for frame in drain(grid, 0.12)])
    assert np.flatnonzero(sound).tolist() == list(range(800, 1120))


def test_sound_stamped_far_ahead_does_not_block_what_follows():
    grid = Grid()
    grid.push_picture(picture(), 0)
    grid.push_audio(np.zeros(640, np.float32), 500)
    grid.push_audio(np.ones(640, np.float32), 0)
    assert grid.take(0.04).sound.all()


def test_a_frame_waits_until_it_has_ended():
    grid = Grid()
    grid.push_picture(picture(), 0)
    assert grid.take(0.039) is None
    assert grid.take(0.04).number == 0


def test_frames_stop_a_second_after_the_pictures_and_resume_with_them():
    grid = Grid()
    grid.push_picture(picture(), 0)
    assert len(drain(grid, 3600)) == 25
    grid.push_picture(picture(), 7200)
    (frame,) = drain(grid, 7200.04)
    assert (frame.number, frame.resumed) == (7200 * 25, True)


def test_a_stalled_reader_costs_bounded_memory_and_drops_are_counted():
    grid, large = Grid(), picture(1920, 1080)
    for i in range(2500):
        grid.push_picture(large, i / 25)
        grid.push_audio(np.ones(640, np.float32), i / 25)
    frames = drain(grid, 100)
    assert len(frames) < 25 and frames[-1].number == 2499 and frames[-1].sound.all()
    assert grid.dropped == (2500 - len(frames)) + (2500 - 64 * 25)
